"""Checks of parameters and samples, which flush once at most, and not at all where they can."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rushlight.backends.interface import DeviceBlock
from rushlight.backends.reference.interpreter import evaluate
from rushlight.distributions.constraints import Constraint
from rushlight.engine import execute
from rushlight.engine.checks import require_nonzero
from rushlight.engine.flush import array_of
from rushlight.engine.node import Node, local
from rushlight.graph.control import Complaint
from rushlight.graph.elementwise import Elementwise
from rushlight.graph.placement import PLACE
from rushlight.graph.primitive import Array
from rushlight.graph.reductions import Reduction
from rushlight.tensor import Tensor, dispatch

#: What may be computed on the side to spare a flush: so many ops, each on so many elements.
_MOST_OPS, _MOST_ELEMENTS = 16, 1 << 17


class Check(NamedTuple):
    #: What is checked, for the message.
    subject: str
    value: Tensor
    constraint: Constraint


def require(*checks: Check) -> None:
    """Raise `ValueError` unless each value meets its constraint. Under `capture`, add guards."""
    # All are recorded before the first is read, so that one flush settles them all.
    verdicts = [dispatch.read(each.constraint.check(each.value).all()) for each in checks]
    for (subject, value, constraint), verdict in zip(checks, verdicts, strict=True):
        if dispatch.is_tracing():
            # A constraint's bounds may be tensors, which cannot be printed here.
            message = f"{subject} must satisfy the constraint {constraint._name}"
            require_nonzero(verdict, Complaint(ValueError, message))
        elif not _value_of(verdict):
            culprits = value.detach()
            if (valid := constraint.check(value)).shape == value.shape[: valid.ndim]:
                culprits = culprits[~valid]
            raise ValueError(
                f"{subject}, of shape {value._shape}, must satisfy the constraint {constraint}, "
                f"but holds invalid values:\n{culprits}"
            )


def _value_of(node: Node) -> Array:
    with execute.lock, np.errstate(all="ignore"):
        if _is_within_reach(node):
            return _evaluated(node)
    return array_of(node)


def _is_within_reach(node: Node) -> bool:
    """Whether a few simple ops lead to it from constants and what the CPU has computed."""
    unvisited, ops = [node], 0
    while unvisited:
        node = unvisited.pop()
        is_plain = node.dtype.computed_as is node.dtype and not node.dtype.is_complex
        if not is_plain or node.numel > _MOST_ELEMENTS:
            return False
        if node.owner is None:
            if isinstance(node.data, DeviceBlock):
                return False
            continue
        op, ops = node.signature.op, ops + 1
        is_simple = op.is_view or op is PLACE or isinstance(op, (Elementwise, Reduction))
        if node.owner is not local.recording or not is_simple or ops > _MOST_OPS:
            return False
        unvisited += node.operands
    return True


def _evaluated(node: Node) -> Array:
    if node.owner is None:
        return array_of(node)
    step, arrays = node.signature, [_evaluated(each) for each in node.operands]
    return arrays[0] if step.op is PLACE else np.asarray(evaluate(step.op, step.attrs, arrays))
