"""Each rank draws its own window of one global shuffle, without talking to the others.

torchrun --standalone --nproc-per-node=2 examples/sharded_shuffle.py
"""

import sys

import torch
import torch.distributed as dist

import rowcl

ROWS, SEED = 10_000, 7


def main() -> None:
    dist.init_process_group("gloo")
    rank, ranks = dist.get_rank(), dist.get_world_size()
    data = torch.arange(ROWS * 16, dtype=torch.float32).reshape(ROWS, 16)
    share = ROWS // ranks
    for epoch in range(3):
        window = rowcl.permutation(ROWS, seed=SEED, stream=epoch, start=rank * share, count=share)
        mine = rowcl.gather_rows(data, window)

        # The ranks talk only to check the result.
        parts = [torch.empty_like(mine) for _ in range(ranks)]
        dist.all_gather(parts, mine)
        alone = data[rowcl.permutation(ROWS, seed=SEED, stream=epoch)]
        if not torch.equal(torch.cat(parts), alone[: ranks * share]):
            sys.exit(f"Rank {rank} saw another shuffle in epoch {epoch}.")
    if rank == 0:
        print(f"{ranks} ranks drew the same shuffles as one process.")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
