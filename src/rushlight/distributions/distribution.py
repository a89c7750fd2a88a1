"""The base of all distributions."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from rushlight.autograd import no_grad
from rushlight.distributions import constraints
from rushlight.distributions._validation import Check, require
from rushlight.distributions.utils import lazy_property
from rushlight.errors import user_stack_level
from rushlight.tensor import Tensor
from rushlight.tensor.metadata import Size

__all__ = ["Distribution"]


class Distribution:
    """A batch of probability distributions, each over tensors of `event_shape`.

    Samples have the shape `sample_shape + batch_shape + event_shape`. Unless `validate_args` is
    off, parameters are checked against `arg_constraints`, and values against `support`. That reads
    them, so a step that is not captured runs faster without it.
    """

    has_rsample = False
    has_enumerate_support = False
    _validate_args = __debug__
    #: The tensors and distributions among its attributes whose shapes start with `batch_shape`.
    _batched: tuple[str, ...] = ()

    def __init__(
        self,
        batch_shape: Sequence[int] = (),
        event_shape: Sequence[int] = (),
        validate_args: bool | None = None,
    ) -> None:
        self._batch_shape, self._event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            self._validate_parameters()
        super().__init__()

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Choose what `validate_args=None` means."""
        if value not in (True, False):
            raise ValueError(f"set_default_validate_args: needs True or False, not {value!r}")
        Distribution._validate_args = value

    # Subclasses give these two as class attributes or as properties.
    if TYPE_CHECKING:
        arg_constraints: Any
        support: Any
    else:

        @property
        def arg_constraints(self):
            """The constraint on each parameter, by name."""
            raise self._lacks("arg_constraints")

        @property
        def support(self):
            """The constraint on samples."""
            raise self._lacks("support")

    @property
    def batch_shape(self) -> Size:
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        return self._event_shape

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        raise self._lacks("mean")

    @property
    def mode(self) -> Tensor:
        """The likeliest value."""
        raise self._lacks("mode")

    @property
    def variance(self) -> Tensor:
        """The variance of each element."""
        raise self._lacks("variance")

    @property
    def stddev(self) -> Tensor:
        return self.variance.sqrt()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draw values that have no history."""
        with no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draw values that are differentiable with respect to the parameters."""
        raise self._lacks("rsample")

    def sample_n(self, n: int) -> Tensor:
        warnings.warn("sample_n(n) is deprecated; use sample((n,))", FutureWarning, stacklevel=2)
        return self.sample((n,))

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the density or the probability of each event in `value`."""
        raise self._lacks("log_prob")

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a sample of `value` or less."""
        raise self._lacks("cdf")

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of `cdf`."""
        raise self._lacks("icdf")

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """All possible values along dimension 0. Without `expand`, the batch's sizes are 1."""
        raise self._lacks("enumerate_support")

    def entropy(self) -> Tensor:
        """The expected `-log_prob`."""
        raise self._lacks("entropy")

    def perplexity(self) -> Tensor:
        return self.entropy().exp()

    def expand(self, batch_shape: Sequence[int], _instance: Self | None = None) -> Self:
        """The same distributions, broadcast to a larger batch. No parameter is copied."""
        if not self._batched:
            raise self._lacks("expand")
        new, shape = self._get_checked_instance(type(self), _instance), Size(batch_shape)
        vars(new).update(vars(self) | vars(new), _batch_shape=shape)
        for name in self._batched:
            if (part := vars(self).get(name)) is not None:
                own = part.shape if isinstance(part, Tensor) else part.batch_shape
                setattr(new, name, part.expand(shape + own[len(self._batch_shape) :]))
        return new

    def __repr__(self) -> str:
        given = ((name, vars(self)[name]) for name in self.arg_constraints if name in vars(self))
        shown = (f"{name}: {x if x.numel() == 1 else x.shape}" for name, x in given)
        return f"{type(self).__name__}({', '.join(shown)})"

    # Subclasses written for PyTorch call the next three.

    def _extended_shape(self, sample_shape: Sequence[int] = ()) -> Size:
        return Size((*sample_shape, *self._batch_shape, *self._event_shape))

    def _get_checked_instance(self, cls: type, _instance: Self | None = None) -> Self:
        if _instance is None and type(self).__init__ is not cls.__init__:  # type: ignore[misc]
            raise self._lacks("expand")
        return type(self).__new__(type(self)) if _instance is None else _instance

    def _validate_sample(self, value: Tensor) -> None:
        self._validate_shape(value)
        if (support := self._declared("support")) is not None:
            require(Check(f"{type(self).__name__}: the value", value, support))

    def _checked(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return value

    def _validate_shape(self, value: Tensor) -> None:
        name = type(self).__name__
        if not isinstance(value, Tensor):
            raise ValueError(f"{name}: the value must be a tensor, not {type(value).__name__}")
        batch, event, shape = tuple(self._batch_shape), tuple(self._event_shape), value._shape
        cut = len(shape) - len(event)
        sizes = zip(reversed(shape[:cut]), reversed(batch), strict=False)
        if shape[cut:] != event or any(1 != a != b != 1 for a, b in sizes):
            raise ValueError(
                f"{name}: a value of shape {shape} does not fit batch_shape {batch} and "
                f"event_shape {event}"
            )

    def _validate_parameters(self) -> None:
        def is_given(name: str) -> bool:
            return name in vars(self) or not isinstance(getattr(type(self), name), lazy_property)

        checks = [
            Check(f"{type(self).__name__}: parameter {name}", getattr(self, name), constraint)
            for name, constraint in (self._declared("arg_constraints") or {}).items()
            if not constraints.is_dependent(constraint) and is_given(name)
        ]
        require(*checks)

    def _declared(self, attribute: str) -> Any:
        try:
            return getattr(self, attribute)
        except NotImplementedError as error:
            message = f"{error}, so it is not validated; define it, or pass validate_args=False"
            warnings.warn(message, stacklevel=user_stack_level())
            return None

    def _lacks(self, name: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__}: {name} is not implemented")
