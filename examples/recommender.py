"""Predicts clicks from bags of items. A step costs the rows that it touches, not the table."""

import torch

import rowcl
import rowcl.torch

ITEMS, WIDTH, BAGS, LONGEST = 200_000, 32, 1024, 20


def train(steps: int = 60) -> list[float]:
    torch.manual_seed(0)
    appeal, popularity = torch.randn(ITEMS), rowcl.Sampler(1 / torch.arange(1.0, ITEMS + 1))
    bags = rowcl.torch.EmbeddingBag(ITEMS, WIDTH, mode="sum", sparse=True, padding_idx=0)
    torch.nn.init.normal_(bags.weight, std=0.01)
    head = torch.nn.Linear(WIDTH, 1)
    optimizer = torch.optim.Adagrad([bags.weight, *head.parameters()], 0.1)
    losses = []
    for step in range(steps):
        items = torch.as_tensor(popularity.draw((BAGS, LONGEST), seed=step))
        is_used = torch.arange(LONGEST) < torch.randint(1, LONGEST + 1, (BAGS, 1))
        items = rowcl.torch.where(is_used, items, 0)
        clicks = (appeal[items] * (items > 0)).sum(1, keepdim=True) > 0
        logits = head(bags(items))
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, clicks.float())
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        losses.append(loss.item())
    return losses


if __name__ == "__main__":
    losses = train()
    print(f"The loss went from {losses[0]:.3f} to {losses[-1]:.3f}.")
