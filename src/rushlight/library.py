"""Ops of the user's own, with a kernel for each device."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from rushlight import dtypes, trees
from rushlight.autograd import Function
from rushlight.backends import registry
from rushlight.engine import execute
from rushlight.engine.node import local
from rushlight.graph.primitive import Sizes
from rushlight.tensor import Tensor, arguments, dispatch, placing, promotion

__all__ = ["CustomOpDef", "custom_op", "launch"]

_Function = Callable[..., Any]
_DeviceTypes = str | Iterable[str] | None
#: Names that the generated code around a kernel's body uses itself.
_RESERVED = r"i|[vb]\d+"


class CustomOpDef:
    """What `custom_op` makes of a function. Call it as you would the function."""

    def __init__(self, name: str, function: _Function, device_types: _DeviceTypes) -> None:
        functools.update_wrapper(self, function)
        self._name, self._signature = name, inspect.signature(function)
        self._kernels: dict[str | None, _Function] = {}
        self.register_kernel(device_types, function)
        self.register_autograd(self._no_derivative)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        nested = trees.leaves_of(
            [[x for x in bound.args if not isinstance(x, Tensor)], bound.kwargs]
        )
        if any(isinstance(each, Tensor) and each.requires_grad for each in nested):
            raise NotImplementedError(
                f"{self._name}: a tensor that requires grad must be a positional argument itself"
            )
        return self._differentiable.apply(bound.kwargs, *bound.args)

    def register_kernel(self, device_types: _DeviceTypes, fn: _Function | None = None, /) -> Any:
        """Use a function on devices of these kinds, or with None on all that have no other."""
        if fn is None:
            return functools.partial(self.register_kernel, device_types)
        is_one = device_types is None or isinstance(device_types, str)
        kinds: Any = [device_types] if is_one else device_types
        self._kernels |= {each and placing.device(each).type: fn for each in kinds}
        return fn

    def register_fake(self, fn: _Function, /) -> _Function:
        """Nothing needs it: a kernel is called with tensors whose values are yet to be computed."""
        return fn

    def register_autograd(
        self, backward: _Function, /, *, setup_context: _Function | None = None
    ) -> None:
        """Give the op a derivative, as `Function.backward` and `Function.setup_context` would."""

        def forward(ctx: Any, keywords: dict[str, Any], *args: Any) -> Any:
            output = self._kernel((args, keywords))(*args, **keywords)
            ctx.needs_input_grad = ctx.needs_input_grad[1:]
            if setup_context is not None and any(ctx.needs_input_grad):
                rest = {"keyword_only_inputs": keywords} if keywords else {}
                setup_context(ctx=ctx, inputs=args, output=output, **rest)
            return output

        def gradients(ctx: Any, *cotangents: Any) -> Any:
            found = backward(ctx, *cotangents)
            return None, *(found if isinstance(found, tuple) else (found,))

        methods = {"forward": staticmethod(forward), "backward": staticmethod(gradients)}
        self._differentiable: type[Function] = type(self._name, (Function,), methods)

    def _no_derivative(self, *_: Any) -> None:
        raise RuntimeError(f"{self._name} has no derivative; give it one with register_autograd")

    def _kernel(self, given: Any) -> _Function:
        leaves = trees.leaves_of(given)
        kinds = [each.device.type for each in leaves if isinstance(each, Tensor)]
        kind = next((each for each in kinds if each != "cpu"), "cpu")
        kernel = self._kernels.get(kind) or self._kernels.get(None)
        if kernel is None:
            raise NotImplementedError(f"{self._name} has no kernel for {kind}; see register_kernel")
        return kernel


def custom_op(
    name: str,
    fn: _Function | None = None,
    /,
    *,
    mutates_args: Iterable[str],
    device_types: _DeviceTypes = None,
) -> Any:
    """A decorator that makes an op of a function, which is its kernel on `device_types`."""
    arguments.not_built("custom_op", mutates_args=bool(tuple(mutates_args)))
    define = functools.partial(CustomOpDef, name, device_types=device_types)
    return define if fn is None else define(fn)


def launch(
    body: str,
    threads: int,
    *,
    inputs: Mapping[str, Tensor | int | float],
    outputs: Mapping[str, Tensor],
) -> None:
    """Run statements of CUDA C or OpenCL C once for each `i` below `threads`, as part of the step.

    Each tensor is there under its name as a pointer to its elements in row-major order, an `int` as
    a 64-bit integer and a `float` as a 32-bit one. Nothing checks the body's own indices.
    """
    from rushlight.backends.gpu.foreign import FOREIGN, Foreign, Parameter
    from rushlight.backends.gpu.runtime import GpuRuntime

    given = {**outputs, **inputs}
    if not outputs or len(given) < len(outputs) + len(inputs):
        raise ValueError("launch: needs one or more outputs, whose names no input has")
    for name in given:
        if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) or re.fullmatch(_RESERVED, name):
            raise ValueError(f"launch: {name!r} cannot be the name of a kernel's argument")
    promotion.require_tensors("launch", *outputs.values())
    first = next(iter(outputs.values()))
    runtime = None if first.is_cpu else registry.runtime(str(first.device))
    if not isinstance(runtime, GpuRuntime):
        raise RuntimeError(f"launch: needs tensors on CUDA or OpenCL, not on {first.device}")
    nodes = [_operand(each, first) for each in given.values()]
    parameters = [
        Parameter(name, node.dtype, not isinstance(value, Tensor))
        for (name, value), node in zip(given.items(), nodes, strict=True)
    ]
    routine = Foreign(body, tuple(parameters), len(outputs))
    with execute.lock:
        runtime.build(routine)  # so that a mistake in it is raised here, and spoils nothing
    if count := arguments.count("launch", threads):
        results = FOREIGN.several(*nodes, attrs=(routine, Sizes((count,))))
        for tensor, result in zip(outputs.values(), results, strict=True):
            dispatch.assign("launch", tensor, dispatch.wrap(result))


def _operand(value: Tensor | int | float, beside: Tensor) -> Any:
    if not isinstance(value, Tensor):
        is_whole = promotion.number_dtype(value).rank < 2
        return promotion.number_node(value, dtypes.int64 if is_whole else dtypes.float32)
    dispatch.require_same_device("launch", beside, value)
    if value.dtype.computed_as is not value.dtype:
        raise NotImplementedError(f"launch: C has no {value.dtype}; convert it first")
    if value.requires_grad and local.recording.grad_enabled:
        raise RuntimeError("launch: a kernel has no derivative; use it in a custom_op or Function")
    return dispatch.read(value)
