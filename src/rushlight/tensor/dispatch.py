"""Between tensors and nodes: read a tensor, apply a primitive with history, store a result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from rushlight import dtypes
from rushlight.autograd.tape import Edge, Entry, entry_for, leading_to
from rushlight.backends import registry
from rushlight.backends.memory import Block
from rushlight.backends.timing import listeners
from rushlight.engine.flush import HARD_BYTES, HARD_NODES, after_op
from rushlight.engine.node import Node, constant, local, placed
from rushlight.engine.storage import Storage, scalars, written
from rushlight.engine.trace import traces
from rushlight.errors import user_op
from rushlight.graph import elementwise, views
from rushlight.graph.placement import HOST, PLACE, Move, mixed_devices
from rushlight.graph.primitive import Array, Call, Gradients, Primitive, Shape, TensorType, like
from rushlight.graph.program import ITEM
from rushlight.graph.value import Value
from rushlight.settings import settings
from rushlight.tensor import core, cursor, geometry, strides
from rushlight.tensor.strides import Strides

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor

#: A tensor, or a node that has no history.
Operand: TypeAlias = "Tensor | Value"


class Path(NamedTuple):
    """A chain of views, with the positions at which its slices start."""

    steps: tuple[views.Step, ...] = ()
    offsets: tuple[int, ...] = ()


_new = object.__new__
_WHOLE = Path()
_NO_CHANGE = (views.Step(views.ROW_MAJOR, None),)


class View:
    """What a tensor knows when it is not simply the whole of its storage."""

    __slots__ = (
        "base",
        "is_restrided",
        "is_sealed",
        "made_without_grad",
        "offset",
        "path",
        "route",
        "seen",
    )

    def __init__(self, path: Path, offset: int) -> None:
        #: From the storage's value to this tensor, and the same as PyTorch's storage offset.
        self.path, self.offset = path, offset
        #: Unless it is detached, the tensor whose history it shares, and the way from there.
        self.base: Tensor | None = None
        self.route = _WHOLE
        #: The base's history when this view's own was derived from it.
        self.seen: Entry | None = None
        self.made_without_grad = False
        #: Its tensor's geometry was changed in place, so that older routes from it are wrong.
        self.is_restrided = False
        #: A `Function` returned it, so a write could not reach the history of what it shows.
        self.is_sealed = False


def wrap(node: Any, layout: Strides = None) -> Tensor:
    """A new tensor with no history."""
    tensor = _new(core.Tensor)
    if traces:
        tensor._storage = Storage(node, layout)
    else:  # the same, and every op saves the call
        storage = tensor._storage = _new(Storage)
        storage.value, storage.strides = node, layout
        storage.shared, storage.born_in = None, 0
    tensor._shape = node.shape
    tensor._strides = layout
    tensor.dtype = node.dtype
    return tensor


def finished(node: Value, layout: Strides = None) -> Tensor:
    """`wrap`, as the last act of an op."""
    tensor = wrap(node, layout)
    after_op(local.recording)
    return tensor


def notice(tensor: Tensor) -> None:
    """Let a trace, if there is one, know that the step depends on this tensor."""
    if traces and (trace := local.recording.trace):
        trace.uses(tensor)
    if tensor._sparse is not None:
        raise NotImplementedError(
            f"{user_op()}: does not take a sparse tensor yet; call to_dense() first"
        )


def read(tensor: Tensor) -> Node:
    node, view = tensor._storage.value, tensor._view
    if node is None or traces:
        notice(tensor)
        return tensor._storage.read(*path_of(tensor))
    return node if view is None else views.follow(node, view.path.steps, scalars(view.path.offsets))


def peek(tensor: Tensor) -> Array:
    """The tensor's values, computed if need be. The caller must not change or keep the array."""
    node = tensor._storage.value
    if node is not None and node.owner is None and node.data.__class__ is Block and not traces:
        array: Array = node.data.array
        return array if tensor._view is None else views.follow_array(array, *tensor._view.path)
    notice(tensor)
    if traces and is_tracing():
        local.recording.settle()  # which refuses: even a value at hand may differ in a replay
    return tensor._storage.peek(*path_of(tensor))


def path_of(tensor: Tensor) -> Path:
    return _WHOLE if tensor._view is None else tensor._view.path


def strides_like(tensor: Tensor, *, dense: bool = False) -> Strides:
    """The strides of a copy. With `dense`, row-major unless the tensor's own leave no gaps."""
    if tensor._strides is None:
        return None
    kept = strides.preserved(tensor._shape, tensor._strides)
    return None if dense and kept != tensor._strides else kept


def edge(tensor: Tensor) -> Edge:
    """Where the tensor's gradient goes, or None if it needs none."""
    view = tensor._view
    if view is not None and view.base is not None and view.base._edge is not view.seen:
        # The base has been written since, so the view's history starts from the new value.
        base = view.base
        view.seen = base._edge
        if base._storage is tensor._storage and base._edge is not None:
            tensor._edge = view_history(base._edge, base, cursor.route(base, tensor))
            if tensor.retains_grad:
                tensor.retain_grad()
    elif tensor._sparse is not None and edge(tensor._sparse.values) is not None:
        notice(tensor)  # which refuses it: its history is that of its values
    return tensor._edge or (tensor if tensor._requires_grad else None)


def view_history(parent: Entry | Tensor, source: Tensor, path: Path) -> Entry:
    """The entries for a chain of views. There is at least one, so that a view is never a leaf."""
    steps, offsets = path.steps or _NO_CHANGE, scalars(path.offsets)
    operands = geometry.operand_types(source._shape, source.dtype, steps)
    for position, (op, attrs, count) in enumerate(steps):
        parent = Entry(op, attrs, operands[position], (parent,), offsets[:count])
        del offsets[:count]
    assert isinstance(parent, Entry)
    return parent


def apply(
    op: Primitive, operands: Sequence[Operand], attrs: Any = None, layout: Strides = None
) -> Tensor:
    """Record a primitive, and its place in history if any operand has one."""
    node, entry = _record(op, operands, attrs)
    result, recording = wrap(node, layout), local.recording
    if entry is not None:
        result._edge = entry
    if (
        recording.borrowed
        or settings.eager
        or len(recording.nodes) > HARD_NODES
        or recording.nbytes > HARD_BYTES
    ):
        after_op(recording)
    return result


def apply_several(
    op: Primitive,
    operands: Sequence[Operand],
    attrs: Any = None,
    layout: Strides = None,
    *,
    differentiable: int = 1,
    wanted: int | None = None,
) -> list[Tensor]:
    """The same for a primitive with several results, of which the first few get a history.

    With `wanted`, only so many become tensors.
    """
    nodes, entry = _record(op, operands, attrs)
    tensors = [wrap(nodes[0], layout), *map(wrap, nodes[1:wanted])]
    if entry is not None:
        entry.exposed = differentiable
        for position, tensor in enumerate(tensors[:differentiable]):
            tensor._edge = Entry(ITEM, position, (), (entry,))
    del nodes  # or a flush would store them all
    after_op(local.recording)
    return tensors


def _record(op: Primitive, operands: Sequence[Any], attrs: Any) -> tuple[Any, Entry | None]:
    nodes: list[Node] = []
    parents: list[Edge] = []
    tracked = False
    for each in operands:
        if each.__class__ is Node:
            node, parent = each, None
        elif each._view is None and not traces and (node := each._storage.value) is not None:
            parent = each._edge or (each if each._requires_grad else None)
        else:
            node, parent = read(each), edge(each)
        nodes.append(node)
        parents.append(parent)
        if parent is not None:
            tracked = True
    result = node.apply(op, tuple(nodes), attrs)
    if tracked and ((recording := local.recording).grad_enabled or recording.duals):
        first = result[0] if result.__class__ is tuple else result
        if op.gradient and first.dtype.is_inexact:
            if recording.grad_enabled:
                return result, entry_for(op, attrs, nodes, parents, result)
            refuse_duals(op.name, parents)
    return result, None


def has_tangent(edges: Sequence[Edge]) -> bool:
    """Whether any of these places in history comes from a dual tensor."""
    duals = [each for level in local.recording.duals for each in level]
    return bool(duals) and not leading_to(duals, edges).isdisjoint(map(id, edges))


def refuse_duals(name: str, parents: Sequence[Edge]) -> None:
    """Tangents follow history, so an op that records none must not be given a dual tensor."""
    if has_tangent(parents):
        raise NotImplementedError(
            f"{name}: forward mode does not reach inside no_grad; to stop a tangent, use detach()"
        )


def moved(tensor: Tensor, device: str | None) -> Tensor:
    """A tensor on a device: itself if it is there, or if any device will do."""
    source = tensor._storage.device
    if device is None or source == device:
        return tensor
    if source == HOST and _can_go_at_once(tensor, device):
        return wrap(constant(peek(tensor), device), strides_like(tensor))
    return apply(PLACE, (tensor,), Move(source, device), strides_like(tensor))


def _can_go_at_once(tensor: Tensor, device: str) -> bool:
    """A batch that is at hand needs neither a snapshot nor a flush to get to its device."""
    value = tensor._storage.value
    fits = tensor.dtype.computed_as is not dtypes.float64 or registry.has_float64(device)
    is_at_hand = value is None or value.owner is None
    is_watched = is_tracing() or bool(listeners)  # a replay or a profile must see the transfer
    return fits and is_at_hand and edge(tensor) is None and not is_watched


def require_same_device(name: str, tensor: Tensor, other: Tensor) -> None:
    first, second = tensor._storage.device, other._storage.device
    if first != second and first is not None and second is not None:
        raise mixed_devices(name, first, second)


def widest_float(tensor: Tensor) -> dtypes.dtype:
    """The most precise type on a tensor's device: a complex one if the tensor is."""
    real = dtypes.float64 if registry.has_float64(tensor._storage.device) else dtypes.float32
    return real.to_complex() if tensor.dtype.is_complex else real


def pointwise(op: Primitive, *operands: Operand, attrs: Any = None) -> Tensor:
    """Apply an elementwise primitive. The result's strides follow the operands'."""
    result = apply(op, operands, attrs)
    for each in operands:
        if isinstance(each, core.Tensor) and each._strides is not None:
            return in_order_of(result, *operands)
    return result


def in_order_of(result: Tensor, *operands: Operand) -> Tensor:
    geometries = [
        (each._shape, each._strides) if isinstance(each, core.Tensor) else (each.shape, None)
        for each in operands
    ]
    return restrided(result, strides.elementwise(result._shape, tuple(geometries)))


def restrided(fresh: Tensor, layout: Strides) -> Tensor:
    """Give other strides to a result that nothing else has seen yet."""
    fresh._strides = fresh._storage.strides = layout
    return fresh


def store(tensor: Tensor, new: Any) -> None:
    """Replace a tensor's values, in its storage, leaving all history as it is."""
    storage = tensor._storage
    if tensor._view is None and (old := storage.value) is not None and not traces:
        storage.value = new if new.kind is old.kind else placed(new, old.kind.device)
    else:
        notice(tensor)
        storage.write(placed(new, storage.device), *path_of(tensor))


def assign(name: str, tensor: Tensor, result: Tensor) -> Tensor:
    """Finish an in-place op: `tensor` takes the values and the history of `result`."""
    if result._shape != tensor._shape:
        raise RuntimeError(
            f"{name}: the result has shape {result._shape}, which does not fit in {tensor._shape}"
        )
    require_same_device(name, tensor, result)
    if result.dtype is not tensor.dtype:
        if result.dtype.rank > tensor.dtype.rank:
            raise RuntimeError(
                f"{name}: a {result.dtype} result cannot be stored as {tensor.dtype}"
            )
        result = result.to(tensor.dtype)
    if tensor._strides is not None and strides.may_overlap(tensor._shape, tensor._strides):
        raise RuntimeError(
            f"{name}: several elements of this tensor share one memory location; clone() it first"
        )
    source = edge(result) if local.recording.grad_enabled else None
    tracked = local.recording.grad_enabled and (source is not None or edge(tensor) is not None)
    base = base_to_rebase(name, tensor) if tracked else None
    store(tensor, read(result))
    if base is not None and tensor._view is not None:
        base._edge = _overwrite(base, cursor.route(base, tensor), tensor._shape, source)
    elif tracked and isinstance(source, Entry) and source.op not in (elementwise.copy, PLACE):
        tensor._edge = source
    elif tracked:
        # What was overwritten gets a gradient of zeros rather than none, as in PyTorch.
        tensor._edge = _overwrite(tensor, Path(), tensor._shape, source)
    if tracked and tensor.retains_grad:
        tensor.retain_grad()
    after_op(local.recording)
    return tensor


def base_to_rebase(name: str, tensor: Tensor) -> Tensor | None:
    view = tensor._view
    base = view.base if view and view.base is not None else None
    if base is not None and base._storage is not tensor._storage:
        base = None  # it has been given other data since
    if any(each is not None and each._requires_grad and not each._edge for each in (tensor, base)):
        raise RuntimeError(
            f"{name}: a leaf that requires grad, or a view of one, cannot be changed in place "
            "while history is recorded; do it under no_grad()"
        )
    if view is not None and view.made_without_grad:
        raise RuntimeError(
            f"{name}: this view was made under no_grad, so a write through it cannot be recorded"
        )
    if any(x is not None and x._view is not None and x._view.is_sealed for x in (tensor, base)):
        raise RuntimeError(
            f"{name}: a view or an argument that a Function returned cannot be changed in place "
            "while history is recorded; clone() it first"
        )
    if base is not None and cursor.leaves(base, tensor):
        raise NotImplementedError(
            f"{name}: a write through a view that reaches outside its base cannot be recorded"
        )
    return base


def _overwrite(base: Tensor, route: Path, region: Shape, source: Edge) -> Entry:
    types = TensorType(base._shape, base.dtype), TensorType(region, base.dtype)
    return Entry(_OVERWRITE, (route, base._strides), types, (edge(base), source))


def _overwrite_gradient(call: Call, g: Value) -> Gradients:
    (steps, positions), layout = call.attrs
    offsets = scalars(positions)
    whole = steps[0].attrs if steps and steps[0].op is views.UNDERLYING else None
    if whole is not None:  # the route starts from the storage around the base
        start, steps, offsets, layout = offsets[0], steps[1:], offsets[1:], None
        g = whole.spread(g, start)
    region = views.follow(g, steps, offsets)
    rest = written(g, layout, steps, offsets, region.zeros(region.shape)) if call.needs[0] else None
    return [rest if whole is None or rest is None else whole.shares(rest, start), region]


#: Only ever on the tape: a base, some region of which took new values.
_OVERWRITE = Primitive("copy_slices", like(0), gradient=_overwrite_gradient)


def is_tracing() -> bool:
    return local.recording.trace is not None
