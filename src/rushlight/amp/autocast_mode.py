"""Regions in which products run in a narrow float type, and losses in float32."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

from rushlight import dtypes
from rushlight.backends import registry
from rushlight.errors import user_stack_level
from rushlight.tensor import autocasting, placing
from rushlight.tensor.autocasting import state

__all__ = [
    "autocast",
    "custom_bwd",
    "custom_fwd",
    "get_autocast_dtype",
    "is_autocast_available",
    "is_autocast_enabled",
]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def is_autocast_available(device_type: str) -> bool:
    return placing.device(device_type).type != "meta"


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    return placing.device(device_type).type in state.narrow


def get_autocast_dtype(device_type: str) -> dtypes.dtype:
    kind = placing.device(device_type).type
    return state.narrow.get(kind) or (dtypes.bfloat16 if kind == "cpu" else dtypes.float16)


def is_usable(name: str, device_type: str) -> bool:
    """Whether there is such a device. If not, warn that `name` is turned off, as PyTorch does."""
    if device_type == "cpu" or (
        registry.is_known(device_type) and registry.entry(device_type).devices()
    ):
        return True
    _warn(f"{name}: there is no {device_type} device, so it is disabled")
    return False


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=user_stack_level())


class autocast:
    """A context manager and a decorator. It acts on tensors on one type of device.

    `dtype` is by default bfloat16 on the CPU and float16 elsewhere. `cache_enabled` is a hint.
    """

    def __init__(
        self,
        device_type: str,
        dtype: dtypes.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        if not isinstance(device_type, str):
            raise ValueError(f"autocast: needs a name such as 'cuda', not {device_type!r}")
        self.device = placing.device(device_type).type
        self.fast_dtype = dtype or get_autocast_dtype(self.device)
        self._enabled = enabled and is_usable("autocast", self.device)
        if self._enabled and self.fast_dtype not in (dtypes.bfloat16, dtypes.float16):
            if self.device == "cpu":
                _warn(f"autocast: {self.fast_dtype} is not a narrow float, so it is disabled")
            self._enabled = False
        self._before: list[dict[str, dtypes.dtype]] = []

    def _inside(self) -> dict[str, dtypes.dtype]:
        others = {kind: each for kind, each in state.narrow.items() if kind != self.device}
        return others | {self.device: self.fast_dtype} if self._enabled else others

    def __enter__(self) -> autocast:
        self._before.append(state.narrow)
        state.narrow = self._inside()
        return self

    def __exit__(self, *_: object) -> None:
        state.narrow = self._before.pop()

    def __call__(self, function: _Function) -> _Function:
        @functools.wraps(function)
        def inside(*args: Any, **kwargs: Any) -> Any:
            with autocasting.under(self._inside()):
                return function(*args, **kwargs)

        return cast(_Function, inside)


def custom_fwd(
    fwd: Callable[..., Any] | None = None,
    *,
    device_type: str,
    cast_inputs: dtypes.dtype | None = None,
) -> Callable[..., Any]:
    """For a `Function`'s `forward`: under autocast, cast its inputs and turn autocast off."""
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    def policy(device: str, _: dtypes.dtype) -> dtypes.dtype | None:
        return cast_inputs if device == device_type else None

    @functools.wraps(fwd)
    def forward(ctx: Any, *args: Any) -> Any:
        ctx._autocast = state.narrow
        if cast_inputs is not None and is_autocast_enabled(device_type):
            args = autocasting.cast(args, policy)
            ctx._autocast = autocast(device_type, enabled=False)._inside()
        with autocasting.under(ctx._autocast):
            return fwd(ctx, *args)

    return forward


def custom_bwd(bwd: Callable[..., Any] | None = None, *, device_type: str) -> Callable[..., Any]:
    """For a `Function`'s `backward`: run it under the autocast that `forward` ran under."""
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def backward(ctx: Any, *gradients: Any) -> Any:
        with autocasting.under(ctx._autocast):
            return bwd(ctx, *gradients)

    return backward
