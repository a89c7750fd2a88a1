"""A trainer's view of the weights that the servers hold."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from rushlight.distributed._servers import placement
from rushlight.distributed._servers.messages import Channel, Message, command
from rushlight.distributed._servers.served import Served
from rushlight.engine.node import Node, constant
from rushlight.graph.primitive import Array
from rushlight.tensor import dispatch


class Replica:
    """Keeps the dense parameters as the servers last gave them."""

    def __init__(self, served: Sequence[Served]) -> None:
        self._dense = {each.key: each for each in served if not each.is_table}
        self._values: dict[str, Array] = {}
        self._stored: dict[str, Node | None] = {}

    def take(self, replies: Mapping[int, Message]) -> None:
        for rank, reply in replies.items():
            for key, block in reply.arrays.items():
                own = self._dense[key]
                if key not in self._values:
                    shape = placement.as_rows(own.parameter._shape)
                    self._values[key] = np.empty(shape, block.dtype)
                self._values[key][placement.as_slice(own.rows[rank])] = block
        for key in {key for reply in replies.values() for key in reply.arrays}:
            parameter = self._dense[key].parameter
            values = self._values[key].reshape(parameter._shape)
            dispatch.store(parameter, constant(values, str(parameter._storage.device)))
            self._stored[key] = parameter._storage.value

    def require_unchanged(self) -> None:
        """A trainer's own change to a weight would be lost without a word."""
        for key, own in self._dense.items():
            value = own.parameter._storage.value
            if value is not None and value is self._stored[key]:
                continue
            if dispatch.peek(own.parameter).tobytes() != self._values[key].tobytes():
                raise NotImplementedError(
                    f"{own.name} was changed in a trainer, but the servers hold it and only its "
                    "optimizer can change it there; run without --ports-num"
                )
            self._stored[key] = value


def pull_rows(channel: Channel, table: Served, ids: Array) -> Array:
    found = {rank: placement.find(ids, rows) for rank, rows in table.rows.items()}
    requests = {
        rank: command("rows", {"ids": held}, key=table.key)
        for rank, (_, held) in found.items()
        if len(held)
    }
    rows = np.empty((len(ids), table.parameter._shape[1]), table.parameter.dtype.numpy)
    for rank, reply in channel.ask(requests).items():
        rows[found[rank].sought] = reply.arrays["rows"]
    return rows
