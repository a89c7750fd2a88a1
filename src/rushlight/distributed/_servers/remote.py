"""A trainer's side of the parameter servers."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rushlight.autograd import no_grad
from rushlight.distributed._reducer import Reducer
from rushlight.distributed._servers import (
    adopting,
    archive,
    first_values,
    gradients,
    served,
    shards,
    state,
    tables,
)
from rushlight.distributed._servers.adopting import Adopted
from rushlight.distributed._servers.gradients import Gradient
from rushlight.distributed._servers.messages import HARMLESS, Channel, Message, command
from rushlight.distributed._servers.replica import Replica, pull_rows
from rushlight.distributed._servers.state import Flat, State
from rushlight.distributed._world import World
from rushlight.graph.primitive import Array
from rushlight.nn import Module
from rushlight.nn.utils import clip_grad_value_, clip_grads_with_norm_
from rushlight.optim import Optimizer
from rushlight.tensor import Tensor, dispatch, exchange, factories, metadata
from rushlight.utils.data import _plain


class Remote:
    """Puts a new model's parameters on the servers, starting from trainer 0's values.

    All trainers make one, step its optimizers in the same order, and call `save`, `load`, `spoilt`
    and `close` together. What no server holds is *local*: its gradients go by all-reduce.
    """

    #: This trainer's share of the joined batch, in any unit.
    weight: float = 1
    #: The number of the step under way, for the servers' reports.
    step = 0
    #: Limits on the joined gradient of each optimizer's parameters.
    clip_norm: float | None = None
    clip_value: float | None = None
    #: How many of this trainer's steps the weights that it has now may lack.
    staleness = 0

    def __init__(
        self, world: World, model: Module, make_optimizers: Callable[[Module], Sequence[Optimizer]]
    ) -> None:
        self._servers = [*world.dense_ranks, *world.sparse_ranks]
        if world.trainers is None or not self._servers:
            raise RuntimeError("only a trainer of a job that has parameter servers can use them")
        self._world, self._trainers, self._model = world, world.trainers, model
        self._channel, self._waited = Channel(world.all), world.waiting_seconds
        self._is_closed = False

        keys = served.keys_in(model)
        layers = tables.layers_in(model) if world.sparse_ranks else []
        held = {keys[id(x.weight)][0]: x.weight for x in layers if id(x.weight) in keys}
        #: The parameters whose values only the sparse servers have.
        self.tables: list[Tensor] = [*held.values()]
        values = {k: first_values.of(x) for k, x in held.items() if self._trainers.rank == 0}
        with tables.hollowed(held):
            self.optimizers = [*make_optimizers(model)]
        for optimizer in self.optimizers:
            adopting.require_built_in(optimizer)

        self._served = served.allot(world, keys, self.tables, self.optimizers)
        self._archive = archive.Archive(self._channel, self._servers, self._served)
        self._replica = Replica(self._served)
        by_id = {id(each.parameter): each for each in self._served}
        for layer in layers:
            if table := by_id.get(id(layer.weight)):
                tables.redirect(layer, functools.partial(self._pull_rows, table))
        self._local = [
            [x for x in served.members(each) if id(x) not in by_id] for each in self.optimizers
        ]
        self._reducers = [Reducer(own, self._trainers) if own else None for own in self._local]
        self._adopted = [
            Adopted(each, functools.partial(self._step, i), is_alone=self._trainers.size == 1)
            for i, each in enumerate(self.optimizers)
        ]
        self._install(functools.partial(self._start, values))
        for each in (x for own in self._local for x in own if id(x) not in keys):
            agreed = self._trainers.broadcast(dispatch.peek(each).copy())
            with no_grad():
                each.copy_(exchange.adopted(agreed))

    def _start(self, first_values: Flat) -> Message:
        described = [
            (type(each).__name__, adopting.options_of(each.defaults, each), len(each.param_groups))
            for each in self.optimizers
        ]
        common = {
            "optimizers": _plain.encode(described),
            "dtype": metadata.get_default_dtype().name,
        }
        parts = {
            rank: {each.key: each.part_on(rank) for each in self._served if rank in each.rows}
            for rank in self._servers
        }
        self._channel.ask({r: command("start", parts=own, **common) for r, own in parts.items()})
        return self._archive.load(self._flat() | first_values)

    @property
    def waiting_seconds(self) -> float:
        """How long this trainer has waited for other ranks."""
        return self._world.waiting_seconds - self._waited

    @property
    def traffic(self) -> tuple[int, int]:
        """The bytes that it has sent to the servers, and received from them."""
        return self._channel.sent, self._channel.received

    def _require_open(self) -> None:
        if self._is_closed:
            raise RuntimeError("the parameter servers have been closed")

    def _pull_rows(self, table: served.Served, ids: Array) -> Array:
        self._require_open()
        return pull_rows(self._channel, table, ids)

    def _step(self, i: int) -> None:
        self._require_open()
        if not 0 <= self.weight < math.inf:
            raise ValueError(f"a trainer's weight must be 0 or more, and finite, not {self.weight}")
        self._replica.require_unchanged()
        local, own = self._local[i], [each for each in self._served if each.optimizer == i]
        if reducer := self._reducers[i]:
            reducer.reduce(self.weight)
            if self.clip_value:
                clip_grad_value_(local, self.clip_value)
        squares = 0.0
        for each in local if self.clip_norm else ():
            if each.grad is not None:
                squares += gradients.sum_of_squares(Gradient.of(each.grad).values)
        norm = self._push(i, own, squares) if own else math.sqrt(squares)
        if local:
            if self.clip_norm:
                clip_grads_with_norm_(local, self.clip_norm, factories.tensor(norm))
            self._adopted[i].step_without([each.parameter for each in own])

    def _push(self, i: int, own: Sequence[served.Served], local_squares: float) -> float:
        """Returns the norm of the joined gradient, where local parameters need it."""
        arrays: dict[int, dict[str, Array]] = {rank: {} for each in own for rank in each.rows}
        for each in own:
            # The gradient of an empty batch may be NaN, which no weight would cancel.
            if self.weight and (grad := each.parameter.grad) is not None:
                gradient = Gradient.of(grad)
                for rank, rows in each.rows.items():
                    arrays[rank] |= gradient.within(rows).named(each.key)
        needs_norm = self.clip_norm and self._local[i]
        bound = 0 if needs_norm else self._world.plan.async_count
        head: dict[str, Any] = {"optimizer": i, "weight": float(self.weight), "bound": bound}
        if self._trainers.rank == 0:
            optimizer = self.optimizers[i]
            groups = [adopting.options_of(group, optimizer) for group in optimizer.param_groups]
            head |= {"groups": _plain.encode(groups), "servers": sorted(arrays)}
            head |= {"clip_value": self.clip_value, "clip_norm": self.clip_norm}
            head |= {"local_squares": local_squares, "step": self.step}
        replies = self._exchange({rank: command("push", x, **head) for rank, x in arrays.items()})
        return float(dict(replies[0].head["norms"]).get(i, math.nan))

    def _exchange(self, requests: Mapping[int, Message]) -> list[Message]:
        replies = self._channel.ask(requests)
        self._replica.take(replies)
        self.staleness = max(each.head["staleness"] for each in replies.values())
        return [*replies.values()]

    def synchronize(self) -> None:
        """Wait until all this trainer's steps have taken effect, and take the weights."""
        self._require_open()
        self._exchange(dict.fromkeys(self._servers, command("synchronize")))

    def save(self, folder: Path | None = None) -> State | None:
        """Have each process write its shard into a folder, or give trainer 0 the whole state."""
        self.synchronize()
        whole: list[State] = []

        def save() -> Message:
            if folder is None:
                whole.append(state.nested(self._archive.fetched(self._flat())))
            else:
                self._archive.save(self._flat(), folder)
            return Message({})

        self._by_trainer_0(save)
        return whole[0] if whole else None

    def load(self, source: State | Path | None) -> None:
        """Go on from what `save` gave or wrote. Only trainer 0's argument counts."""
        self.synchronize()
        self._trainers.barrier()  # nobody is still reading rows

        def load() -> Message:
            if source is None:
                raise TypeError("load: trainer 0 must give a state, or a folder of shards")
            if isinstance(source, State):
                flat, folder = state.flattened(source), None
            else:
                flat, folder = shards.Shards(source).flat(), source
            archive.require_fit(flat, self._flat(), [*map(served.members, self.optimizers)])
            return self._archive.load(flat, folder)

        self._install(load)

    def _install(self, fill_servers: Callable[[], Message]) -> None:
        for table in self.tables:
            for optimizer in self.optimizers:
                optimizer.state.pop(table, None)  # it was made for a table without rows
        weights, optimizers = archive.local_state(self._by_trainer_0(fill_servers))
        self._model.load_state_dict(weights, strict=False)
        for adopted, own in zip(self._adopted, optimizers, strict=True):
            with adopted.opened() as optimizer:
                optimizer.load_state_dict(own)
        self.synchronize()

    def _flat(self) -> Flat:
        optimizers = []
        for adopted in self._adopted:
            with adopted.opened() as optimizer:
                optimizers.append(optimizer.state_dict())
        return state.flattened(State(self._model.state_dict(), optimizers))

    def _by_trainer_0(self, work: Callable[[], Message]) -> Message:
        """All trainers get its result, or its error."""
        data = np.empty(0, np.uint8)
        if self._trainers.rank == 0:
            try:
                data = work().packed()
            except HARMLESS as error:
                data = Message.failed(error).packed()
        return Message.unpacked(self._trainers.within(math.inf).broadcast_bytes(data)).checked()

    def spoilt(self) -> str | None:
        """The name of a parameter on the servers that holds NaN, if any does."""
        self.synchronize()

        def search() -> Message:
            replies = self._channel.ask(dict.fromkeys(self._servers, command("spoilt")))
            keys = {key for reply in replies.values() for key in reply.head["keys"]}
            return Message({"name": next((x.name for x in self._served if x.key in keys), None)})

        name: str | None = self._by_trainer_0(search).head["name"]
        return name

    def close(self) -> None:
        """End the servers. The model keeps its last dense weights, and its tables are gone."""
        if not self._is_closed:
            self.synchronize()
            self._is_closed = True
            self._channel.ask(dict.fromkeys(self._servers, command("close")))
