"""The mutable cell behind a tensor and all its views."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from sys import getrefcount
from typing import Any

import numpy as np

from rushlight import dtypes
from rushlight.backends import memory
from rushlight.backends.memory import Block
from rushlight.engine import execute
from rushlight.engine.flush import array_of, is_donatable, synchronize
from rushlight.engine.node import Node, constant, leaf, local, scalar
from rushlight.engine.trace import traces
from rushlight.graph import views
from rushlight.graph.primitive import Array, Shape
from rushlight.graph.program import layout
from rushlight.graph.shapes import dense_strides, inverse, memory_order
from rushlight.graph.views import Step

#: An op that reads up to so many bytes of shared memory copies them. A larger one runs at once.
LARGEST_SNAPSHOT = 4 << 20


class Storage:
    """Either an immutable value, which a write replaces, or memory that NumPy also sees.

    `strides` (None for row-major) say where PyTorch would keep each element of the value. Where
    it really lies is the back end's business, until it is shared.
    """

    __slots__ = ("_export", "born_in", "shared", "strides", "value")

    def __init__(self, value: Node | None, strides: Shape | None) -> None:
        #: None while the memory is shared.
        self.value = value
        self.strides = strides
        self.shared: Array | None = None
        #: The serial number of the trace under which it was made, or 0.
        self.born_in = local.recording.trace.serial if traces and local.recording.trace else 0

    @classmethod
    def on(cls, array: Array, strides: Shape | None) -> Storage:
        storage = cls(None, strides)
        storage.shared, storage._export = array, None
        return storage

    @property
    def shape(self) -> Shape:
        holder: Any = self.shared if self.value is None else self.value
        return tuple(holder.shape)

    def read(self, path: Sequence[Step] = (), offsets: Sequence[int] = ()) -> Node:
        """The value at the end of a path of views."""
        shared = self._still_shared()
        if shared is None:
            assert self.value is not None
            return views.follow(self.value, path, scalars(offsets))  # type: ignore[return-value]
        array, recording = views.follow_array(shared, path, offsets), local.recording
        if array.nbytes <= LARGEST_SNAPSHOT or recording.trace is not None:
            return constant(array)
        recording.borrowed.append(leaf(Block(array.view())))
        return recording.borrowed[-1]

    def peek(self, path: Sequence[Step] = (), offsets: Sequence[int] = ()) -> Array:
        """The same as an array, computed if need be. The caller must not change or keep it."""
        base = self.shared if self.value is None else array_of(self.value)
        assert base is not None
        return views.follow_array(base, path, offsets)

    def write(self, new: Node, path: tuple[Step, ...] = (), offsets: Sequence[int] = ()) -> None:
        shared = self._still_shared()
        if shared is not None:
            result = array_of(new)
            views.writable(views.follow_array(shared, path, offsets), shared)[...] = result
        elif path:
            assert self.value is not None
            self.value = written(self.value, self.strides, path, scalars(offsets), new)
        else:
            self.value = new

    def export(self, path: Sequence[Step], offsets: Sequence[int]) -> Array:
        """A NumPy array on this memory. It stays shared until the last such array has gone."""
        synchronize()
        with execute.lock:
            if self.value is not None:
                self.shared, self.value = self._take_memory(), None
                self._export = _dead
            assert self.shared is not None
            root = self.shared
            if self._export is not None:
                holder = self._export() or _Export(root)
                root, self._export = np.asarray(holder), weakref.ref(holder)
        return views.writable(views.follow_array(root, path, offsets), root).view()

    def is_sole_holder(self) -> bool:
        """Whether the value has been computed, and can be overwritten without anyone else seeing."""
        if getrefcount(self.value) > _ONE or self.value is None:
            return False
        return self.value.owner is None and is_donatable(self.value)

    def _take_memory(self) -> Array:
        assert self.value is not None
        array_of(self.value)
        shape = self.shape
        wanted = layout(self.value.dtype, shape, self.strides or dense_strides(shape))
        if self.is_sole_holder() and self.value.signature.attrs == wanted.attrs:
            array = self.value.data.array
        else:
            array = memory.allocate(wanted).array
            np.copyto(array, array_of(self.value))
        return array

    def _still_shared(self) -> Array | None:
        if self.value is None and self._export is not None and self._export() is None:
            assert self.shared is not None
            self.value, self.shared = leaf(Block(self.shared)), None
        return self.shared if self.value is None else None


class _Export:
    """The base of exported arrays, whose death tells their storage that it is alone again."""

    def __init__(self, array: Array) -> None:
        self._array = array
        self.__array_interface__ = array.__array_interface__


def _dead() -> None:
    return None


def _count_one_holder() -> int:
    storage = Storage(Node(), None)
    return getrefcount(storage.value)


_ONE = _count_one_holder()


def scalars(offsets: Sequence[int]) -> list[Node]:
    return [scalar(offset, dtypes.int64) for offset in offsets]


def written(
    base: Any, strides: Shape | None, path: tuple[Step, ...], offsets: Sequence[Node], new: Any
) -> Any:
    """`base` with `new` at the end of a path that PyTorch would allow on these strides."""
    if all(step.op in (views.RESHAPE, views.PERMUTE) for step in path):
        types = [base.type]
        for step in path[:-1]:
            types.append(step.op.infer(step.attrs, types[-1]))
        for step, before in zip(reversed(path), reversed(types), strict=False):
            undone = step.op is views.RESHAPE
            new = new.reshape(before.shape) if undone else new.permute(*inverse(step.attrs))
        return new
    if strides is None:
        return views.write(base, path, offsets, new)
    order = memory_order(base.shape, strides)
    back = Step(views.PERMUTE, inverse(order))
    return views.write(base.permute(*order), (back, *path), offsets, new).permute(*back.attrs)
