"""Primitives by which processes exchange values in the middle of a step.

Their attributes hold a function that does the exchange, so the graph knows nothing of MPI.
"""

from rushlight import dtypes
from rushlight.graph.primitive import Primitive, TensorType, like

#: Begins to reduce its first operand, and gives a ticket. The operands after the weight are tickets
#: of earlier ones, which keep all ranks to one order.
START = Primitive(
    "start_all_reduce",
    lambda *_: TensorType((), dtypes.int64),
    reference=lambda attrs, flat, weight, *_: attrs.start(flat, weight),
)

#: Waits for a ticket. It gives the mean, and for each part whether any rank had it.
FINISH = Primitive(
    "finish_all_reduce",
    lambda attrs, _: attrs.types(),
    reference=lambda attrs, ticket: attrs.finish(ticket),
    has_effect=True,
)

BROADCAST = Primitive("broadcast", like(0), reference=lambda send, x: send(x), has_effect=True)
