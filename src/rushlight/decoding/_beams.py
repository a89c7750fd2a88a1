"""Beam search."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from rushlight.decoding._decoder import Decoder, EndTokens, Rescore, Sequences, Step, best, count
from rushlight.graph.primitive import Array
from rushlight.tensor import Tensor


class _Finished(NamedTuple):
    score: float
    tokens: list[int]


def beam_search(
    step: Step,
    prompt: Tensor,
    max_new_tokens: int,
    *,
    cache: Any = None,
    end_token: EndTokens = None,
    rescore: Rescore | None = None,
    width: int = 4,
    n_best: int = 1,
    length_penalty: float = 1.0,
    batch_axis: Any = 0,
) -> Sequences:
    """The `n_best` continuations of each row of a (batch, length) prompt, best first.

    Tokens have shape (batch, n_best, length). A sequence's score is the sum of its tokens' scores,
    divided by `length ** length_penalty`. Where fewer sequences exist, the rest have length 0 and
    the score -inf.

    `step` sees each prompt once, and then `width` rows for each. Between steps, the tensors in the
    cache are reordered along `batch_axis`: an axis, None, or a nesting of those like the cache's.
    """
    name = "beam_search"
    limit = count(name, "max_new_tokens", max_new_tokens, 1)
    if count(name, "n_best", n_best, 1) > count(name, "width", width, 1):
        raise ValueError(f"{name}: n_best={n_best} needs a width of at least that, not {width}")
    if not math.isfinite(length_penalty):
        raise ValueError(f"{name}: length_penalty must be finite, not {length_penalty}")
    decoder = Decoder(name, step, prompt, cache, end_token, rescore)
    batch = len(decoder.new)
    finished: list[list[_Finished]] = [[] for _ in range(batch)]
    totals: Array = np.zeros((batch, 1))

    for length in range(1, limit + 1):
        scores = totals.reshape(-1, 1) + decoder.scores(totals.reshape(-1) > -np.inf)
        totals, rows, tokens = _candidates(scores, batch, width)
        has_ended = (np.isin(tokens, decoder.ends) | (length == limit)) & (totals > -np.inf)
        for own, place in zip(*np.nonzero(has_ended), strict=True):
            sequence = [*decoder.new[rows[own, place]], tokens[own, place]]
            finished[own].append(_Finished(totals[own, place] / length**length_penalty, sequence))
        finished = [sorted(each, key=lambda x: -x.score)[:n_best] for each in finished]
        if has_ended.any():  # the next best take their places
            scores[:, decoder.ends] = -np.inf
            totals, rows, tokens = _candidates(scores, batch, width)

        # Totals only fall, unless `rescore` gives a bonus, so no beam can end better than this.
        hope = totals[:, 0] / (limit if length_penalty > 0 else length + 1) ** length_penalty
        if rescore is not None:
            hope[hope > -np.inf] = np.inf
        to_beat = [each[-1].score if len(each) == n_best else -np.inf for each in finished]
        if length == limit or (hope <= to_beat).all():
            break
        decoder.reorder(rows.reshape(-1), batch_axis)
        decoder.append(tokens.reshape(-1))
    return decoder.result(*_as_arrays(finished, n_best, decoder.filler))


def _candidates(scores: Array, batch: int, width: int) -> tuple[Array, Array, Array]:
    """For each prompt, the best continuations: their totals, rows and last tokens."""
    flat = scores.reshape(batch, -1)
    places = best(flat, width)
    # While there are too few, dead beams make up the number, and shapes stay the same.
    missing = (0, 0), (0, width - places.shape[1])
    totals = np.pad(np.take_along_axis(flat, places, 1), missing, constant_values=-np.inf)
    beams, tokens = np.divmod(np.pad(places, missing), scores.shape[1])
    return totals, beams + np.arange(0, len(scores), len(scores) // batch)[:, None], tokens


def _as_arrays(
    finished: list[list[_Finished]], n_best: int, filler: int
) -> tuple[Array, Array, Array]:
    shape = len(finished), n_best
    longest = max((len(x.tokens) for each in finished for x in each), default=0)
    tokens = np.full((*shape, longest), filler)
    lengths, scores = np.zeros(shape, np.int64), np.full(shape, -np.inf)
    for own, each in enumerate(finished):
        for rank, (score, sequence) in enumerate(each):
            tokens[own, rank, : len(sequence)] = sequence
            lengths[own, rank], scores[own, rank] = len(sequence), score
    return tokens, lengths, scores
