"""What the built-in optimizers share: recording one update primitive for each parameter."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from rushlight import dtypes
from rushlight.autograd import enable_grad
from rushlight.engine.node import Node, constant
from rushlight.engine.trace import assumed, fed
from rushlight.engine.varying import current
from rushlight.graph.complex import AS_COMPLEX, AS_REAL
from rushlight.graph.primitive import Primitive, Shape
from rushlight.graph.updates import Options
from rushlight.graph.value import Value
from rushlight.optim.optimizer import Group, Optimizer
from rushlight.tensor import Tensor, arguments, dispatch, metadata
from rushlight.tensor.sparse import patterns

_ORDINARY = frozenset([float, int, bool, str, tuple, list, type(None)])
#: State that is one number for a whole parameter.
_SINGLE = frozenset(["step", "mu_product", "eta", "mu"])


class FusedOptimizer(Optimizer, _replayable=True):
    """Reads its options in two ways, so that a captured step notices when they change.

    `_switches` decide which arithmetic is recorded; `_numbers` enter it as run-time scalars.
    """

    _primitive: ClassVar[Primitive]

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters once. `closure` computes the loss again, which is returned."""
        loss = None if closure is None else enable_grad()(closure)()
        for group in self._groups():
            self._step_group(group)
        return loss

    def _step_group(self, group: Group) -> None:
        options = assumed(lambda: self._switches(_plain(group, self.defaults)))
        scalars: dict[dtypes.dtype, list[Node]] = {}
        for parameter in group["params"]:
            if (grad := parameter.grad) is None:
                continue
            if parameter.dtype not in scalars:
                scalars[parameter.dtype] = fed(
                    lambda: self._numbers(_plain(group, self.defaults)), parameter.dtype.to_real()
                )
            if parameter._storage.shared is None:
                self._update(parameter, grad, group, options, scalars[parameter.dtype])
                continue
            with parameter._storage.updating():
                self._update(parameter, grad, group, options, scalars[parameter.dtype])

    def _switches(self, group: Group) -> Options:
        raise NotImplementedError

    def _numbers(self, group: Group) -> Sequence[float]:
        """Scalars in the dtype of the parameter, or of its parts. The weight decay is the first."""
        raise NotImplementedError

    def _initial_values(self, group: Group) -> Mapping[str, float]:
        """The state that does not start at zero."""
        return {}

    def _update(
        self, parameter: Tensor, grad: Tensor, group: Group, options: Options, scalars: list[Node]
    ) -> None:
        state, updated = self.state[parameter] if options.state else {}, [parameter]
        for name in options.state:
            # A count is a number in SparseAdam's files and in old ones, and a vector in the
            # subclasses that share their state between processes.
            if not isinstance(value := state.get(name), Tensor):
                initial = self._initial_values(_plain(group, self.defaults)).get(name, 0)
                make = single_state if name in _SINGLE else state_like
                value = state[name] = make(parameter, initial if value is None else value)
            updated.append(value.view(()) if value._shape and name in _SINGLE else value)
        _apply(self._primitive, options, grad, updated, scalars)


def switches(group: Group, *state: str) -> Options:
    """The options of an update that keeps this state."""
    if not group.get("weight_decay"):
        return Options(state, group["maximize"])
    is_decoupled = group.get("decoupled_weight_decay")
    return Options(state, group["maximize"], "decoupled" if is_decoupled else "coupled")


def _plain(group: Group, names: Container[str]) -> Group:
    """The named options as Python numbers, even if they were set to tensors or stand-ins.

    A group that was taken over from another optimizer holds that one's too, which must not act.
    """
    own = {name: value for name, value in group.items() if name in names}
    if _ORDINARY.issuperset(map(type, chain(own.values(), own.get("betas", ())))):
        return own
    return {name: _number(value) for name, value in own.items()}


def _number(value: Any) -> Any:
    if value.__class__ in (tuple, list):
        return tuple(map(_number, value))
    if isinstance(value, Tensor):
        # Unlike `item`, this is allowed in a captured step: each replay reads the option again.
        return value._storage.peek(*dispatch.path_of(value)).item()
    return current(value)


def _apply(
    op: Primitive, options: Options, grad: Tensor, updated: Sequence[Tensor], rest: Sequence[Value]
) -> None:
    """Record an update, and store its results in the parameter and its state."""
    shape, dtype = updated[0]._shape, updated[0].dtype
    for each in (grad, *updated):
        if each._shape and (each._shape != shape or each.dtype is not dtype):
            raise RuntimeError(
                f"{op}: a {dtype} parameter of shape {shape} has a gradient "
                f"or state that is {each.dtype} of shape {each._shape}"
            )
    if grad._sparse is not None:
        pattern, grad = grad._sparse
        rest = [*rest, dispatch.read(patterns.positions(pattern))]
        options = options._replace(is_sparse=True)
    operands = (*map(_as_real if dtype.is_complex else dispatch.read, (grad, *updated)), *rest)
    for position, result in enumerate(operands[0].apply(op, operands, options)):
        tensor = updated[position]
        dispatch.store(tensor, AS_COMPLEX(result) if tensor.dtype.is_complex else result)


def _as_real(tensor: Tensor) -> Value:
    """The two parts of a complex number are updated as two real ones."""
    value = dispatch.read(tensor)
    return AS_REAL(value) if tensor.dtype.is_complex else value


def _filled(shape: Shape, dtype: dtypes.dtype, beside: Tensor, number: float = 0) -> Tensor:
    """State that exists at once, so that a first step records what later ones do."""
    element = complex(number, number) if dtype.is_complex else number
    array = np.broadcast_to(np.array(element, dtype.numpy), shape)
    state = dispatch.wrap(constant(array, str(beside.device)))
    state._storage.born_in = 0  # it outlives a captured step, as if it had been there before
    return state


def single_state(parameter: Tensor, number: float = 0) -> Tensor:
    """One number, such as a step count, on the parameter's device, where the update reads it."""
    is_double = metadata.get_default_dtype() is dtypes.float64
    dtype = dispatch.widest_float(parameter).to_real() if is_double else dtypes.float32
    return _filled((), dtype, parameter, number)


def state_like(parameter: Tensor, number: float = 0) -> Tensor:
    state = _filled(parameter._shape, parameter.dtype, parameter, number)
    return dispatch.restrided(state, dispatch.strides_like(parameter))


def check_options(name: str, differentiable: bool, **numbers: Any) -> None:
    arguments.not_built(name, differentiable=differentiable)
    for option, value in numbers.items():
        if isinstance(value, Tensor) and value.numel() != 1:
            raise ValueError(f"{name}: {option} must be one number, not of shape {value._shape}")
        if not value >= 0:
            raise ValueError(f"{name}: {option} must not be negative, got {value}")
