"""Parameters that are given as probabilities or as logits, with the other form made on demand."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeVar

from rushlight.distributions import constraints
from rushlight.distributions._noise import open_uniform
from rushlight.distributions.distribution import Distribution
from rushlight.distributions.utils import (
    broadcast_all,
    lazy_property,
    logits_to_probs,
    probs_to_logits,
)
from rushlight.tensor import Tensor, limits, viewing
from rushlight.tensor.metadata import Size, get_default_dtype

_Given = TypeVar("_Given")


class _Chances(Distribution):
    _batched = ("probs", "logits", "_param")
    _is_binary: bool
    #: Whichever of the two was given.
    _param: Tensor

    @lazy_property
    def probs(self) -> Tensor:
        return logits_to_probs(self.logits, self._is_binary)

    @lazy_property
    def logits(self) -> Tensor:
        return probs_to_logits(self.probs, self._is_binary)

    @property
    def param_shape(self) -> Size:
        return self._param.shape

    def _either(self, probs: _Given | None, logits: _Given | None) -> _Given:
        given = [each for each in (probs, logits) if each is not None]
        if len(given) != 1:
            raise ValueError(f"{type(self).__name__}: give either probs or logits, and not both")
        return given[0]

    def _enumerated(self, values: Tensor, expand: bool) -> Tensor:
        """Events along dimension 0, with the batch's dimensions put after it."""
        count, event = len(values), values._shape[1:]
        values = values.view(count, *(1,) * len(self._batch_shape), *event)
        return values.expand(count, *self._batch_shape, *event) if expand else values


class BinaryChances(_Chances):
    """The chance of a 1 rather than a 0, or its log-odds."""

    arg_constraints = {"probs": constraints.unit_interval, "logits": constraints.real}  # noqa: RUF012
    _is_binary = True

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        (self._param,) = broadcast_all(self._either(probs, logits))
        setattr(self, "probs" if logits is None else "logits", self._param)
        super().__init__(self._param.shape, validate_args=validate_args)


class ClassChances(_Chances):
    """The weights of the classes along the last dimension, or their logarithms, normalised."""

    arg_constraints = {"probs": constraints.simplex, "logits": constraints.real_vector}  # noqa: RUF012
    _is_binary = False
    #: Whether an event has an element for each class.
    _is_vector = True

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        given = self._either(probs, logits)
        if given.dim() < 1:
            raise ValueError(f"{type(self).__name__}: needs a last dimension of classes")
        if logits is None:
            self._param = self.probs = given / given.sum(-1, keepdim=True)
        else:
            scores = given if given.is_floating_point() else given.to(get_default_dtype())
            self._param = self.logits = scores.log_softmax(-1)
        self._num_events = given._shape[-1]
        event = given._shape[-1:] if self._is_vector else ()
        super().__init__(given._shape[:-1], event, validate_args)

    def _draw(self, sample_shape: Sequence[int]) -> Tensor:
        """The numbers of classes."""
        probs, count = self.probs.detach(), math.prod(sample_shape)
        shape = (*sample_shape, *self._batch_shape)
        if count > 1:
            rows = probs.reshape(self._batch_shape.numel(), self._num_events)
            return rows.multinomial(count, replacement=True).t().reshape(shape)
        # A race of exponential waits. `multinomial` would flush to check the weights again.
        waits = -open_uniform((*shape, self._num_events), probs).log()
        return (probs / waits).argmax(-1)

    def _log_chance(self, classes: Tensor) -> Tensor:
        logits, shape = self.logits, classes._shape
        if shape != self._batch_shape:
            shape = tuple(viewing.broadcast_shapes(shape, self._batch_shape))
            logits, classes = logits.expand(*shape, self._num_events), classes.expand(shape)
        return viewing.in_shape(logits.gather(-1, viewing.in_shape(classes, (*shape, 1))), shape)

    def _class_entropy(self) -> Tensor:
        finite = self.logits.clamp(min=limits.finfo(self.logits.dtype).min)
        return -(self.probs * finite).sum(-1)
