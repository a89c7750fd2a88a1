"""What `autocast` does to an op's operands. Ops take part through the decorators here."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar

from rushlight import dtypes
from rushlight.tensor import core

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_Op = Callable[_Parameters, _Result]
#: From a type of device and its narrow type to the type of an op's operands, or None to leave them.
_Policy = Callable[[str, dtypes.dtype], dtypes.dtype | None]


class _State(threading.local):
    def __init__(self) -> None:
        #: For each type of device on which autocast is on, its narrow type. Never changed in place.
        self.narrow: dict[str, dtypes.dtype] = {}


state = _State()


@contextmanager
def under(narrow: dict[str, dtypes.dtype]) -> Iterator[None]:
    before, state.narrow = state.narrow, narrow
    try:
        yield
    finally:
        state.narrow = before


def cast(value: Any, policy: _Policy) -> Any:
    """A float tensor in the type that the policy gives it. float64 is left alone."""
    if type(value) in (tuple, list):
        return type(value)(cast(each, policy) for each in value)
    if not isinstance(value, core.Tensor) or value.dtype.computed_as is not dtypes.float32:
        return value
    narrow = state.narrow.get(device := value.device.type)
    wanted = narrow and policy(device, narrow)
    return value.to(wanted) if wanted else value


def _following(policy: _Policy, op: _Op[_Parameters, _Result]) -> _Op[_Parameters, _Result]:
    @functools.wraps(op)
    def autocast(*args: Any, **keywords: Any) -> _Result:
        if not state.narrow:
            return op(*args, **keywords)
        args, keywords = cast(args, policy), {k: cast(v, policy) for k, v in keywords.items()}
        with under({}):  # the ops that it is made of must not cast again
            return op(*args, **keywords)

    return autocast


def narrowed(op: _Op[_Parameters, _Result]) -> _Op[_Parameters, _Result]:
    """For products and convolutions."""
    return _following(lambda _, narrow: narrow, op)


def in_float32(op: _Op[_Parameters, _Result]) -> _Op[_Parameters, _Result]:
    """For losses, and whatever else needs the range or the precision of float32."""
    return _following(lambda _, __: dtypes.float32, op)


def in_float32_on_gpus(op: _Op[_Parameters, _Result]) -> _Op[_Parameters, _Result]:
    """For what overflows in float16, which is the GPUs' usual narrow type."""
    return _following(lambda device, _: None if device == "cpu" else dtypes.float32, op)
