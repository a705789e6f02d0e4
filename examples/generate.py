"""Generates text with distilgpt2, and shows that a request's tokens do not depend on its batch."""

import argparse
import sys
from typing import Any

import torch
import transformers

import rowcl

PROMPTS = ["The old lighthouse keeper", "A recipe for bread", "In the year 2200"]
# One value for each request.
SETTINGS: dict[str, Any] = {
    "temperature": [0.8, 1.0, 0.6],
    "top_k": [50, 0, 20],
    "top_p": [0.95, 0.8, 1.0],
    "seed": [11, 22, 33],
}
WATCHED = 1


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name or a folder")
    parser.add_argument("--tokens", type=int, default=25)
    arguments = parser.parse_args()
    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
    model = transformers.AutoModelForCausalLM.from_pretrained(arguments.model)

    texts = [tokenizer.encode(prompt) for prompt in PROMPTS]
    own = {name: values[WATCHED : WATCHED + 1] for name, values in SETTINGS.items()}
    for step in range(arguments.tokens):
        logits = torch.stack([model(torch.tensor([text])).logits[0, -1] for text in texts])
        tokens = rowcl.sample_logits(logits, **SETTINGS, start=step).tolist()
        (alone,) = rowcl.sample_logits(logits[WATCHED, None], **own, start=step).tolist()
        if alone != tokens[WATCHED]:
            sys.exit(f"Token {step} is {alone} alone, but {tokens[WATCHED]} in the batch.")
        for text, token in zip(texts, tokens, strict=True):
            text.append(token)

    for text in texts:
        print(repr(tokenizer.decode(text)))
    print(f"Request {WATCHED} drew the same {arguments.tokens} tokens alone and in the batch.")


if __name__ == "__main__":
    main()
