"""A graph as plain data: what a back end is asked to run."""

from __future__ import annotations

import copy
import functools
from itertools import count
from typing import Any, NamedTuple

from rushlight import dtypes
from rushlight.graph.placement import HOST, PLACE, common_device
from rushlight.graph.primitive import Primitive, Shape, Sizes, TensorType
from rushlight.graph.shapes import dense_strides
from rushlight.graph.sources import INPUT, IOTA

_MOST_SIGNATURES = 1 << 16

#: Picks one of several results. Attributes: its position and its type.
ITEM = Primitive("item", lambda attrs, _: TensorType(tuple(attrs[1]), attrs[2]))


class Kind:
    """A type on a device. It stands for both in keys, and is hashed faster than they are."""

    __slots__ = ("device", "type")

    def __init__(self, of: TensorType, device: str | None) -> None:
        self.type, self.device = of, device


class Scope(NamedTuple):
    """Whom a profile charges for a step."""

    #: The name of a module, from the outermost inward.
    path: tuple[str, ...] = ()
    is_backward: bool = False


class Signature:
    """A primitive with its attributes and its operands' types, and what follows from those.

    Signatures are shared, so that the type rule runs once and a graph's key is a tuple of
    identities. The table that shares them is bounded: two equal ones may be distinct objects,
    which costs a cache miss and nothing more.
    """

    __slots__ = (
        "attrs",
        "device",
        "dtype",
        "is_mixed",
        "items",
        "kind",
        "nbytes",
        "op",
        "scope",
        "shape",
        "type",
        "types",
        "work",
    )

    def __init__(
        self,
        op: Primitive,
        attrs: Any,
        types: tuple[TensorType, ...],
        device: str | None = None,
        is_mixed: bool = False,
    ) -> None:
        self.op, self.attrs, self.types, self.device = op, attrs, types, device
        #: Whether it runs on a GPU, and takes a number from the CPU.
        self.is_mixed = is_mixed
        #: Only under a profile. It makes for another plan, and for no other schedule.
        self.scope: Scope | None = None
        result = op.infer(attrs, *types)
        results = result if isinstance(result, list) else [result]
        self.shape, self.dtype = self.type = results[0]
        self.kind = _kinds.setdefault((self.type, device), Kind(self.type, device))
        #: For a primitive with several results, the signatures that pick them.
        self.items = [
            Signature(ITEM, (position, Sizes(each.shape), each.dtype), (each,), device, is_mixed)
            for position, each in enumerate(result if isinstance(result, list) else ())
        ]
        computes = not op.is_view and op is not ITEM
        largest = max(each.numel for each in (*types, *results))
        self.work = (1 + (op.work(attrs, *types) if op.work else largest)) if computes else 0
        #: The memory that its results would add if they were all kept.
        self.nbytes = min(self.work, sum(each.numel for each in results)) * self.dtype.itemsize

    @property
    def needs_float64(self) -> bool:
        return any(each.dtype.computed_as is dtypes.float64 for each in (self.type, *self.types))

    @property
    def is_free(self) -> bool:
        """Whether the result can be had as an array without memory of its own."""
        return self.op.is_view and self.op is not IOTA

    @property
    def footprint(self) -> int:
        """The bytes that it takes to store the result."""
        return 0 if self.is_free else self.type.numel * self.dtype.itemsize


#: Keyed by primitive, attributes and the `kind` of each operand.
signatures: dict[tuple[Any, ...], Signature] = {}
_kinds: dict[tuple[TensorType, str | None], Kind] = {}


def signature_of(op: Primitive, attrs: Any, *operands: Kind) -> Signature:
    """Check a call, and find where it runs."""
    types, devices = tuple([x.type for x in operands]), [x.device for x in operands]
    if op is PLACE:
        return Signature(op, attrs, types, attrs.target)
    device = common_device(op, types, devices)
    return Signature(op, attrs, types, device, device != HOST and HOST in devices)


def intern(key: tuple[Any, ...], signature: Signature) -> Signature:
    if len(signatures) >= _MOST_SIGNATURES:
        signatures.clear()
        _kinds.clear()
    signatures[key] = signature
    return signature


def scoped(signature: Signature, scope: Scope) -> Signature:
    if (found := signatures.get((signature, scope))) is None:
        found = copy.copy(signature)
        found.scope = scope
        intern((signature, scope), found)
    return found


def layout(dtype: dtypes.dtype, shape: Shape, strides: Shape, device: str = HOST) -> Signature:
    """The signature of an array that exists."""
    plain = Sizes([0 if size == 1 else stride for size, stride in zip(shape, strides, strict=True)])
    key = INPUT, (dtype, Sizes(shape), plain), device
    return signatures.get(key) or intern(key, Signature(INPUT, key[1], (), device))


@functools.lru_cache(maxsize=1024)
def row_major(of: TensorType, device: str = HOST) -> Signature:
    return layout(of.dtype, of.shape, dense_strides(of.shape), device)


class Program(NamedTuple):
    """Values are numbered: first the inputs, then one for each step."""

    inputs: tuple[Signature, ...]
    steps: tuple[tuple[Signature, tuple[int, ...]], ...]
    outputs: tuple[int, ...]
    #: Inputs whose memory may be overwritten, each with the position in `outputs` of the only
    #: result that may end up there, or None if any may.
    donated: tuple[tuple[int, int | None], ...] = ()

    def __str__(self) -> str:
        lines = [
            f"v{number}: {step.dtype.name}{list(step.shape)} = {step.op}"
            + "".join(f" v{operand}" for operand in operands)
            + ("" if step.attrs is None else f" {step.attrs}")
            for number, (step, operands) in enumerate(
                (*((each, ()) for each in self.inputs), *self.steps)
            )
        ]
        return "\n".join([*lines, "return " + " ".join(f"v{each}" for each in self.outputs)])


def needed(program: Program) -> set[int]:
    """The inputs, and the steps that an output or an effect needs."""
    first = len(program.inputs)
    live = {*range(first), *program.outputs}
    for n, (step, operands) in reversed(list(enumerate(program.steps, first))):
        if n in live or step.op.has_effect:
            live.update((n, *operands))
    return live


def pruned(program: Program) -> Program:
    """Without the steps that nothing needs."""
    first, live = len(program.inputs), needed(program)
    renumbered = dict(zip(sorted(live), count())).__getitem__
    steps = [
        (step, tuple(map(renumbered, operands)))
        for n, (step, operands) in enumerate(program.steps, first)
        if n in live
    ]
    return program._replace(steps=tuple(steps), outputs=tuple(map(renumbered, program.outputs)))
