"""Three things that a server of language models builds from rowcl's functions.

All logits here are (rows, vocabulary), with a row for each request.
"""

from typing import Any

import numpy as np

import rowcl


def logprobs(logits: Any, tokens: Any, few: int) -> tuple[Any, Any, Any]:
    """The model's own log-probabilities, before any temperature or filter.

    Gives those of the chosen tokens, those of the likeliest few, and which tokens these are.
    """
    totals = rowcl.span_reduce(logits, [0], [logits.shape[1]], "logsumexp", axis=1)
    chosen = rowcl.take_along_axis(logits, tokens[:, None], 1)
    best, best_tokens = rowcl.top_k(logits, few)
    return (chosen - totals)[:, 0], best - totals, best_tokens


def sample_as_llama_cpp(
    logits: Any, temperature: float, seed: int, step: int, **filters: float
) -> Any:
    """llama.cpp applies the temperature after top_k, top_p and min_p, and not before them."""
    settings: dict[str, Any] = filters
    kept = rowcl.filter_logits(logits, **settings)
    return rowcl.sample_logits(kept, temperature=temperature, seed=seed, start=step)


def speculate(
    draft: Any, target: Any, seed: int, step: int, streams: tuple[int, int, int] = (1, 2, 3)
) -> tuple[Any, Any]:
    """One position of speculative decoding, from the probabilities of both models.

    Gives tokens with the target's distribution, and whether the draft proposed each.
    The three draws must be independent, so each has its own stream. With one stream they would
    share their random number, and the tokens would be biased.
    """

    def draw(weights: Any, stream: int) -> Any:
        return rowcl.choice(weights.shape[1], 1, p=weights, seed=seed, stream=stream, start=step)

    proposed = draw(draft, streams[0])
    offered = rowcl.take_along_axis(draft, proposed, 1)
    wanted = np.minimum(rowcl.take_along_axis(target, proposed, 1), offered)
    is_accepted = draw(np.hstack([offered - wanted, wanted]), streams[1]) == 1
    # A rejected token is replaced by one that the target likes more than the draft does.
    surplus = np.maximum(target - draft, 0)
    has_surplus = surplus.any(1, keepdims=True)
    replacement = draw(rowcl.where(has_surplus, surplus, target), streams[2])
    return rowcl.where(is_accepted, proposed, replacement)[:, 0], is_accepted[:, 0]
