"""Decide, call by call, whether to replay a step or to record it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar

from rushlight import trees
from rushlight._interrupts import Uninterrupted
from rushlight.backends.timing import listeners
from rushlight.caching import BoundedCache
from rushlight.capture.arguments import signature
from rushlight.capture.drift import Expectation
from rushlight.capture.record import location, record
from rushlight.capture.replay import Replay
from rushlight.engine import execute
from rushlight.engine.flush import synchronize
from rushlight.engine.node import abandon, local
from rushlight.errors import CaptureError
from rushlight.settings import settings
from rushlight.tensor import autocasting, placing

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
    if not callable(step):
        raise TypeError(f"capture: expected a function or a module, got {type(step).__name__}")
    captured = _Captured(step)

    @functools.wraps(step, updated=())
    def call(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        if local.recording.trace is not None or settings.eager or settings.panic:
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

    def is_due_for_check(self) -> bool:
        return not self.confirmed or (self.calls + 1).bit_count() == 1


class _Captured:
    def __init__(self, step: Callable[..., Any]) -> None:
        self._step = step
        self._variants: BoundedCache[Hashable, list[_Variant]] = BoundedCache(_MOST_SIGNATURES)

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        arguments: list[Any] = []
        nesting = trees.flatten((args, kwargs), arguments)
        modes = local.recording.grad_enabled, settings.default_dtype, settings.memory_order
        casts = tuple(autocasting.state.narrow.items())
        profiled = bool(listeners) and local.recording.scope
        key = nesting, modes, profiled, placing.choices(), casts, *map(signature, arguments)
        with execute.lock:
            synchronize()
            for variant in self._variants.get(key) or ():
                if not variant.replay.is_valid(arguments):
                    continue
                if variant.is_due_for_check():
                    with Uninterrupted():
                        return self._check(variant, nesting, arguments)
                variant.calls += 1
                return variant.replay.run(arguments)
            # Until a recording has run, state that the step has set up is without values.
            with Uninterrupted():
                return self._add_variant(key, nesting, arguments)

    def _add_variant(self, key: Hashable, nesting: Hashable, arguments: list[Any]) -> Any:
        transcript, escaped = record(self._step, nesting, arguments)
        replay = Replay(transcript)
        if transcript.conditions.survived_the_step():
            others = self._variants.get(key) or []
            self._variants.put(key, [_Variant(replay), *others[: _MOST_VARIANTS - 1]])
        return replay.run_as_recorded(arguments, escaped)

    def _check(self, variant: _Variant, nesting: Hashable, arguments: list[Any]) -> Any:
        """Record again, and go on only if the replay would have done the same."""
        old = variant.replay.transcript
        expected = Expectation(old, arguments)
        new, escaped = record(self._step, nesting, arguments, exact=True)
        # A step that has changed a module, or set something up, is to be recorded once more.
        is_settled = (
            old.conditions.survived_the_step()
            and new.conditions.survived_the_step()
            and not (variant.calls == 1 and expected.may_have_initialised(new))
        )
        if is_settled:
            change = expected.difference(new)
            if change or escaped:
                error = self._complaint(change, variant.calls + 1)
                abandon(list(escaped.values()), error)
                raise error
        variant.replay, variant.confirmed = Replay(new), is_settled
        variant.calls += 1
        return variant.replay.run_as_recorded(arguments, escaped)

    def _complaint(self, change: str | None, call: int) -> CaptureError:
        if change is None:
            return CaptureError(
                f"capture: {location(self._step)} keeps a tensor that it computes, in a list or a "
                "variable, which a replay would not; return it, or copy_ it into an existing one"
            )
        return CaptureError(
            f"capture: {location(self._step)} has changed by call {call}, in {change}. A replay "
            "repeats what was recorded: pass what varies as an argument, and change an "
            "optimizer's options outside the step."
        )
