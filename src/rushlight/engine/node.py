"""Recording: each thread appends nodes to a list of its own until something flushes it."""

from __future__ import annotations

import functools
import threading
from collections.abc import Sequence
from sys import getrefcount
from types import ModuleType
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from rushlight import dtypes
from rushlight.backends import memory, registry
from rushlight.backends.interface import DeviceBlock
from rushlight.backends.memory import Block
from rushlight.backends.references import IN_ONE_ATTRIBUTE
from rushlight.backends.timing import listeners
from rushlight.compiler import legalize
from rushlight.engine import accounts, execute
from rushlight.graph.complex import COMPLEX
from rushlight.graph.placement import HOST, PLACE, Move
from rushlight.graph.primitive import Array, Primitive, TensorType
from rushlight.graph.program import (
    Kind,
    Scope,
    Signature,
    intern,
    row_major,
    scoped,
    signature_of,
    signatures,
)
from rushlight.graph.sources import INPUT, SCALAR
from rushlight.graph.value import Value
from rushlight.settings import settings

if TYPE_CHECKING:
    from rushlight.engine.trace import Trace


class Node(Value):
    """An immutable value. It is pending while it has an `owner`, and has `data` afterwards.

    Whether anything outside the pending graph can reach a node is read from its reference count,
    so never keep a node's `operands` tuple itself: that would hide the reference.
    """

    __slots__ = ("data", "kind", "operands", "owner", "signature")

    signature: Signature
    #: Its type and device, which computing it does not change.
    kind: Kind
    operands: tuple[Node, ...]
    owner: Recording | Failure | None
    #: A `Block`, a `DeviceBlock`, or the Python number of a scalar.
    data: Any

    def apply(self, op: Primitive, operands: tuple[Any, ...], attrs: Any) -> Any:
        recording = local.recording
        key: list[Any] = [op, attrs]
        for each in operands:
            if (owner := each.owner) is not recording and owner is not None:
                owner.settle()
            key.append(each.kind)
        signature = signatures.get(tuple(key))
        if signature is None:
            signature = intern(tuple(key), _supported(signature_of(*key)))
        if listeners:
            signature = scoped(signature, recording.scope)
        if settings.panic:
            from rushlight.engine.panic import examine  # which is built on this module

            examine(signature, operands)
        node = Node()  # as `_node` does: a call would add a tenth to the cost of every op
        node.signature, node.kind = signature, signature.kind
        node.shape, node.dtype = signature.shape, signature.dtype
        node.operands, node.owner = operands, recording
        recording.nbytes += signature.nbytes
        if signature.items:
            return _items(node, recording)
        recording.nodes.append(node)
        return node


def _items(whole: Node, recording: Recording) -> tuple[Node, ...]:
    items = [_node(each, (whole,), recording) for each in whole.signature.items]
    recording.nodes += [whole, *items]
    return tuple(items)


def _supported(signature: Signature) -> Signature:
    legalize.check(signature)
    if signature.needs_float64 and not registry.has_float64(signature.device):
        raise TypeError(
            f"{signature.op}: {signature.device} has no float64; use float32 there, or the CPU"
        )
    return signature


def _node(signature: Signature, operands: tuple[Node, ...], owner: Recording | None) -> Node:
    node = Node()
    node.signature = signature
    node.shape = signature.shape
    node.dtype = signature.dtype
    node.kind = signature.kind
    node.operands = operands
    node.owner = owner
    return node


class Recording:
    """One thread's pending work, and the modes that it records under."""

    __slots__ = (
        "accounts",
        "borrowed",
        "duals",
        "flushes",
        "grad_enabled",
        "module_depth",
        "nbytes",
        "nodes",
        "scope",
        "trace",
        "turns",
    )

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.nbytes = self.flushes = 0
        #: Nodes that stand on shared memory, and so must be read before the current op returns.
        self.borrowed: list[Node] = []
        self.grad_enabled = True
        #: For each level of forward mode that is open, the places in history that have tangents.
        self.duals: list[list[Any]] = []
        #: Those of the workspaces that are open, the innermost last.
        self.accounts: tuple[accounts.Account, ...] = ()
        self.module_depth = 0
        #: Whom a profile, if one is open, charges for what is recorded.
        self.scope = Scope()
        self.trace: Trace | None = None
        #: For each loop whose body is being recorded, the number of its turn, and how many it has.
        self.turns: tuple[tuple[Node, int], ...] = ()

    def settle(self) -> None:
        _flushing().flush(self)


@functools.cache
def _flushing() -> ModuleType:
    from rushlight.engine import flush  # which is built on this module

    return flush


class Failure:
    """Owns the nodes that a failed run left unfinished, and raises its error when they are used."""

    def __init__(self, error: BaseException) -> None:
        self._type = type(error) if isinstance(error, IndexError | ValueError) else RuntimeError
        self._message = f"this tensor was never computed, because of an earlier error: {error!r}"

    def settle(self) -> None:
        raise self._type(self._message)


def commit(node: Node, block: Block | DeviceBlock) -> None:
    node.data, node.signature = block, block.layout
    node.operands, node.owner = (), None


def abandon(nodes: Sequence[Node], error: BaseException) -> None:
    failure = Failure(error)
    for node in nodes:
        node.operands, node.owner = (), failure


def is_donatable(node: Node) -> bool:
    """Whether the memory under a computed node is seen through that node alone."""
    is_alone = node.signature.op is INPUT and getrefcount(node.data) <= IN_ONE_ATTRIBUTE
    return is_alone and node.data.is_private()


class _Local(threading.local):
    def __init__(self) -> None:
        self.recording = Recording()


local = _Local()

#: NumPy allocates up to so much sooner than a freed block can be found.
_SMALL_BYTES = 1024
_POSITION = Signature(SCALAR, dtypes.int64, ())
_SCALARS = {dtypes.int64: _POSITION}


def leaf(block: Block | DeviceBlock) -> Node:
    node = _node(block.layout, (), None)
    node.data = block
    return node


def constant(array: Array, device: str = HOST) -> Node:
    """A node with a private copy of an array."""
    recording = local.recording
    recording.nbytes += array.nbytes
    if not recording.accounts:
        return leaf(_copied(array, device))
    with execute.lock:
        if recording.trace is None and any(x.refuses(array.nbytes) for x in recording.accounts):
            recording.settle()  # pending work may be all that holds earlier constants
        accounts.admit(recording.accounts, array.nbytes)
        block = _copied(array, device)
        accounts.charge(recording.accounts, [block])
    return leaf(block)


def _copied(array: Array, device: str) -> Block | DeviceBlock:
    if device == HOST:
        return Block(array.copy()) if array.nbytes <= _SMALL_BYTES else memory.copied(array)
    runtime, of = registry.runtime(device), TensorType(array.shape, dtypes.from_numpy(array.dtype))
    with execute.lock:
        block = runtime.allocate(row_major(of, device))
        runtime.upload(array, block)
    if of.dtype.rank == 1 and of.dtype.itemsize >= 4 and array.size:
        block.bounds = extremes(array)  # they may be indices, and here looking costs no wait
    return block


def extremes(integers: Array) -> tuple[int, int]:
    if integers.size <= 64:
        listed = integers.ravel().tolist()
        return int(min(listed)), int(max(listed))
    return int(np.minimum.reduce(integers, None)), int(np.maximum.reduce(integers, None))


def placed(node: Any, device: str | None) -> Any:
    """A node on a device: itself if it is there, or if any device will do."""
    source = node.kind.device
    return node if device is None or source == device else PLACE(node, attrs=Move(source, device))


def scalar(number: Any, dtype: dtypes.dtype) -> Node:
    """A number that is passed at run time, so that changing it compiles nothing."""
    if dtype.is_complex:
        parts = (scalar(each, dtype.computed_as) for each in (number.real, number.imag))
        return cast(Node, COMPLEX(*parts))
    signature = _SCALARS.get(dtype) or _SCALARS.setdefault(dtype, Signature(SCALAR, dtype, ()))
    node = _node(signature, (), None)
    node.data = float(number) if dtype.is_floating_point else as_element(number, dtype)
    return node


def position(offset: int) -> Node:
    """`scalar` for where a view starts, which needs no conversion."""
    node = _node(_POSITION, (), None)
    node.data = offset
    return node


def as_element(number: dtypes.Number, dtype: dtypes.dtype) -> dtypes.Number:
    """The Python number that stands for `number` in a type. Integers wrap around."""
    if dtype.is_floating_point:
        return float(number)
    if dtype.is_complex:
        return complex(number)  # type: ignore[return-value]
    if dtype is dtypes.bool:
        return bool(number)
    span = 1 << 8 * dtype.itemsize
    low = -span // 2 if dtype.is_signed else 0
    return (int(number) - low) % span + low
