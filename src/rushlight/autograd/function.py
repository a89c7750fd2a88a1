"""Ops whose derivative the user writes."""

from __future__ import annotations

import functools
import inspect
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from rushlight.autograd.forward_mode import outside_levels
from rushlight.autograd.grad_mode import is_grad_enabled, no_grad
from rushlight.autograd.tape import CustomPrimitive, Edge, Entry
from rushlight.autograd.tracked import Tracked, as_tensor, as_value
from rushlight.engine.node import Node
from rushlight.graph.primitive import Gradients, Primitive, TensorType, like
from rushlight.graph.program import ITEM
from rushlight.graph.shapes import broadcast
from rushlight.tensor import core, dispatch

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor

__all__ = ["Function", "FunctionCtx", "once_differentiable"]


class FunctionCtx:
    """What one call's `forward` leaves for its `backward`. It takes any other attribute too."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self._for_backward: Sequence[Tensor | None] = ()
        self._for_forward: Sequence[Tensor | None] = ()
        self._restored: tuple[Tensor | None, ...] | None = None
        self._dirty: Sequence[Tensor] = ()
        self._constant: Sequence[Tensor] = ()
        self._materializes = True

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        for each in tensors:
            if each is not None and not isinstance(each, core.Tensor):
                raise TypeError(f"save_for_backward: takes tensors, not a {type(each).__name__}")
        self._for_backward = tensors

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        self._for_forward = tensors

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        """The saved tensors, as they were when `forward` returned."""
        if self._restored is None:
            raise RuntimeError("saved_tensors: they can be read only inside backward or jvp")
        return self._restored

    saved_variables = saved_tensors

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Name the arguments that `forward` has changed in place. It must return them too."""
        self._dirty = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        self._constant = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """Whether `backward` gets zeros, rather than None, for a result that was not used."""
        self._materializes = value


class Function:
    """Subclass this with static methods `forward(ctx, *args)` and `backward(ctx, *gradients)`.

    Call `apply`. A subclass with `setup_context(ctx, inputs, output)` has a `forward` without
    `ctx`. Forward mode needs `jvp(ctx, *tangents)`.
    """

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("a Function must define forward")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> Any:
        raise NotImplementedError("this Function takes its ctx in forward")

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        raise NotImplementedError("a Function must define backward to be differentiated")

    @staticmethod
    def jvp(ctx: Any, *grad_inputs: Any) -> Any:
        raise NotImplementedError("a Function must define jvp to be used in forward mode")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(f"call {type(self).__name__}.apply(...), without making an instance")

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        is_split = cls.setup_context is not Function.setup_context
        if is_split or kwargs:
            bound = inspect.signature(cls.forward).bind(*[None] * (not is_split), *args, **kwargs)
            bound.apply_defaults()
            if bound.kwargs:
                raise TypeError(f"{cls.__name__}.apply: forward must not be keyword-only")
            args = bound.args[not is_split :]
        records = is_grad_enabled()
        parents = [dispatch.edge(x) if isinstance(x, core.Tensor) else None for x in args]
        ctx = FunctionCtx(tuple(each is not None for each in parents))
        with no_grad(), outside_levels():
            output = cls.forward(*args) if is_split else cls.forward(ctx, *args)
            if is_split:
                cls.setup_context(ctx, args, output)
        if not records or not any(ctx.needs_input_grad):
            dispatch.refuse_duals(cls.__name__, parents)
            results = [_without_history(each, ctx) for each in _tupled(output)]
        else:
            results = _Call(cls, ctx, args).link(parents, _tupled(output))
        if not isinstance(output, tuple):
            return results[0]
        return type(output)(*results) if hasattr(output, "_fields") else tuple(results)


def _tupled(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _without_history(result: Any, ctx: FunctionCtx) -> Any:
    has_history = isinstance(result, core.Tensor) and result.requires_grad
    return result.detach() if has_history and id(result) not in map(id, ctx._dirty) else result


class _Form:
    """What a gradient or a tangent must look like for some tensor."""

    def __init__(self, tensor: Tensor) -> None:
        self.type, self.device = TensorType(tensor._shape, tensor.dtype), str(tensor.device)

    def zeros(self) -> Tensor:
        return as_tensor(Node().literal(0, self.type.dtype).expand(self.type.shape), self.device)


def _forms(values: Sequence[Any]) -> list[_Form | None]:
    return [_Form(each) if isinstance(each, core.Tensor) else None for each in values]


class _Saved:
    """A tensor as it is now. A result is not held itself, since that would make a cycle."""

    _constant: Tensor | None = None

    def __init__(self, tensor: Tensor, result: int | None) -> None:
        if tensor._sparse is not None and not tensor.requires_grad:
            self._constant = tensor.clone()
            return
        self._value, self._result = Tracked(dispatch.read(tensor)), result
        self._strides = dispatch.strides_like(tensor)
        if result is None:
            self._tensor, self._was = tensor, tensor._storage.value
            self._value.edge = dispatch.edge(tensor)

    def restored(self, entry: Entry) -> Tensor:
        if self._constant is not None:
            return self._constant
        if self._result is not None:
            edge = Entry(ITEM, self._result, (), (entry,))
            return as_tensor(Tracked(self._value.node, edge), None, self._strides)
        is_unchanged = self._was is not None and self._tensor._storage.value is self._was
        return self._tensor if is_unchanged else as_tensor(self._value, None, self._strides)


class _Call:
    """One call of a `Function`. It is its entry's attributes."""

    def __init__(self, function: type[Function], ctx: FunctionCtx, args: Sequence[Any]) -> None:
        self._function, self._ctx = function, ctx
        self._inputs = _forms(args)
        self._argument_ids = set(map(id, args))

    def link(self, parents: list[Edge], outputs: Sequence[Any]) -> list[Any]:
        """The results, each with its place in history."""
        ctx, name = self._ctx, self._function.__name__
        types: list[Any] = [each and each.type for each in self._inputs]
        entry = Entry(_primitive(name), self, types, parents, results=len(outputs))
        self._entry, self._outputs = weakref.ref(entry), _forms(outputs)
        dirty, constant = set(map(id, ctx._dirty)), set(map(id, ctx._constant))
        if not dirty <= set(map(id, outputs)) & self._argument_ids:
            raise RuntimeError(f"{name}: a tensor marked as dirty must be an argument and a result")
        results, positions = list(outputs), {}
        for position, output in enumerate(outputs):
            if not isinstance(output, core.Tensor) or not output.dtype.is_inexact:
                continue
            edge = Entry(ITEM, position, (), (entry,))
            if output._sparse is not None and id(output) not in constant:
                raise NotImplementedError(f"{name}: a sparse result cannot be differentiated yet")
            if id(output) in constant:
                results[position] = output.detach() if output.requires_grad else output
            elif id(output) in dirty:
                dispatch.assign(name, output, as_tensor(Tracked(dispatch.read(output), edge), None))
                positions[id(output)] = position
            elif id(output) in self._argument_ids or output.requires_grad:
                results[position] = _sealed(output, edge)
            elif output._view is not None:
                results[position], positions[id(output)] = _sealed(output, edge), position
            else:
                output._edge, positions[id(output)] = edge, position
        kept = (ctx._for_backward, ctx._for_forward)
        saved = [
            [x if x is None else _Saved(x, positions.get(id(x))) for x in each] for each in kept
        ]
        entry.saved = saved if any(kept) else ()
        ctx._for_backward = ctx._for_forward = ctx._dirty = ctx._constant = ()
        return results

    def gradient(self, call: Any, gradients: Sequence[Any]) -> Gradients:
        given = [
            None if g is None or form is None else as_tensor(g, form.device)
            for g, form in zip(gradients, self._outputs, strict=True)
        ]
        if getattr(call, "is_transposed", False):
            found = _Transposed.apply(self, self._restored(call, 1), *given)
        else:
            found = self._user("backward", self._restored(call, 0), given, self._outputs)
        name = f"{self._function.__name__}.backward"
        if len(found) < len(self._inputs) or any(x is not None for x in found[len(self._inputs) :]):
            raise RuntimeError(f"{name} gave {len(found)} gradients, not {len(self._inputs)}")
        pairs = zip(found, self._inputs, call.needs, strict=False)
        return [
            _fitted(name, g, form) if g is not None and (needed or not form) else None
            for g, form, needed in pairs
        ]

    def _restored(self, call: Any, which: int) -> tuple[Tensor | None, ...]:
        entry = self._entry()
        assert entry is not None
        return tuple(x and x.restored(entry) for x in call.saved[which]) if call.saved else ()

    def _user(
        self, method: str, saved: Any, given: Sequence[Any], forms: Sequence[_Form | None]
    ) -> tuple[Any, ...]:
        ctx = self._ctx
        if ctx._materializes:
            pairs = zip(given, forms, strict=True)
            given = [form.zeros() if x is None and form else x for x, form in pairs]
        outer, ctx._restored = ctx._restored, saved
        try:
            return _tupled(getattr(self._function, method)(ctx, *given))
        finally:
            ctx._restored = outer


def _sealed(output: Tensor, edge: Entry) -> Tensor:
    """The same storage with another history, which views of the result start from."""
    result = output.detach()
    result._view = result._view or dispatch.View(dispatch.Path(), 0)
    result._view.is_sealed, result._edge = True, edge
    return result


def _fitted(name: str, g: object, form: _Form | None) -> Any:
    if form is None or not isinstance(g, core.Tensor):
        raise RuntimeError(f"{name} gave a {type(g).__name__} where only None or a gradient fits")
    shape, dtype = form.type
    if broadcast(name, g._shape, shape) != g._shape or (g._shape and str(g.device) != form.device):
        raise RuntimeError(
            f"{name} gave a gradient of shape {g._shape} on {g.device} "
            f"for an argument of shape {shape} on {form.device}"
        )
    return as_value(g.to(form.device, dtype), with_history=is_grad_enabled())


@functools.cache
def _primitive(name: str) -> Primitive:
    def gradient(call: Any, *gradients: Any) -> Gradients:
        own: _Call = call.attrs
        return own.gradient(call, gradients)

    return CustomPrimitive(name, like(0), gradient=gradient, conjugates=True)


class _Transposed(Function):
    """Stands for a `backward` whose values are never used. Its own derivative is the `jvp`."""

    @staticmethod
    def forward(ctx: Any, call: _Call, saved: Any, *gradients: Any) -> Any:
        ctx.call, ctx.saved = call, saved
        ctx.set_materialize_grads(False)
        return tuple(each and each.zeros() for each in call._inputs)

    @staticmethod
    def backward(ctx: Any, *tangents: Any) -> Any:
        return None, None, *ctx.call._user("jvp", ctx.saved, tangents, ctx.call._inputs)


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a `backward` that has no derivative itself, so that asking for one raises."""

    class Once(Function):
        @staticmethod
        def forward(_: Any, ctx: Any, count: int, *tensors: Any) -> Any:
            return backward(ctx, *tensors[:count])

        @staticmethod
        def backward(ctx: Any, *gradients: Any) -> Any:
            raise RuntimeError("a function marked once_differentiable was differentiated twice")

    @functools.wraps(backward)
    def wrapper(ctx: Any, *gradients: Any) -> Any:
        return Once.apply(ctx, len(gradients), *gradients, *ctx.saved_tensors)

    return wrapper
