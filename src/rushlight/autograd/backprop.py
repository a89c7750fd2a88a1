"""`backward` and `grad`: where a backward pass starts, and what becomes of its gradients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rushlight.autograd import hooks
from rushlight.autograd.tape import Edge
from rushlight.autograd.tracked import Tracked, as_tensor, as_value
from rushlight.autograd.traversal import Pass, plus
from rushlight.engine import execute
from rushlight.engine.flush import after_op, at_boundary
from rushlight.engine.node import Node, local
from rushlight.graph.value import Value
from rushlight.tensor import arguments, core, dispatch, factories, row_sparse
from rushlight.tensor.row_sparse import Rows
from rushlight.tensor.sparse import gradients as sparse_gradients

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor


def backward(
    tensors: Tensor | Sequence[Tensor],
    grad_tensors: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    grad_variables: None = None,
    inputs: Tensor | Sequence[Tensor] | None = None,
) -> None:
    """Add the gradient of `tensors` to the `grad` of each leaf that they were computed from.

    With `inputs`, only those get one, and they need not be leaves.
    """
    arguments.not_built("backward", grad_variables=grad_variables)
    wanted = None if inputs is None else _inputs("backward", inputs)
    for each in wanted or ():
        each.retain_grad()
    # The gradients are not held here, so a hook's optimizer can use them without storing them.
    hooked = _deliver(_run("backward", tensors, grad_tensors, wanted, retain_graph, create_graph))
    if hooked:
        hooks.after_accumulating(hooked, with_history=create_graph)
    after_op(local.recording)
    at_boundary(local.recording)


def _deliver(arrived: dict[int, tuple[Any, Any]]) -> list[Tensor]:
    """Add to the `grad` of each leaf, and return those that have hooks."""
    leaves = [pair for pair in arrived.values() if isinstance(pair[0], core.Tensor)]
    with execute.lock:  # other threads may be adding to the same gradients
        for leaf, g in leaves:
            if leaf._requires_grad:
                accumulate(leaf, g)
    return [leaf for leaf, _ in leaves if leaf._hooks is not None]


def grad(
    outputs: Tensor | Sequence[Tensor],
    inputs: Tensor | Sequence[Tensor],
    grad_outputs: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """The gradient of `outputs` by each of `inputs`. No `grad` attribute changes.

    With `create_graph` the results have a history, so they can be differentiated in turn.
    """
    arguments.not_built("grad", is_grads_batched=is_grads_batched)
    if materialize_grads and allow_unused is False:
        raise ValueError("grad: materialize_grads needs allow_unused to be True or unset")
    wanted = _inputs("grad", inputs)
    outputs = _listed(outputs)
    grad_outputs = None if grad_outputs is None else _listed(grad_outputs)
    if local.recording.duals and dispatch.has_tangent(
        [dispatch.edge(each) for each in (*outputs, *(grad_outputs or ())) if each is not None]
    ):
        retain_graph = create_graph = True  # the gradients have tangents, which follow history
    arrived = _run("grad", outputs, grad_outputs, wanted, retain_graph, create_graph)
    results: list[Tensor | None] = []
    for position, each in enumerate(wanted):
        _, g = arrived.get(id(dispatch.edge(each._holder)), (None, None))
        if g is not None:
            results.append(gradient_of(each, g))
        elif materialize_grads:
            results.append(factories.zeros_like(each, requires_grad=create_graph))
        elif allow_unused:
            results.append(None)
        else:
            raise RuntimeError(
                f"grad: the outputs were not computed from input {position}; "
                "pass allow_unused=True if that is as it should be"
            )
    after_op(local.recording)
    return tuple(results)


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, core.Tensor) else list(given)


def _inputs(name: str, given: Any) -> list[Tensor]:
    wanted = _listed(given)
    if not wanted or not all(each.requires_grad for each in wanted):
        raise RuntimeError(f"{name}: inputs must be one or more tensors that require grad")
    return wanted


def _run(
    name: str,
    outputs: Any,
    gradients: Any,
    wanted: list[Tensor] | None,
    retain_graph: bool | None,
    create_graph: bool,
) -> dict[int, tuple[Any, Any]]:
    roots = _listed(outputs)
    seeds = [None] * len(roots) if gradients is None else _listed(gradients)
    if len(seeds) != len(roots):
        raise RuntimeError(f"{name}: got {len(roots)} tensors and {len(seeds)} gradients")
    starts = [_start(name, *pair, create_graph) for pair in zip(roots, seeds, strict=True)]
    targets = None if wanted is None else [dispatch.edge(each._holder) for each in wanted]
    retain = create_graph if retain_graph is None else retain_graph
    return Pass(targets, "history" if create_graph else "values", retain=retain).run(starts)


def _start(name: str, root: Tensor, seed: Tensor | None, with_history: bool) -> tuple[Edge, Value]:
    edge = dispatch.edge(root)
    if edge is None:
        raise RuntimeError(
            f"{name}: this tensor does not require grad and has no grad_fn; "
            "was it computed under no_grad, detached, or returned by a captured step?"
        )
    if seed is None:
        if root.numel() != 1 or root.dtype.is_complex:
            raise RuntimeError(
                f"{name}: a {root.dtype} tensor of shape {root._shape} needs a gradient argument; "
                "one is implied only for a single real number"
            )
        return edge, Node().literal(1, root.dtype).expand(root._shape)
    if seed._shape != root._shape or seed.dtype.is_complex != root.dtype.is_complex:
        raise RuntimeError(
            f"{name}: the gradient is {seed.dtype} of shape {seed._shape}, "
            f"for {root.dtype} of shape {root._shape}"
        )
    dispatch.require_same_device(name, root, seed)
    return edge, as_value(seed, with_history=with_history).cast(root.dtype)


def gradient_of(tensor: Tensor, g: Value | Rows) -> Tensor:
    """A gradient as a tensor like the one that it belongs to."""
    if isinstance(g, Rows):
        return row_sparse.sparse_tensor(g)
    if tensor._sparse is not None:
        return sparse_gradients.of_tensor(tensor, gradient_of(tensor._sparse.values, g))
    layout = dispatch.strides_like(tensor, dense=True)
    return as_tensor(g.cast(tensor.dtype), tensor._storage.device, layout)


def accumulate(tensor: Tensor, g: Any) -> None:
    if g.shape != tensor._shape:
        raise RuntimeError(
            f"backward: a leaf of shape {tensor._shape} had shape {g.shape} when it was used"
        )
    old = tensor.grad
    if old is None:
        tensor._grad = gradient_of(tensor, g)
    elif old.is_sparse:
        tensor._grad = gradient_of(tensor, plus(row_sparse.rows_of(old), g))
    elif isinstance(g, Tracked) or old._edge is not None or not tensor.is_leaf:
        earlier = as_value(old, with_history=isinstance(g, Tracked))
        tensor._grad = gradient_of(tensor, plus(earlier, g))
    else:
        with old._storage.updating():
            dispatch.store(old, row_sparse.densified(plus(dispatch.read(old), g)).cast(old.dtype))
