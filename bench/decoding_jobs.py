"""A language model's whole sampling step, against transformers' processors."""

import importlib
from collections.abc import Iterator
from typing import Any

import torch

import rowcl
from job import Bench, Job, same
from logit_jobs import WORDS, K


def _jobs(bench: Bench, rows: int) -> Iterator[Job]:
    theirs = importlib.import_module("transformers")
    logits = bench.theirs(3 * bench.random.standard_normal((rows, WORDS), "f4"))
    history, warper = (
        bench.theirs(bench.random.zipf(1.2, (rows, 2000)) % WORDS),
        theirs.TopPLogitsWarper(0.9),
    )
    chain = [
        theirs.RepetitionPenaltyLogitsProcessor(1.2),
        theirs.TemperatureLogitsWarper(0.8),
        theirs.TopKLogitsWarper(K),
        warper,
    ]
    processors = theirs.LogitsProcessorList(chain)

    def step() -> Any:
        # The copy keeps each turn's logits the same.
        scores = rowcl.penalize_logits(logits.clone(), history, repetition=1.2)
        return rowcl.sample_logits(
            scores, temperature=0.8, top_k=K, top_p=0.9, seed=1, return_logprob=True
        )

    def their_step() -> Any:
        chances = processors(history, logits).softmax(-1)
        tokens = torch.multinomial(chances, 1)
        return tokens, chances.gather(1, tokens).log()

    def has_their_chance() -> bool:
        tokens, logprobs = step()
        return same(
            logprobs.cpu(),
            processors(history, logits).log_softmax(-1).gather(1, tokens[:, None])[:, 0],
            1e-4,
        )

    def filtered() -> Any:
        return rowcl.filter_logits(logits, top_p=0.9)

    def keeps_theirs() -> bool:
        return bool((filtered() != warper(history, logits)).sum(1).max() <= 2)

    yield Job(
        f"step: sampling, batch of {rows}",
        step,
        {"transformers": their_step},
        has_their_chance,
        floor=5,
    )
    yield Job(
        f"filter_logits with top-p, batch of {rows}",
        filtered,
        {"transformers": lambda: warper(history, logits)},
        keeps_theirs,
        floor=8,
    )


def decoding(bench: Bench) -> Iterator[Job]:
    if not bench.on_device or bench.cuda:
        yield from (job for rows in (1, 64) for job in _jobs(bench, rows))
