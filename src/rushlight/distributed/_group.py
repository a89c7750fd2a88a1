"""Collectives and messages among some of a job's ranks, on NumPy arrays.

Collectives are made of MPI's point-to-point calls. So sums are taken in the order of the ranks
whatever the library and the network, every dtype works, and a wait knows which rank is late.
"""

from __future__ import annotations

import copy
import itertools
import json
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rushlight.distributed._requests import Request, Steps, Transfer, progress

Array = NDArray[Any]

OPS: dict[str, np.ufunc] = {
    "sum": np.add,
    "product": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "band": np.bitwise_and,
    "bor": np.bitwise_or,
    "bxor": np.bitwise_xor,
}

TAGS = 32768  # as many as every MPI has
#: Up to so many bytes, one round of whole arrays beats two rounds of parts.
_SMALL = 16384
_NOTHING = np.empty(0, np.uint8)


class Message(NamedTuple):
    source: int
    tag: int
    nbytes: int


class Group:
    """Ranks count within the group. Arrays are contiguous, and results are written into them."""

    def __init__(self, comm: Any = None, members: Sequence[int] = (0,), timeout: float = math.inf):
        """Without `comm`, a group of one, which needs no MPI."""
        #: Their ranks in the whole job.
        self.members = tuple(members)
        self.rank: int = 0 if comm is None else comm.Get_rank()
        self.size = len(self.members)
        self.timeout = timeout
        self._others = [(self.rank + n) % self.size for n in range(1, self.size)]
        self._messages = comm
        self._collectives: Any = None if comm is None else comm.Dup()
        self._calls = itertools.count()

    def within(self, timeout: float) -> Group:
        """The same group with another deadline. At `math.inf`, only a failure ends a wait."""
        group = copy.copy(self)
        group.timeout = timeout
        return group

    def split(self, colour: int | None) -> Group | None:
        """The group of those that give the same colour. All ranks call this."""
        colours = self.all_gather_json(colour)  # after which MPI's own call cannot wait for long
        comm = self._messages and self._messages.Split(0 if colour is None else colour + 1)
        if colour is None:
            if comm is not None:
                comm.Free()
            return None
        members = [x for x, theirs in zip(self.members, colours, strict=True) if theirs == colour]
        return Group(comm, members, self.timeout)

    # Collectives

    def all_reduce(self, array: Array, op: str = "sum") -> Array:
        self._collect("all_reduce", self._all_reduce, array, OPS[op]).wait()
        return array

    def start_all_reduce(self, array: Array, op: str = "sum") -> Request:
        return self._collect("all_reduce", self._all_reduce, array, OPS[op], in_background=True)

    def broadcast(self, array: Array, root: int = 0) -> Array:
        if self.rank == root:
            self.exchange("broadcast", dict.fromkeys(self._others, array), {})
        else:
            self.exchange("broadcast", {}, {root: array})
        return array

    def all_gather(self, array: Array) -> Array:
        """The ranks' arrays, of one shape, stacked."""
        whole = np.empty((self.size, *array.shape), array.dtype)
        parts = {rank: whole[rank, ...] for rank in range(self.size)}
        self.exchange("all_gather", dict.fromkeys(parts, np.ascontiguousarray(array)), parts)
        return whole

    def all_gather_rows(self, array: Array) -> list[Array]:
        """The ranks' arrays, whose lengths may differ."""
        lengths = self.all_gather(np.array(len(array)))
        parts = {r: np.empty((n, *array.shape[1:]), array.dtype) for r, n in enumerate(lengths)}
        self.exchange("all_gather", dict.fromkeys(parts, np.ascontiguousarray(array)), parts)
        return list(parts.values())

    def barrier(self) -> None:
        nothing = dict.fromkeys(self._others, _NOTHING)
        self.exchange("barrier", nothing, nothing)

    def exchange(self, name: str, sent: Mapping[int, Array], received: Mapping[int, Array]) -> None:
        """Any collective of one round: what goes to each rank, and room for what comes from it."""
        self._collect(name, self._exchange, sent, received).wait()

    def start_exchange(
        self, name: str, sent: Mapping[int, Array], received: Mapping[int, Array]
    ) -> Request:
        return self._collect(name, self._exchange, sent, received, in_background=True)

    def all_gather_json(self, value: Any) -> list[Any]:
        return [_decoded(each) for each in self.all_gather_rows(_encoded(value))]

    def gather_json(self, value: Any, root: int = 0) -> list[Any] | None:
        text = _encoded(value)
        lengths = self.all_gather(np.array(len(text))) if self.size > 1 else [len(text)]
        texts = [np.empty(n, np.uint8) for n in lengths] if self.rank == root else []
        self.exchange("gather", {root: text}, dict(enumerate(texts)))
        return [_decoded(each) for each in texts] or None

    def broadcast_json(self, value: Any, root: int = 0) -> Any:
        return _decoded(self.broadcast_bytes(_encoded(value if self.rank == root else None), root))

    def broadcast_bytes(self, data: Array, root: int = 0) -> Array:
        """The root's bytes, whose number the others need not know."""
        length = self.broadcast(np.array(len(data)), root)
        return self.broadcast(data if self.rank == root else np.empty(length, np.uint8), root)

    def _collect(
        self, name: str, steps: Callable[..., Steps], *operands: Any, in_background: bool = False
    ) -> Request:
        request = Request(name, steps(next(self._calls) % TAGS, *operands), self.timeout)
        return progress.start(request, in_background=in_background)

    def _exchange(
        self, tag: int, sent: Mapping[int, Array], received: Mapping[int, Array]
    ) -> Steps:
        comm, transfers = self._collectives, []
        incoming = {rank: _bytes(each) for rank, each in received.items()}
        outgoing = {rank: _bytes(each) for rank, each in sent.items()}
        if self.rank in incoming:
            if (given := len(outgoing[self.rank])) != (wanted := len(incoming[self.rank])):
                raise RuntimeError(f"this rank gives itself {given} bytes, in room for {wanted}")
            incoming[self.rank][:] = outgoing[self.rank]
        for rank in self._others:
            if (room := incoming.get(rank)) is not None:
                transfers += [Transfer(comm.Irecv(room, rank, tag), self.members[rank], len(room))]
        for rank in self._others:
            if (data := outgoing.get(rank)) is not None:
                transfers += [Transfer(comm.Isend(data, rank, tag), self.members[rank])]
        yield transfers

    def _all_reduce(self, tag: int, array: Array, op: np.ufunc) -> Steps:
        if self.size == 1:
            return
        flat = _bytes(array).view(array.dtype)
        is_whole = self.size == 2 or flat.nbytes <= _SMALL
        parts = [flat] * self.size if is_whole else np.array_split(flat, self.size)
        own, theirs = parts[self.rank], {rank: parts[rank] for rank in self._others}
        terms = {rank: np.empty_like(own) for rank in self._others}
        yield from self._exchange(tag, theirs, terms)
        total, *middle, last = (terms.get(rank, own) for rank in range(self.size))
        with np.errstate(all="ignore"):
            for term in middle:
                op(total, term, out=total)
            op(total, last, out=own)
        if not is_whole:
            yield from self._exchange(tag, dict.fromkeys(theirs, own), theirs)

    # Messages. Those with one source and tag arrive in order. None stands for any source or tag.

    def start_send(
        self, array: Array, rank: int, tag: int = 0, *, in_background: bool = True
    ) -> Request:
        """The request may be dropped: the array is kept until it has gone."""
        transfer = Transfer(self._messages.Isend(_bytes(array), rank, tag), self.members[rank])
        return self._start("send", transfer, in_background)

    def recv(self, array: Array, source: int | None = None, tag: int | None = 0) -> Message:
        """The message may be shorter than the array."""
        request, message = self.start_recv(array, source, tag)
        request.wait()
        return message()

    def start_recv(
        self, array: Array, source: int | None, tag: int | None
    ) -> tuple[Request, Callable[[], Message]]:
        """Also gives a function that describes the message, once it has come."""
        *pattern, status = _pattern(source, tag)
        started = self._messages.Irecv(_bytes(array), *pattern)
        transfer = Transfer(started, self._member(source), None, status)
        return self._start("recv", transfer, False), lambda: _described(status)

    def probe(self, tag: int | None = None, source: int | None = None) -> Message | None:
        """A message that is ready to be received, if there is one."""
        progress.advance()
        *pattern, status = _pattern(source, tag)
        is_ready = any(self._messages.Iprobe(*pattern, status) for _ in range(2))
        return _described(status) if is_ready else None

    def next_message(self, tag: int | None = None, source: int | None = None) -> Message:
        """Wait until `probe` finds one."""
        peers = [self._member(source)]
        return progress.until(lambda: self.probe(tag, source), "recv", lambda: peers, self.timeout)

    def recv_bytes(self, source: int | None = None, tag: int | None = 0) -> Array:
        """A message of any length."""
        message = self.next_message(tag, source)
        self.recv(data := np.empty(message.nbytes, np.uint8), message.source, message.tag)
        return data

    def send_json(self, value: Any, rank: int, tag: int = 0) -> Request:
        """It returns at once, and the request may be dropped."""
        return self.start_send(_encoded(value), rank, tag)

    def recv_json(self, source: int | None = None, tag: int | None = 0) -> Any:
        return _decoded(self.recv_bytes(source, tag))

    def _member(self, rank: int | None) -> int | None:
        return None if rank is None else self.members[rank]

    def _start(self, name: str, transfer: Transfer, in_background: bool) -> Request:
        steps = (each for each in [[transfer]])
        return progress.start(Request(name, steps, self.timeout), in_background=in_background)


def _bytes(array: Array) -> Array:
    if not array.flags.c_contiguous or array.dtype.hasobject:
        raise ValueError("only contiguous arrays of numbers can be sent or received")
    return array.reshape(-1).view(np.uint8)


def _pattern(source: int | None, tag: int | None) -> tuple[int, int, Any]:
    from mpi4py import MPI

    any_source, any_tag = MPI.ANY_SOURCE, MPI.ANY_TAG
    return any_source if source is None else source, any_tag if tag is None else tag, MPI.Status()


def _described(status: Any) -> Message:
    return Message(status.source, status.tag, status.Get_count())


def _encoded(value: Any) -> Array:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def _decoded(text: Array) -> Any:
    return json.loads(text.tobytes())
