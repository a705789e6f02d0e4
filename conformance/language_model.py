"""Holds what `sample_logits` keeps against the filters of transformers, on distilgpt2's logits."""

import sys
from typing import Any

import numpy as np
import torch
import transformers

import rowcl

MODEL = "distilbert/distilgpt2"
TEXT = "The harbour was quiet that morning, and nobody on the quay could say where the boats were."
SETTINGS: list[dict[str, Any]] = [
    {"top_k": 50},
    {"top_p": 0.5},
    {"min_p": 0.05},
    {"temperature": 0.7, "top_p": 0.8},
    {"temperature": 1.5, "top_k": 200, "top_p": 0.9, "min_p": 0.02},
]
FILTERS = {
    "temperature": transformers.TemperatureLogitsWarper,
    "top_k": transformers.TopKLogitsWarper,
    "top_p": transformers.TopPLogitsWarper,
    "min_p": transformers.MinPLogitsWarper,
}


def their_chances(logits: torch.Tensor, settings: dict[str, Any]) -> Any:
    scores: Any = logits.double()[None]
    for name, value in settings.items():
        scores = FILTERS[name](value)(None, scores)
    return scores.softmax(1)[0].numpy()


def drawn_tokens(logits: torch.Tensor, settings: dict[str, Any], draws: int) -> set[int]:
    return set(rowcl.sample_logits(logits.expand(draws, -1), **settings, seed=1).tolist())


def main() -> None:
    tokens = transformers.AutoTokenizer.from_pretrained(MODEL)(TEXT, return_tensors="pt")
    with torch.no_grad():
        logits = transformers.AutoModelForCausalLM.from_pretrained(MODEL)(**tokens).logits[0]
    sets, sizes = 0, 0
    for settings in SETTINGS:
        for position, row in enumerate(logits):
            chances = their_chances(row, settings)
            kept = set(np.flatnonzero(chances).tolist())
            # Enough to draw the least likely 16 times, where that takes only seconds.
            draws = int(16 / chances[chances > 0].min())
            if draws > 30_000:
                continue
            if differing := drawn_tokens(row, settings, draws) ^ kept:
                sys.exit(f"{settings} at position {position} differ in tokens {differing}")
            sets, sizes = sets + 1, sizes + len(kept)
    if sets < len(SETTINGS) * len(logits) / 2:
        sys.exit(f"only {sets} sets were small enough to compare")
    print(f"{sets} kept sets, of {sizes} tokens in all, are those of transformers")


if __name__ == "__main__":
    main()
