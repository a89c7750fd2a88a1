"""Average gradients over the ranks as a part of the step's graph.

Each bucket is concatenated, started and finished by host steps. The compiler moves a start up to
its last gradient, and a thread carries the reduction while the rest of backward runs.
"""

from __future__ import annotations

import atexit
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from rushlight import dtypes
from rushlight.autograd.backprop import gradient_of
from rushlight.distributed._group import Array, Group
from rushlight.distributed._requests import Request
from rushlight.engine.flush import after_op, array_of, end_step, synchronize
from rushlight.engine.node import Node, constant, local, placed
from rushlight.errors import CaptureError
from rushlight.graph.communication import BROADCAST, FINISH, START
from rushlight.graph.complex import AS_COMPLEX, AS_REAL
from rushlight.graph.joining import CONCATENATE
from rushlight.graph.placement import HOST
from rushlight.graph.primitive import TensorType
from rushlight.graph.value import Value
from rushlight.tensor import Tensor, dispatch, promotion, row_sparse

BUCKET_BYTES = 25 << 20
#: The first bucket is small, so that the network starts early.
_FIRST_BUCKET_BYTES = 1 << 20

_tickets = itertools.count()
_under_way: dict[int, tuple[Request, Array]] = {}


@dataclasses.dataclass(frozen=True)
class _Exchange:
    """On the wire: the weighted gradients, a 1 for each that this rank has, and the weight."""

    group: Group
    of: TensorType
    present: tuple[bool, ...]
    is_captured: bool

    def types(self) -> list[TensorType]:
        return [self.of, TensorType((len(self.present),), dtypes.bool)]

    def start(self, flat: Array, weight: Array) -> Array:
        if not weight >= 0:
            raise ValueError(f"reduce: the weight must be 0 or more, not {weight}")
        buffer = np.empty(len(flat) + len(self.present) + 1, flat.dtype)
        buffer[len(flat) :] = *self.present, weight
        # The mean over an empty batch is NaN, and must count for nothing.
        np.multiply(flat if weight else 0, weight, out=buffer[: len(flat)])
        _under_way[ticket := next(_tickets)] = self.group.start_all_reduce(buffer), buffer
        return np.array(ticket)

    def finish(self, ticket: Array) -> tuple[Array, Array]:
        request, buffer = _under_way.pop(int(ticket))
        request.wait()
        mean, anywhere = buffer[: self.of.numel], buffer[self.of.numel : -1] > 0
        if self.is_captured and tuple(anywhere) != self.present:
            raise CaptureError(
                "capture: another rank has a gradient for a parameter that this rank's step does "
                "not use, which a replay cannot follow; run the step without capture"
            )
        return np.divide(mean, buffer[-1] or 1, out=mean), anywhere


class Reducer:
    """All ranks make one together, with the same parameters, and then make the same calls.

    `sparse` names parameters whose gradients are row-sparse, besides those seen to be so at the
    first call. Their number of rows is read, so a step that has one cannot be captured.
    """

    def __init__(
        self,
        parameters: Iterable[Tensor],
        group: Group,
        bucket_bytes: int = BUCKET_BYTES,
        sparse: Iterable[Tensor] = (),
    ) -> None:
        self._parameters, self._bucket_bytes = list(parameters), bucket_bytes
        # Recorded calls run later than they are made, so they are counted apart from all others.
        self._group, self._at_once = group.split(0) or group, group
        self._sparse = set(map(id, sparse))
        self._trained: list[bool] | None = None
        self._buckets: list[list[Tensor]] = []
        self._tables: list[Tensor] = []
        self._flushes = -1
        atexit.unregister(synchronize)
        atexit.register(synchronize)  # another rank may be waiting for what is still pending

    def reduce(self, weight: float | Tensor | None = None) -> None:
        """Replace each `grad` by the mean over the ranks, weighted by `weight`.

        A missing gradient counts as zeros, unless it is missing on every rank.
        """
        if self._group.size == 1:
            return
        recording = local.recording
        if recording.trace is None and recording.flushes == self._flushes:
            synchronize()  # two rounds in one graph could run in another order on another rank
        if self._trained != (trained := [each.requires_grad for each in self._parameters]):
            if recording.trace is None:
                synchronize()  # another rank may be waiting for a broadcast that is pending here
            self._trained = trained
            self._arrange()
        if isinstance(weight, Tensor):
            share = placed(dispatch.read(weight), HOST).reshape(()).cast(dtypes.float64)
        else:
            share = promotion.number_node(1.0 if weight is None else weight, dtypes.float64)
        self._reduce_dense(share)
        for table in self._tables:
            self._reduce_rows(table, float(array_of(share)))
        self._flushes = recording.flushes
        after_op(recording)

    def broadcast(self, tensors: Sequence[Tensor], *, is_deferred: bool = False) -> None:
        """These take rank 0's values. If that is deferred, flush before any other collective."""
        if self._group.size > 1:
            for bucket in _bucketed(tensors, self._bucket_bytes, self._bucket_bytes):
                own = _packed(list(map(dispatch.read, bucket)))
                flat = BROADCAST(own, attrs=_Broadcast(self._group))
                for tensor, value in zip(bucket, _unpacked(flat, bucket), strict=True):
                    dispatch.store(tensor, value)
            (after_op if is_deferred else end_step)(local.recording)

    def _arrange(self) -> None:
        trained = [each for each in self._parameters if each.requires_grad]
        own = [id(x) in self._sparse or (x.grad is not None and x.grad.is_sparse) for x in trained]
        is_sparse = self._at_once.all_reduce(np.array(own, bool), "max")
        self._tables = list(itertools.compress(trained, is_sparse))
        # Backward reaches the last parameters first.
        dense = list(itertools.compress(trained, ~is_sparse))[::-1]
        first = min(_FIRST_BUCKET_BYTES, self._bucket_bytes)
        self._buckets = _bucketed(dense, first, self._bucket_bytes)

    def _reduce_dense(self, share: Value) -> None:
        is_captured = dispatch.is_tracing()
        exchanges: list[_Exchange] = []
        tickets: list[Value] = []
        for bucket in self._buckets:
            flat = _packed(list(map(_gradient, bucket)))
            present = tuple([each.grad is not None for each in bucket])
            exchanges.append(_Exchange(self._group, flat.type, present, is_captured))
            tickets.append(START(flat, share.cast(flat.dtype), *tickets[-1:], attrs=exchanges[-1]))
        results: list[Any] = [
            FINISH.several(ticket, attrs=exchange)
            for ticket, exchange in zip(tickets, exchanges, strict=True)
        ]
        for bucket, exchange, (mean, found) in zip(self._buckets, exchanges, results, strict=True):
            is_known = is_captured or all(exchange.present)
            anywhere = exchange.present if is_known else array_of(found)
            for each, value, is_used in zip(bucket, _unpacked(mean, bucket), anywhere, strict=True):
                if each.grad is not None and not each.grad.is_sparse:
                    dispatch.store(each.grad, value)
                elif is_used:
                    each.grad = gradient_of(each, value)

    def _reduce_rows(self, table: Tensor, weight: float) -> None:
        synchronize()
        grad, group = table.grad, self._group
        ids, rows = np.empty(0, np.int64), np.empty((0, *table.shape[1:]), table.dtype.numpy)
        if grad is not None and not grad.is_sparse:
            raise RuntimeError("reduce: a parameter whose gradient was sparse has a dense one")
        if grad is not None and weight:
            ids, rows = dispatch.peek(grad._indices())[0], dispatch.peek(grad._values())
        holders, total = group.all_reduce(np.array([grad is not None, weight], np.float64))
        if holders:
            scaled = (rows * (weight / (total or 1))).astype(rows.dtype, copy=False)
            joined = [np.concatenate(group.all_gather_rows(each)) for each in (ids, scaled)]
            indices, values = (constant(each, str(table.device)) for each in joined)
            table.grad = gradient_of(table, row_sparse.Rows(indices, values, table._shape))


@dataclasses.dataclass(frozen=True)
class _Broadcast:
    group: Group

    def __call__(self, flat: Array) -> Array:
        return self.group.broadcast(flat.copy())


def _bucketed(tensors: Iterable[Tensor], first: int, limit: int) -> list[list[Tensor]]:
    """Runs of one dtype and device, in the order in which they fill up."""
    full: list[list[Tensor]] = []
    filling: dict[tuple[dtypes.dtype, str], tuple[list[Tensor], int]] = {}
    for each in tensors:
        bucket, size = filling.pop(key := (each.dtype, str(each.device)), ([], 0))
        bucket.append(each)
        if (size := size + each.numel() * each.dtype.itemsize) >= (limit if full else first):
            full.append(bucket)
        else:
            filling[key] = bucket, size
    return full + [bucket for bucket, _ in filling.values()]


def _gradient(parameter: Tensor) -> Value:
    if (grad := parameter.grad) is not None:
        return dispatch.read(grad.to_dense() if grad.is_sparse else grad)
    return Node().literal(0, parameter.dtype).expand(parameter._shape)


def _packed(values: Sequence[Value]) -> Value:
    """One vector on the host, of real numbers that are no narrower than float32."""
    flat = CONCATENATE(*(each.reshape((each.numel,)) for each in values), attrs=0)
    if flat.dtype.is_complex:
        flat = AS_REAL(flat).reshape((2 * flat.numel,))
    packed: Value = placed(flat.cast(flat.dtype.computed_as), HOST)
    return packed


def _unpacked(flat: Value, tensors: Sequence[Tensor]) -> Iterator[Value]:
    dtype, start = tensors[0].dtype, 0
    flat = placed(flat, str(tensors[0].device))
    flat = AS_COMPLEX(flat.reshape((flat.numel // 2, 2))) if dtype.is_complex else flat.cast(dtype)
    for each in tensors:
        yield flat.slice(0, start, each.numel()).reshape(each._shape)
        start += each.numel()
