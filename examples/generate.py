"""Plugs rowcl into transformers' `generate`, and shows that a request's tokens are its own."""

import argparse
import sys
from typing import Any

import torch
import transformers

import rowcl

PROMPTS = ["The old lighthouse keeper", "A recipe for bread", "In the year 2200"]
# One value for each request.
PENALTIES: dict[str, Any] = {"repetition": [1.3, 1.1, None], "frequency": [None, 0.2, 0.5]}
FILTERS: dict[str, Any] = {
    "temperature": [0.8, 1.0, 0.6],
    "top_k": [50, None, 20],
    "top_p": [0.95, 0.8, None],
}
SEEDS = [11, 22, 33]
WATCHED = 1


class Processor(transformers.LogitsProcessor):
    """Penalises and filters, and leaves the draw and the temperature to `generate`.

    With `seeds` it draws too, and leaves only that token. `padding` is true where the
    prompts have none.
    """

    def __init__(
        self,
        penalties: dict[str, Any],
        filters: dict[str, Any],
        seeds: Any = None,
        padding: Any = None,
    ) -> None:
        self.penalties, self.filters, self.seeds, self.padding, self.step = (
            penalties,
            filters,
            seeds,
            padding,
            0,
        )

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        history = input_ids.clone()
        if self.padding is not None:
            history[:, : self.padding.shape[1]][self.padding] = -1
        scores = rowcl.penalize_logits(scores.clone(), history, **self.penalties)
        if self.seeds is None:
            return rowcl.filter_logits(scores, **self.filters, out=scores)
        tokens = rowcl.sample_logits(scores, **self.filters, seed=self.seeds, start=self.step)
        self.step += 1
        return rowcl.put_along_axis(scores.fill_(-torch.inf), tokens[:, None], 0, 1)


def generate(model: Any, tokenizer: Any, requests: slice, tokens: int) -> Any:
    prompts = tokenizer(PROMPTS[requests], return_tensors="pt", padding=True)
    penalties, filters = (
        {name: each[requests] for name, each in settings.items()}
        for settings in (PENALTIES, FILTERS)
    )
    processor = Processor(penalties, filters, SEEDS[requests], prompts.attention_mask == 0)
    texts = model.generate(
        **prompts,
        logits_processor=[processor],
        max_new_tokens=tokens,
        pad_token_id=tokenizer.pad_token_id,
    )
    return tokenizer.batch_decode(texts, skip_special_tokens=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name or a folder")
    parser.add_argument("--tokens", type=int, default=25)
    arguments = parser.parse_args()
    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    model = transformers.AutoModelForCausalLM.from_pretrained(arguments.model)

    texts = generate(model, tokenizer, slice(None), arguments.tokens)
    print(*map(repr, texts), sep="\n")
    (alone,) = generate(model, tokenizer, slice(WATCHED, WATCHED + 1), arguments.tokens)
    if alone != texts[WATCHED]:
        sys.exit(f"Alone, request {WATCHED} is {alone!r}.")
    print(f"Request {WATCHED} drew the same {arguments.tokens} tokens alone and in the batch.")


if __name__ == "__main__":
    main()
