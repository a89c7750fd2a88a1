"""The mutable cell behind a tensor and all its views."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from sys import getrefcount
from typing import Any

import numpy as np

from rushlight import dtypes
from rushlight.backends import memory
from rushlight.backends.memory import Block
from rushlight.backends.references import IN_ONE_ATTRIBUTE
from rushlight.engine import execute, segments
from rushlight.engine.flush import array_of, synchronize
from rushlight.engine.node import Node, constant, is_donatable, leaf, local, position
from rushlight.engine.trace import traces
from rushlight.graph import views
from rushlight.graph.placement import HOST
from rushlight.graph.primitive import Array, Shape
from rushlight.graph.program import Signature, layout
from rushlight.graph.shapes import dense_strides, inverse, memory_order
from rushlight.graph.views import Step

#: An op that reads up to so many bytes of shared memory copies them. A larger one runs at once.
LARGEST_SNAPSHOT = 4 << 20
#: Up to this size, reading part of a value on a GPU fetches all of it, and so compiles nothing.
_LARGEST_FETCHED = 256 << 10
_UNCONTESTED = nullcontext()


class Storage:
    """Either an immutable value, which a write replaces, or memory that others also see.

    `strides` (None for row-major) say where PyTorch would keep each element of the value. Where
    it really lies is the back end's business, until it is shared.
    """

    __slots__ = ("_export", "born_in", "shared", "strides", "value")

    #: Once it is shared: a weak reference to what exported arrays stand on, or None if the memory
    #: came from NumPy or is open to other processes, and so is shared for good.
    _export: Callable[[], _Export | None] | None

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

    @property
    def dtype(self) -> dtypes.dtype:
        holder: Any = self.shared if self.value is None else self.value
        return dtypes.from_numpy(holder.dtype) if self.value is None else self.value.dtype

    @property
    def device(self) -> str | None:
        """It never changes. None is for an op's own temporaries, which may meet any device."""
        return HOST if (value := self.value) is None else value.kind.device

    @property
    def is_on_host(self) -> bool:
        return self.device in (HOST, None)

    def read(self, path: Sequence[Step] = (), offsets: Sequence[int] = ()) -> Node:
        """The value at the end of a path of views."""
        if self.shared is not None:
            self._end_unseen_sharing()
        value, shared = self.value, self.shared
        if value is not None:
            return views.follow(value, path, scalars(offsets))
        assert shared is not None
        array, recording = views.follow_array(shared, path, offsets), local.recording
        if array.nbytes <= LARGEST_SNAPSHOT or recording.trace is not None:
            return constant(array)
        node = leaf(Block(array.view()))
        recording.borrowed.append(node)
        return node

    def peek(self, path: Sequence[Step] = (), offsets: Sequence[int] = ()) -> Array:
        """The same as an array, computed if need be. The caller must not change or keep it."""
        value = self.value
        if value and not self.is_on_host and value.numel * value.dtype.itemsize > _LARGEST_FETCHED:
            return array_of(self.read(path, offsets))
        base = self.shared if value is None else array_of(value)
        assert base is not None
        return views.follow_array(base, path, offsets) if path else base

    def write(self, new: Node, path: tuple[Step, ...] = (), offsets: Sequence[int] = ()) -> None:
        with execute.lock:  # threads may write different parts of one value
            self._end_unseen_sharing()
            if (shared := self.shared) is not None:
                result = array_of(new)
                with self.updating():
                    views.writable(views.follow_array(shared, path, offsets), shared)[...] = result
            elif path:
                self.value = written(self.value, self.strides, path, scalars(offsets), new)
            else:
                self.value = new

    def updating(self) -> AbstractContextManager[None]:
        """Goes around an op that reads and then writes this, so that no process's write is lost.

        What is pending runs first, so that others do not have to wait for it.
        """
        if self.shared is None or (place := segments.place_of(self.shared)) is None:
            return _UNCONTESTED
        if local.recording.trace is None and place[1] not in place[0].locked:
            synchronize()
        return segments.exclusive(*place)

    def open_to_processes(self) -> Array:
        """Move for good to memory that other processes can map, unless it is there already."""
        with execute.lock:
            while segments.place_of(self.shared) is None:
                value, array = self.value, segments.allocate(self._dense_layout())
                np.copyto(array, self.peek())
                if self.value is value:  # a queue pickles in a thread of its own, amid writes
                    self.shared, self.value, self._export = array, None, None
        assert self.shared is not None
        return self.shared

    def export(self, path: Sequence[Step], offsets: Sequence[int]) -> Array:
        """A NumPy array on this memory. It stays shared until the last such array has gone."""
        # No pending op reads memory that is shared for good, but a trace must refuse any read.
        if self.value is not None or self._export is not None or local.recording.trace:
            synchronize()
        with execute.lock:
            if self.value is not None:
                self._export = _dead
                self.shared, self.value = self._take_memory(), None
            assert self.shared is not None
            root = self.shared
            if self._export is not None:
                holder = self._export() or _Export(root)
                # The array interface cannot spell bfloat16.
                root, self._export = np.asarray(holder).view(root.dtype), weakref.ref(holder)
        return views.writable(views.follow_array(root, path, offsets), root).view()

    def is_sole_holder(self) -> bool:
        """Whether the value is computed, and can be overwritten without anyone else seeing."""
        if getrefcount(self.value) > IN_ONE_ATTRIBUTE or self.value is None:
            return False
        return self.value.owner is None and is_donatable(self.value)

    def _dense_layout(self) -> Signature:
        shape = self.shape
        # A deep copy of a strided array keeps its strides, which may leave gaps.
        order = self.strides and memory_order(shape, self.strides)
        return layout(self.dtype, shape, dense_strides(shape, order))

    def _take_memory(self) -> Array:
        assert self.value is not None
        array_of(self.value)
        wanted = self._dense_layout()
        if self.is_sole_holder() and self.value.signature.attrs == wanted.attrs:
            array: Array = self.value.data.array
        else:
            array = memory.allocate(wanted).array
            np.copyto(array, array_of(self.value))
        return array

    def _end_unseen_sharing(self) -> None:
        if self.shared is not None and self._export is not None and self._export() is None:
            with execute.lock:  # another thread may be exporting it again
                if self.shared is not None and self._export() is None:
                    self.value, self.shared = leaf(Block(self.shared)), None


class _Export:
    """The base of exported arrays, whose death tells their storage that it is alone again."""

    def __init__(self, array: Array) -> None:
        self._array = array
        self.__array_interface__ = array.__array_interface__


def _dead() -> None:
    return None


def scalars(offsets: Sequence[int]) -> list[Node]:
    return list(map(position, offsets)) if offsets else []


def written(
    base: Any, strides: Shape | None, path: tuple[Step, ...], offsets: Sequence[Node], new: Any
) -> Any:
    """`base` with `new` at the end of a path that PyTorch would allow on these strides."""
    if all(step.op in (views.RESHAPE, views.PERMUTE) for step in path):
        types = [base.type]
        for step in path[:-1]:
            types.append(step.after(types[-1]))
        for step, before in zip(reversed(path), reversed(types), strict=False):
            undone = step.op is views.RESHAPE
            new = new.reshape(before.shape) if undone else new.permute(*inverse(step.attrs))
        return new
    if strides is None:
        return views.write(base, path, offsets, new)
    order = memory_order(base.shape, strides)
    back = Step(views.PERMUTE, inverse(order))
    return views.write(base.permute(*order), (back, *path), offsets, new).permute(*back.attrs)
