"""Errors that depend on data, raised at the call without running more than they must.

Where the data will be another replay's, a guard in the graph raises them when it runs.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from rushlight import dtypes
from rushlight.backends.interface import DeviceBlock
from rushlight.backends.reference.interpreter import evaluate
from rushlight.engine import execute
from rushlight.engine.flush import array_of
from rushlight.engine.node import Node, extremes, local, scalar
from rushlight.errors import user_line
from rushlight.graph import elementwise, indexing, ordering, reductions, sources
from rushlight.graph.control import GUARD, Complaint
from rushlight.graph.placement import PLACE
from rushlight.graph.primitive import Array

_DEEPEST_PROOF = 8
#: A proof may scan an array that the indices were only picked from, up to this size.
_LARGEST_SCAN = 1 << 17
#: On a GPU, up to this size. It is fetched once: a data set's labels serve every step.
_LARGEST_FETCHED = 1 << 24

Range = tuple[int, int]


def require_range(
    index: Node, low: int, high: int, complaint: Complaint, ignored: int | None = None
) -> None:
    """Raise unless `low <= index < high` throughout. The message is given a bad element."""
    if 0 in index.shape:
        return
    tracing = local.recording.trace is not None
    with execute.lock:
        proven = _range(index, _DEEPEST_PROOF, read_data=not tracing)
        if proven is not None and low <= proven[0] and proven[1] < high:
            return
    array = _readable(index, tracing)
    if array is not None:
        bad = array[(array < low) | (array >= high)]
        for element in (bad if ignored is None else bad[bad != ignored])[:1]:
            raise complaint.error(complaint.message.format(element))
    if tracing:
        wide = index.cast(dtypes.int64).reshape((index.numel,))
        outside = (wide < scalar(low, wide.dtype)) | (wide >= scalar(high, wide.dtype))
        outside = outside if ignored is None else outside & wide.differs(ignored)
        culprit = elementwise.where(outside, wide, dtypes.bounds(wide.dtype)[0]).max(0)
        _guard(complaint, outside, culprit)


def require_nonzero(divisor: Node, complaint: Complaint) -> None:
    if 0 in divisor.shape:
        return
    tracing = local.recording.trace is not None
    with execute.lock:
        proven = _range(divisor, _DEEPEST_PROOF, read_data=not tracing)
        if proven is not None and (proven[0] > 0 or proven[1] < 0):
            return
    array = _readable(divisor, tracing)
    if array is not None and np.count_nonzero(array) < array.size:
        raise complaint.error(complaint.message)
    if tracing:
        _guard(complaint, divisor.equals(0).reshape((divisor.numel,)))


def _guard(complaint: Complaint, failed: Any, *details: Any) -> None:
    place = user_line().replace("{", "{{").replace("}", "}}")
    located = complaint._replace(message=f"{complaint.message} (at {place})")
    GUARD(failed.max(0), *details, attrs=located)


def _readable(node: Node, tracing: bool) -> Array | None:
    """The value, unless that would mean a flush in a captured step."""
    with execute.lock:
        array = _at_hand(node, fetch=not tracing)
    return array_of(node) if array is None and not tracing else array


def _at_hand(node: Node, *, fetch: bool = False) -> Array | None:
    """The value, if it is a view or a copy of something that has been computed.

    That must be on the CPU or, with `fetch`, small.
    """
    chain = []
    while node.owner is not None:
        op = node.signature.op
        if (
            node.owner is not local.recording
            or not (op.is_view or op is PLACE)
            or not node.operands
        ):
            return None
        chain += [] if op is PLACE else [node]
        node = node.operands[0]
    if isinstance(node.data, DeviceBlock) and not (fetch and node.numel <= _LARGEST_SCAN):
        return None
    array = array_of(node)
    for view in reversed(chain):
        step = view.signature
        array = evaluate(step.op, step.attrs, [array, *map(array_of, view.operands[1:])])
    return array


def _range(node: Node, depth: int, *, read_data: bool) -> Range | None:
    """Bounds on an integer node's elements, both inclusive, if they can be had without a flush."""
    step = node.signature
    if node.dtype.is_inexact or 0 in node.shape or depth == 0:
        return None
    if step.op is sources.SCALAR:
        trace = local.recording.trace
        varies = trace is not None and any(node in feed.nodes for feed in trace.feeds)
        return None if varies else (int(node.data), int(node.data))
    if read_data and node.owner is None and isinstance(block := node.data, DeviceBlock):
        if block.bounds is None and node.numel <= _LARGEST_FETCHED:
            block.bounds = extremes(array_of(node))
        return block.bounds
    if read_data and (depth == _DEEPEST_PROOF or node.numel <= _LARGEST_SCAN):
        array = _at_hand(node)
        if array is not None:
            return extremes(array)
    if node.owner is not local.recording:
        return None

    def of(position: int) -> Range | None:
        return _range(node.operands[position], depth - 1, read_data=read_data)

    found: Range | None = None
    match step.op:
        case sources.IOTA:
            found = 0, node.numel - 1
        case reductions.ARG_EXTREMUM:
            found = 0, step.types[0].shape[step.attrs[1]] - 1
        case ordering.ARGSORT:
            found = 0, node.shape[step.attrs[0]] - 1
        case elementwise.copy | elementwise.cast | indexing.GATHER:
            found = of(0)
        case elementwise.remainder if (divisor := of(1)) and divisor[0] > 0:
            found = 0, divisor[1] - 1
        case elementwise.add if (a := of(0)) and (b := of(1)):
            found = a[0] + b[0], a[1] + b[1]
        case elementwise.sub if (a := of(0)) and (b := of(1)):
            found = a[0] - b[1], a[1] - b[0]
        case elementwise.mul if (a := of(0)) and (b := of(1)):
            corners = [x * y for x in a for y in b]
            found = min(corners), max(corners)
        case op if (op.is_view or op is PLACE) and node.operands:
            found = of(0)
    least, greatest = dtypes.bounds(node.dtype)
    return found if found and least <= found[0] and found[1] <= greatest else None
