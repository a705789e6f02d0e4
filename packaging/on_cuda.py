"""`rowcl.torch` gives the CPU's bits on CUDA tensors, on the default stream and on side streams."""

import sys
from collections.abc import Callable

import torch

import rowcl
import rowcl.torch as rt

Job = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]

JOBS: dict[str, Job] = {
    "where": lambda x, index: rt.where(x > 0, x, 2),
    "masked_select": lambda x, index: rt.masked_select(x, x > 0),
    "gather_rows": lambda x, index: rt.gather_rows(x, index),
    "scatter_rows": lambda x, index: rt.scatter_rows(x[:50], index, x, op="add"),
    "top_k": lambda x, index: rt.top_k(x, 5)[0],
    "span_reduce": lambda x, index: rt.span_reduce(x, index, index + 40, "logsumexp"),
    "all_spans": lambda x, index: rt.all_spans(x, 4, "max"),
}


def both_passes(job: Job, x: torch.Tensor, index: torch.Tensor) -> list[torch.Tensor]:
    x = x.detach().requires_grad_()
    result = job(x, index)
    return [each.cpu() for each in (result, *torch.autograd.grad(result, x, result.detach()))]


def behind_other_work(x: torch.Tensor) -> torch.Tensor:
    """A copy on the card that is still to be made, so that a call on another stream misses it."""
    there = x.cuda()
    torch.cuda._sleep(10**7)  # type: ignore[no-untyped-call]
    return there.clone()


def main() -> None:
    x, index = torch.randn(3000, 64), torch.randint(50, (3000,))
    streams = [torch.cuda.default_stream(), *(torch.cuda.Stream() for _ in range(2))]  # type: ignore[no-untyped-call]
    wrong = []
    for name, job in JOBS.items():
        for stream in streams:
            with torch.cuda.stream(stream):
                there = index.cuda()
                got = both_passes(job, behind_other_work(x), there)
            if not all(map(torch.equal, got, both_passes(job, x, index))):
                wrong.append(f"{name} on {stream}")
    if not torch.equal(*(rowcl.sample_logits(each, seed=1).cpu() for each in (x, x.cuda()))):
        wrong.append("sample_logits")
    if not torch.equal(torch.from_dlpack(rowcl.to_device(x.cuda())).cpu(), x):  # type: ignore[attr-defined]
        wrong.append("a DeviceArray as a tensor")
    print(f"{len(JOBS)} jobs on {len(streams)} streams of {torch.cuda.get_device_name()}")
    sys.exit(f"Wrong: {', '.join(wrong)}" if wrong else 0)


if __name__ == "__main__":
    main()
