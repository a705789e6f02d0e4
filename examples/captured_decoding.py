"""A decoding step in one CUDA graph: penalties, top-k, top-p and a draw.

Whatever changes between steps is in a tensor on the card, so each replay reads it anew. A seed that
was a Python number would be fixed in the graph. Without a card, the same step runs uncaptured.
"""

import sys

import torch

import rowcl

REQUESTS, VOCABULARY, STEPS = 4, 5000, 12


def decode(device: str) -> torch.Tensor:
    torch.manual_seed(0)
    # The model is a table, with the logits that follow each of its first 100 tokens.
    model = torch.randn(100, VOCABULARY).to(device)
    seeds = torch.arange(REQUESTS, device=device)
    steps = torch.zeros_like(seeds)
    tokens = torch.zeros_like(seeds)
    history = torch.full((REQUESTS, STEPS), -1, device=device)

    def step() -> None:
        logits = rowcl.gather_rows(model, tokens % 100)
        rowcl.penalize_logits(logits, history, repetition=1.2)
        tokens.copy_(rowcl.sample_logits(logits, top_k=50, top_p=0.9, seed=seeds, start=steps))
        rowcl.put_along_axis(history, steps[:, None], tokens[:, None], 1)
        steps.add_(1)

    run = step
    if device == "cuda":
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            step()
        run = graph.replay
    for _ in range(STEPS):
        run()
    return history.cpu()


def main() -> None:
    drawn = decode("cpu")
    print(drawn)
    if not torch.cuda.is_available():
        print("There is no card, so nothing was captured.")
    elif torch.equal(decode("cuda"), drawn):
        print("The replays on the card drew the same tokens.")
    else:
        sys.exit("The replays on the card drew other tokens.")


if __name__ == "__main__":
    main()
