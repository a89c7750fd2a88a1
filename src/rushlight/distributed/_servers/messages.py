"""What trainers and servers say to each other: a head in JSON, then arrays of stated types."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rushlight import dtypes
from rushlight.distributed._group import Group
from rushlight.distributed._requests import Request
from rushlight.distributed._servers.shards import ShardError
from rushlight.graph.primitive import Array

#: The tags: from a trainer to a server, back, and from one server to another.
REQUEST, REPLY, NORM = 7001, 7002, 7003

_LENGTH_BYTES, _ALIGNMENT = 8, 16
#: What a request may raise without harm to the job, the narrowest first.
_ERRORS = {x.__name__: x for x in (ShardError, ValueError, TypeError, FileExistsError, OSError)}
HARMLESS = tuple(_ERRORS.values())


class Message(NamedTuple):
    head: Mapping[str, Any]
    arrays: Mapping[str, Array] = {}

    def packed(self) -> Array:
        types = [[k, dtypes.from_numpy(x.dtype).name, x.shape] for k, x in self.arrays.items()]
        text = json.dumps([self.head, types], separators=(",", ":")).encode()
        text = len(text).to_bytes(_LENGTH_BYTES, "little") + text
        sizes = [len(text), *(each.nbytes for each in self.arrays.values())]
        data = np.zeros(sum(map(_aligned, sizes)), np.uint8)
        data[: len(text)] = np.frombuffer(text, np.uint8)
        for room, array in zip(_arrays(data, len(text), types), self.arrays.values(), strict=True):
            room[...] = array
        return data

    @classmethod
    def unpacked(cls, data: Array) -> Message:
        end = _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES].tobytes(), "little")
        head, types = json.loads(data[_LENGTH_BYTES:end].tobytes())
        return cls(head, dict(zip([x[0] for x in types], _arrays(data, end, types), strict=True)))

    @classmethod
    def failed(cls, error: Exception) -> Message:
        name = next(name for name, kind in _ERRORS.items() if isinstance(error, kind))
        return cls({"error": name, "reason": str(error)})

    def checked(self) -> Message:
        if "error" in self.head:
            raise _ERRORS[self.head["error"]](self.head["reason"])
        return self


def _aligned(size: int) -> int:
    return size + -size % _ALIGNMENT


def _arrays(data: Array, start: int, types: list[Any]) -> list[Array]:
    arrays = []
    for _, name, shape in types:
        dtype, start = dtypes.named(name), _aligned(start)
        end = start + math.prod(shape) * dtype.itemsize
        arrays.append(data[start:end].view(dtype.numpy).reshape(shape))
        start = end
    return arrays


class Channel:
    """Counts its bytes. Sending never waits, so two ranks that send at once cannot block."""

    def __init__(self, group: Group) -> None:
        # A server is late only because a trainer is. It knows which, so it keeps the deadline.
        self._group = group.within(math.inf)
        self.sent = self.received = 0

    def send(self, message: Message, rank: int, tag: int) -> Request:
        data = message.packed()
        self.sent += len(data)
        return self._group.start_send(data, rank, tag, in_background=False)

    def receive(self, rank: int, tag: int) -> Message:
        data = self._group.recv_bytes(rank, tag)
        self.received += len(data)
        return Message.unpacked(data)

    def ask(self, requests: Mapping[int, Message]) -> dict[int, Message]:
        """Servers' replies, by rank."""
        for rank, request in requests.items():
            self.send(request, rank, REQUEST)
        replies = {rank: self.receive(rank, REPLY) for rank in requests}
        return {rank: reply.checked() for rank, reply in replies.items()}


def command(name: str, arrays: Mapping[str, Array] | None = None, /, **details: Any) -> Message:
    return Message({"do": name, **details}, arrays or {})
