"""Messages between a loader and its workers.

A message is written to a file without a name, and only its descriptor goes over the socket. So
the sender does not wait for the reader, a death leaves no half of a message, and nothing has to
be cleaned up. A tensor's elements are copied once into the file, and once out to where they stay.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import socket
from multiprocessing import reduction
from typing import Any, BinaryIO

import numpy as np

from rushlight import dtypes
from rushlight.backends import memory
from rushlight.engine.segments import unnamed_file
from rushlight.graph.primitive import Shape
from rushlight.tensor import Tensor, copying, dispatch, exchange, sending
from rushlight.utils.data._collation import is_plain


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, Tensor):
            return NotImplemented
        sending.require_leaf(value)
        is_bare = type(value) is Tensor and is_plain(value) and not copying.attached(value)
        if not is_bare or value._strides is not None:
            return NotImplemented
        elements = np.require(dispatch.peek(value), None, ("C", "W")).reshape(-1).view(np.uint8)
        return _tensor, (pickle.PickleBuffer(elements), value.dtype, value._shape)  # type: ignore[arg-type]


def _tensor(elements: Any, dtype: dtypes.dtype, shape: Shape) -> Tensor:
    return exchange.adopted(np.ndarray(shape, dtype.numpy, elements))


def send(line: socket.socket, message: object) -> None:
    """If nobody is left to read it, it is dropped."""
    buffers: list[pickle.PickleBuffer] = []
    with _opened(unnamed_file()) as file:
        file.seek(8)
        _Pickler(file, 5, buffer_callback=buffers.append).dump(message)
        end = file.tell()
        for each in map(pickle.PickleBuffer.raw, buffers):
            file.writelines([len(each).to_bytes(8), each])
        file.seek(0)
        file.write(end.to_bytes(8))
        file.flush()
        with contextlib.suppress(ConnectionError):
            socket.send_fds(line, [b"."], [file.fileno()])


def receive(line: socket.socket) -> int | None:
    """The descriptor of the next message, or None if the other side has gone."""
    try:
        mark, descriptors, *_ = socket.recv_fds(line, 1, 1)
    except ConnectionError:
        return None
    if mark and not descriptors:
        raise RuntimeError("DataLoader: too many files are open to take a batch; raise ulimit -n")
    return descriptors[0] if mark else None


def read(descriptor: int) -> Any:
    with _opened(descriptor) as file:
        file.seek(0)
        text, buffers = file.read(int.from_bytes(file.read(8)) - 8), []
        while size := file.read(8):
            buffers.append(memory.raw(int.from_bytes(size))[0])
            file.readinto(buffers[-1])  # type: ignore[attr-defined]
    return pickle.loads(text, buffers=buffers)


def _opened(descriptor: int) -> BinaryIO:
    return os.fdopen(descriptor, "r+b")


class Luggage(contextlib.ExitStack):
    """What a worker starts with. Unless that is forked, it travels in a file as well.

    Through `multiprocessing`'s pipe, a large dataset would block the loader for ever if the worker
    died before it had read all.
    """

    def __init__(self, contents: object, descriptor: Any = None) -> None:
        super().__init__()
        self._contents, self._descriptor = contents, descriptor

    def __reduce__(self) -> tuple[Any, ...]:
        file = self.enter_context(_opened(unnamed_file()))
        reduction.dump(self._contents, file)
        file.flush()
        return Luggage, (None, reduction.DupFd(file.fileno()))

    def unpack(self) -> Any:
        if self._descriptor is None:
            return self._contents
        with _opened(self._descriptor.detach()) as file:
            file.seek(0)
            return pickle.load(file)
