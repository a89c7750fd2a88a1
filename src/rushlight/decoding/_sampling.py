"""Strategies that keep one sequence for each prompt."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rushlight import dtypes
from rushlight.decoding._decoder import Decoder, EndTokens, Rescore, Sequences, Step, best, count
from rushlight.graph.primitive import Array
from rushlight.tensor import Tensor, random
from rushlight.tensor.generators import Generator


def greedy(
    step: Step,
    prompt: Tensor,
    max_new_tokens: int,
    *,
    cache: Any = None,
    end_token: EndTokens = None,
    rescore: Rescore | None = None,
) -> Sequences:
    """Continue each row of a (batch, length) prompt with the likeliest token at every step.

    `rescore(tokens, log_probs)` returns the scores to use in place of the log-probabilities.
    A sequence's score is the sum of its tokens'.
    """
    decoder = Decoder("greedy", step, prompt, cache, end_token, rescore)
    return _decode("greedy", decoder, max_new_tokens, _likeliest)


def sample(
    step: Step,
    prompt: Tensor,
    max_new_tokens: int,
    *,
    cache: Any = None,
    end_token: EndTokens = None,
    rescore: Rescore | None = None,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
    generator: Generator | None = None,
) -> Sequences:
    """As `greedy`, but draw each token from `softmax(scores / temperature)`.

    Only the `top_k` likeliest tokens take part, and of those the fewest whose share of what is left
    reaches `top_p`. A temperature of 0 is greedy.
    """
    if not 0 <= temperature < math.inf:
        raise ValueError(f"sample: temperature must be finite and not negative, not {temperature}")
    if top_p is not None and not 0 < top_p <= 1:
        raise ValueError(f"sample: top_p must be above 0 and at most 1, not {top_p}")
    if top_k is not None:
        count("sample", "top_k", top_k, 1)

    def draw(scores: Array) -> Array:
        chances = random.rand(len(scores), generator=generator, dtype=dtypes.float64, device="cpu")
        if top_k is None and top_p is None:
            return _drawn(scores, temperature, None, chances.numpy())
        ranked = best(scores, top_k or scores.shape[1])
        places = _drawn(np.take_along_axis(scores, ranked, 1), temperature, top_p, chances.numpy())
        return ranked[np.arange(len(ranked)), places]

    decoder = Decoder("sample", step, prompt, cache, end_token, rescore)
    return _decode("sample", decoder, max_new_tokens, draw if temperature else _likeliest)


def _likeliest(scores: Array) -> Array:
    return np.asarray(scores.argmax(1))


def _drawn(scores: Array, temperature: float, top_p: float | None, chances: Array) -> Array:
    """The first place in each row at which the running total passes a share of the whole."""
    with np.errstate(over="ignore"):
        totals = np.exp((scores - scores.max(1, keepdims=True)) / temperature).cumsum(1)
    whole = totals[:, -1:]
    if top_p is not None:
        whole = np.where(totals >= top_p * whole, totals, np.inf).min(1, keepdims=True)
    return np.asarray((totals <= chances[:, None] * whole).sum(1))


def _decode(
    name: str, decoder: Decoder, max_new_tokens: int, choose: Callable[[Array], Array]
) -> Sequences:
    rows = len(decoder.new)
    live, lengths, totals = np.ones(rows, bool), np.zeros(rows, np.int64), np.zeros(rows)
    for length in range(1, count(name, "max_new_tokens", max_new_tokens, 0) + 1):
        scores = decoder.scores(live)
        # Rows that have ended still draw, so that no row's numbers depend on another's end.
        scores[~live, decoder.filler] = 0
        if (stuck := np.flatnonzero(scores.max(1) == -np.inf)).size:
            raise RuntimeError(
                f"{name}: rescore forbids every choice of new token {length} in row {stuck[0]}"
            )
        tokens = choose(scores)
        totals += scores[np.arange(rows), tokens]
        lengths += live
        live &= ~np.isin(tokens, decoder.ends)
        decoder.append(tokens)
        if not live.any():
            break
    return decoder.result(decoder.new, lengths, totals)
