"""Decide, call by call, whether to replay a step or to record it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Generic, ParamSpec, TypeVar

from rushlight.backends.memory import Block
from rushlight.caching import BoundedCache
from rushlight.capture import trees
from rushlight.capture.replay import Replay
from rushlight.capture.tracer import Tracer
from rushlight.engine import execute
from rushlight.engine.flush import abandon, synchronize
from rushlight.engine.node import Node, leaf, local
from rushlight.engine.varying import VaryingFloat
from rushlight.errors import CaptureError
from rushlight.settings import settings
from rushlight.tensor import Tensor, dispatch, metadata

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_MOST_SIGNATURES = 256
_MOST_VARIANTS = 4


def capture(step: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Make a step skip its Python: record it once for each signature, and replay that.

    These may vary from call to call: the values of tensor and float arguments, the contents of
    all other tensors, random generators, and the built-in optimizers' hyperparameters. The step
    is recorded again when a shape, another argument or a module that it calls has changed.

    All else is frozen. So that this cannot go unnoticed, calls 2, 4, 8 and so on run the Python
    again and raise `CaptureError` if it records anything different. Reading a tensor's value
    inside the step raises too. The tensors returned are new at every call, and have no history.
    """
    captured = _Captured(step)

    @functools.wraps(step)
    def call(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        if local.recording.trace is not None or settings.eager:
            return step(*args, **kwargs)
        result: _Result = captured.call(args, kwargs)
        return result

    return call


@dataclass
class _Variant:
    """One way that the step runs: in one mode of its modules, say."""

    replay: Replay
    calls: int = 1
    #: Whether two recordings in a row have agreed.
    confirmed: bool = False


class _Identity:
    """An argument that counts as the same only if it is the same object."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __hash__(self) -> int:
        return id(self._value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other._value is self._value


def _is_input(value: object) -> bool:
    return isinstance(value, Tensor) and not value.requires_grad and not value.is_sparse


def _signature(value: Any) -> Hashable:
    if _is_input(value):
        return value._shape, value.dtype, value._strides
    if isinstance(value, float):
        return float
    if isinstance(value, Tensor):
        return _Identity(value)
    if not isinstance(value, Hashable):
        raise CaptureError(
            f"capture: an argument is a {type(value).__name__}, which could change unnoticed; "
            "pass arrays as tensors, and other values in tuples, lists or dicts"
        )
    return type(value), value


class _Captured(Generic[_Result]):
    def __init__(self, step: Callable[..., _Result]) -> None:
        self._step = step
        self._variants: BoundedCache[Hashable, list[_Variant]] = BoundedCache(_MOST_SIGNATURES)
        #: The float arguments of the current call, by position. Their stand-ins read this.
        self._floats: dict[int, float] = {}

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        leaves: list[Any] = []
        shape = trees.flatten((args, kwargs), leaves)
        modes = local.recording.grad_enabled, metadata.get_default_dtype()
        key = shape, modes, *map(_signature, leaves)
        with execute.lock:
            synchronize()
            self._floats.update({n: x for n, x in enumerate(leaves) if isinstance(x, float)})
            variants = self._variants.get(key) or []
            variant = next((each for each in variants if each.replay.is_valid()), None)
            if variant is None:
                replay, outputs = self._record(shape, leaves)
                self._variants.put(key, [_Variant(replay), *variants[: _MOST_VARIANTS - 1]])
                return replay.run(leaves, outputs)
            call = variant.calls + 1
            if variant.confirmed and call & (call - 1):
                variant.calls = call
                return variant.replay.run(leaves)
            return self._check(variant, shape, leaves)

    def _check(self, variant: _Variant, shape: Hashable, leaves: list[Any]) -> Any:
        """Record again, and go on only if the replay would have done the same."""
        old = variant.replay
        numbers = old.steady_numbers()
        new, outputs = self._record(shape, leaves)
        drift = old.difference(new)
        if drift is None and old.steady_numbers() != numbers:
            drift = "an optimizer's hyperparameters, which it changes itself; do that outside it"
        elif variant.calls == 1 and old.may_have_initialised(new):
            variant.replay, variant.calls = new, 2
            return new.run(leaves, outputs)
        if drift is not None:
            code = getattr(self._step, "__code__", None)
            where = f"at {code.co_filename}:{code.co_firstlineno}" if code else repr(self._step)
            error = CaptureError(
                f"capture: the step {where} has changed by call {variant.calls + 1}, in {drift}. "
                "A replay repeats what was recorded: pass what varies as an argument."
            )
            abandon(outputs, error)
            raise error
        new.adopt_plans(old)
        variant.replay, variant.calls, variant.confirmed = new, variant.calls + 1, True
        return new.run(leaves, outputs)

    def _record(self, shape: Hashable, leaves: list[Any]) -> tuple[Replay, list[Node]]:
        tracer = Tracer()
        given = [self._stand_in(n, each) for n, each in enumerate(leaves)]
        tensors = {n: given[n] for n, each in enumerate(leaves) if _is_input(each)}
        with tracer.installed():
            for each in tensors.values():
                tracer.uses(each)
            args, kwargs = trees.rebuild(shape, iter(given))
            replay = Replay(tracer, tensors, self._step(*args, **kwargs))
        return replay, replay.seal()

    def _stand_in(self, position: int, value: Any) -> Any:
        if _is_input(value):
            copy = leaf(Block(dispatch.peek(value).copy()))
            return dispatch.wrap(copy, dispatch.strides_like(value))
        floats = self._floats
        return VaryingFloat(lambda: floats[position]) if isinstance(value, float) else value
