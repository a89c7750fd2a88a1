"""Backward hooks on a module, which see gradients through a tap on either side of its call."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from rushlight.autograd import Function
from rushlight.errors import user_stack_level
from rushlight.nn.modules._hooks import Hook, has_option, hooks_for
from rushlight.tensor import Tensor

if TYPE_CHECKING:
    from rushlight.nn.modules.module import Module

_Gradients: TypeAlias = tuple[Tensor | None, ...]
_Listener: TypeAlias = Callable[[_Gradients], _Gradients]


class _Tap(Function):
    """The identity on some values, whose gradients pass through a function together."""

    @staticmethod
    def forward(ctx: Any, listener: _Listener, copies: bool, fills: bool, *values: Any) -> Any:
        ctx.listener = listener
        ctx.set_materialize_grads(fills)
        ctx.mark_non_differentiable(*(x for x in values if x is not None and not x.requires_grad))
        # What a Function hands on may not be written to, but a copy may.
        return tuple(x.clone() if copies and _has_history(x) else x for x in values)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> Any:
        found = zip(ctx.listener(gradients), ctx.needs_input_grad[3:], strict=True)
        return None, None, None, *(g if is_needed else None for g, is_needed in found)


class HookedCall:
    """One call of a module that has backward hooks."""

    def __init__(self, module: Module, pre_hooks: list[Hook], hooks: list[Hook]) -> None:
        self._module, self._pre_hooks, self._hooks = module, pre_hooks, hooks
        self._allows_writes = any(has_option(hook, "is_legacy") for hook in hooks)
        self._grad_output: _Gradients | None = None
        #: During the call: each argument, the copy that stands for it, and the copy's history.
        self._copies: list[tuple[Tensor, Tensor, object]] = []

    @classmethod
    def of(cls, module: Module) -> HookedCall | None:
        before, after = (
            hooks_for("_backward_pre_hooks", module),
            hooks_for("_backward_hooks", module),
        )
        return cls(module, before, after) if before or after else None

    def tap_inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        self._input_count = len(args)
        self._has_input_tap = any(map(_has_history, args))
        tapped = self._tapped(args, self._at_inputs, fills=True)
        if self._allows_writes:
            pairs = zip(args, tapped, strict=True)
            self._copies = [(x, copy, copy.grad_fn) for x, copy in pairs if copy is not x]
        return tapped

    def tap_output(self, output: Any) -> Any:
        is_sequence = isinstance(output, tuple) or (self._allows_writes and type(output) is list)
        if not is_sequence and not isinstance(output, Tensor):
            warnings.warn(
                f"{type(self._module).__name__}: backward hooks are not called, since the output "
                f"is a {type(output).__name__} and not a tensor or a tuple",
                stacklevel=user_stack_level(),
            )
        outputs = tuple(output) if is_sequence else (output,)
        results = self._written_back(outputs, self._tapped(outputs, self._at_outputs, fills=False))
        if not is_sequence:
            return results[0]
        return type(output)(*results) if hasattr(output, "_fields") else type(output)(results)

    def _tapped(self, values: tuple[Any, ...], listener: _Listener, fills: bool) -> tuple[Any, ...]:
        """With `fills`, the listener gets zeros and not None for a value that went unused."""
        if not any(map(_has_history, values)):
            return values
        tensors = (x if isinstance(x, Tensor) and x._sparse is None else None for x in values)
        results = _Tap.apply(listener, self._allows_writes, fills, *tensors)
        return tuple(x if new is None else new for x, new in zip(values, results, strict=True))

    def _written_back(self, outputs: Sequence[Any], tapped: Sequence[Any]) -> list[Any]:
        """Give each argument what was written to its copy, and return it in the copy's place."""
        results = list(tapped)
        copies, self._copies = self._copies, []
        for argument, copy, history in copies:
            if copy.grad_fn is not history:
                places = [n for n, each in enumerate(outputs) if each is copy]
                argument.copy_(results[places[0]] if places else copy)
                for n in places[:1]:
                    results[n] = argument
        return results

    def _at_outputs(self, gradients: _Gradients) -> _Gradients:
        for hook in self._pre_hooks:
            gradients = _replaced(gradients, hook(self._module, gradients))
        self._grad_output = gradients
        if not self._has_input_tap:
            unused = self._at_inputs((None,) * self._input_count)
            if any(g is not None for g in unused):
                raise RuntimeError(
                    "a backward hook gave a gradient, but none of the module's inputs requires one"
                )
        return gradients

    def _at_inputs(self, gradients: _Gradients) -> _Gradients:
        # A second derivative can come this way without having passed the outputs.
        grad_output, self._grad_output = self._grad_output, None
        for hook in () if grad_output is None else self._hooks:
            gradients = _replaced(gradients, hook(self._module, gradients, grad_output))
        return gradients


def _has_history(value: object) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


def _replaced(gradients: _Gradients, result: Sequence[Tensor | None] | None) -> _Gradients:
    if result is None:
        return gradients
    if isinstance(result, Tensor):
        raise RuntimeError("a backward hook must return None or a tuple of gradients, not a tensor")
    if len(result) != len(gradients):
        raise RuntimeError(
            f"a backward hook was given {len(gradients)} gradients, and returned {len(result)}"
        )
    return tuple(result)
