"""Drive a model one token at a time, for whichever strategy picks the tokens.

Strategies work in NumPy. A token must be read at every step anyway, a partial sort is far quicker
than a whole one, and choosing on the host adds no kernel to the model's own.
"""

from __future__ import annotations

import numbers
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rushlight import dtypes
from rushlight.autograd import no_grad
from rushlight.decoding._cache import reordered
from rushlight.graph.primitive import Array
from rushlight.tensor import Tensor, factories

Step: TypeAlias = Callable[[Tensor, Any], tuple[Tensor, Any]]
Rescore: TypeAlias = Callable[[Tensor, Tensor], Tensor]
EndTokens: TypeAlias = int | Collection[int] | None


class Sequences(NamedTuple):
    """What was generated, without the prompt."""

    #: As long as the longest sequence. The others are filled up with the first end token.
    tokens: Tensor
    #: How many tokens each sequence has, its end token included.
    lengths: Tensor
    scores: Tensor


class Decoder:
    """A model with its cache, and the tokens that each row has so far."""

    def __init__(
        self,
        name: str,
        step: Step,
        prompt: Tensor,
        cache: Any,
        end_token: EndTokens,
        rescore: Rescore | None,
    ) -> None:
        if not isinstance(prompt, Tensor) or prompt.dtype.rank != 1:
            kind = prompt.dtype if isinstance(prompt, Tensor) else type(prompt).__name__
            raise TypeError(f"{name}: the prompt must be a tensor of integers, not {kind}")
        if prompt.ndim != 2 or prompt.numel() == 0:
            raise ValueError(
                f"{name}: the prompt must have shape (batch, length) and hold at least a start "
                f"token, but has shape {tuple(prompt.shape)}"
            )
        ends = end_token if isinstance(end_token, Collection) else [end_token]
        self.ends = [] if end_token is None else [count(name, "end_token", x, 0) for x in ends]
        self.filler = self.ends[0] if self.ends else 0
        self.new: Array = np.empty((len(prompt), 0), np.int64)
        self._name, self._step, self._rescore, self._cache = name, step, rescore, cache
        self._unseen = prompt.long()
        self._prompts: Array = self._unseen.cpu().numpy().copy()
        self._dtype = dtypes.float32

    def scores(self, wanted: Array) -> Array:
        """The log-probability of each row's next token. Rows that are not wanted get -inf."""
        with no_grad():
            logits = self._logits()
            self._dtype = logits.dtype.computed_as
            scores = logits.to(self._dtype).log_softmax(-1)
            if self._rescore is not None:
                scores = self._rescored(self._rescore, scores)
        result = np.where(wanted[:, None], scores.detach().cpu().numpy(), np.float64(-np.inf))
        if not (result < np.inf).all():
            raise RuntimeError(
                f"{self._name}: the scores for new token {self.new.shape[1] + 1} hold NaN or "
                "infinity; check the model's logits, and forbid a token with -inf"
            )
        return result

    def reorder(self, rows: Array, batch_axis: Any) -> None:
        """Let each row continue the old one that `rows` names."""
        with no_grad():
            self._cache = reordered(self._cache, batch_axis, self._tensor(rows), len(self.new))
        self._prompts, self.new = self._prompts[rows], self.new[rows]

    def append(self, tokens: Array) -> None:
        self._unseen = self._tensor(tokens[:, None])
        self.new = np.hstack([self.new, tokens[:, None]])

    def result(self, tokens: Array, lengths: Array, scores: Array) -> Sequences:
        return Sequences(
            self._tensor(tokens), self._tensor(lengths), self._tensor(scores, self._dtype)
        )

    def _logits(self) -> Tensor:
        match self._step(self._unseen, self._cache):
            case (Tensor() as logits, cache):
                self._cache = cache
            case other:
                raise TypeError(
                    f"{self._name}: step must return (logits, cache), not a {type(other).__name__}"
                )
        rows, shape = len(self.new), tuple(logits.shape)
        if len(shape) not in (2, 3) or shape[0] != rows or 0 in shape:
            raise ValueError(
                f"{self._name}: step was given {rows} rows, so its logits must have shape "
                f"({rows}, vocabulary) or ({rows}, length, vocabulary), not {shape}"
            )
        if max(self.ends, default=0) >= shape[-1]:
            raise ValueError(
                f"{self._name}: end_token {max(self.ends)} is outside a vocabulary of {shape[-1]}"
            )
        return logits[:, -1] if len(shape) == 3 else logits

    def _rescored(self, rescore: Rescore, scores: Tensor) -> Tensor:
        result = rescore(self._tensor(np.hstack([self._prompts, self.new])), scores)
        if not isinstance(result, Tensor) or result.shape != scores.shape:
            found = tuple(result.shape) if isinstance(result, Tensor) else type(result).__name__
            raise ValueError(
                f"{self._name}: rescore must return scores of shape {tuple(scores.shape)}, "
                f"not {found}"
            )
        return result.to(scores.dtype)

    def _tensor(self, array: Array, dtype: dtypes.dtype = dtypes.int64) -> Tensor:
        return factories.tensor(array, dtype=dtype, device=self._unseen.device)


def count(name: str, role: str, value: object, least: int) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool):
        raise TypeError(f"{name}: {role} must be an integer, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{name}: {role} must be at least {least}, not {value}")
    return int(value)


def best(scores: Array, k: int) -> Array:
    """Where each row's `k` highest scores are, highest first. Of equals, the earlier wins."""
    if k >= scores.shape[1]:
        return np.argsort(-scores, axis=1, kind="stable")
    found = []
    for row, cutoff in zip(scores, np.partition(scores, -k, axis=1)[:, -k], strict=True):
        kept = np.concatenate([np.flatnonzero(row > cutoff), np.flatnonzero(row == cutoff)])[:k]
        found.append(kept[np.argsort(-row[kept], kind="stable")])
    return np.stack(found)
