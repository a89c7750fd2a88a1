"""The life of a server rank: answer the trainers until they have all closed.

An update is made when every trainer has pushed its gradients for it. A trainer's push is answered,
and so the trainer goes on, once the updates are at most `async_count` behind its pushes.
"""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rushlight import dtypes
from rushlight.distributed._requests import progress
from rushlight.distributed._servers import gradients, shards
from rushlight.distributed._servers.foresight import Foresight
from rushlight.distributed._servers.gradients import Gradient
from rushlight.distributed._servers.messages import HARMLESS, NORM, REPLY, REQUEST, Channel, Message
from rushlight.distributed._servers.meter import Meter, Status
from rushlight.distributed._servers.store import Store
from rushlight.distributed._world import World
from rushlight.tensor import dispatch, metadata
from rushlight.utils.data import _plain


def serve(world: World, report: Callable[[Status], object]) -> None:
    """Hold what trainer 0 gives this rank. `report` is called every `log_period_server` updates."""
    _Server(world, report).run()


class _Push(NamedTuple):
    message: Message
    staleness: int


class _Trainer:
    """What a server knows of one. Counts are for each optimizer."""

    def __init__(self, rank: int) -> None:
        self.rank, self.has_closed = rank, False
        self.pushes: deque[_Push] = deque()
        self.pushed: Counter[int] = Counter()
        #: The updates that had been made when it was last given weights.
        self.saw: Counter[int] = Counter()
        #: The updates that must be made before it is answered, if it is waiting.
        self.awaits: Counter[int] | None = None
        #: The dense parameters whose values here are not those that it has.
        self.outdated: set[str] = set()


class _Server:
    def __init__(self, world: World, report: Callable[[Status], object]) -> None:
        self._world, self._report = world, report
        self._channel = Channel(world.all)
        self._meter = Meter(self._channel)
        self._trainers = [_Trainer(rank) for rank in world.trainer_ranks]
        self._store = Store({}, [])
        self._foresight = Foresight(self._store)
        self._applied: Counter[int] = Counter()
        #: For each optimizer, the norm of its last gradient, if that was clipped.
        self._norms: dict[int, float] = {}

    def run(self) -> None:
        while not all(each.has_closed for each in self._trainers):
            trainer = self._next()
            self._handle(trainer, self._channel.receive(trainer.rank, REQUEST))
            while all(each.pushes for each in self._trainers):
                self._update([each.pushes.popleft() for each in self._trainers])
            self._answer_those_due()
        for sent in [self._channel.send(Message({}), x.rank, REPLY) for x in self._trainers]:
            sent.wait()

    def _next(self) -> _Trainer:
        trainers, group = self._trainers, self._world.all
        late = [each for each in trainers if not each.pushes]
        if len(late) < len(trainers) and (gone := [x.rank for x in late if x.has_closed]):
            raise progress.blame(gone[0], "has finished, but other trainers have taken more steps")
        limit = group.timeout if any(each.awaits is not None for each in trainers) else math.inf
        ranks = [each.rank for each in late]
        message = progress.until(lambda: group.probe(REQUEST), "a step", lambda: ranks, limit)
        return trainers[message.source]

    def _handle(self, trainer: _Trainer, message: Message) -> None:
        match message.head:
            case {"do": "push", "optimizer": i, "bound": bound}:
                trainer.pushes.append(_Push(message, trainer.pushed[i] - trainer.saw[i]))
                trainer.pushed[i] += 1
                trainer.awaits = Counter({i: trainer.pushed[i] - bound})
            case {"do": "synchronize"}:
                trainer.awaits = trainer.pushed.copy()
            case {"do": "close"}:
                trainer.has_closed = True
            case _:
                try:
                    reply = self._answer(message)
                except HARMLESS as error:
                    reply = Message.failed(error)
                self._channel.send(reply, trainer.rank, REPLY)

    def _answer(self, message: Message) -> Message:
        store = self._store
        match message.head:
            case {"do": "rows", "key": key}:
                table = dispatch.peek(store.weights[key])
                return Message({}, {"rows": table.take(message.arrays["ids"], 0)})
            case {"do": "start", "parts": parts, "optimizers": optimizers, "dtype": name}:
                metadata.set_default_dtype(dtypes.named(name))  # which step counts follow
                self._store = Store(parts, _plain.decode(optimizers))
            case {"do": "spoilt"}:
                return Message({"keys": store.spoilt()})
            case {"do": "describe", "path": path}:
                return Message(self._described(path))
            case {"do": "read", "key": key, "start": start, "stop": stop}:
                return Message({}, {"rows": store.flat()[key][start:stop]})
            case {"do": "open", "folder": folder, "keys": keys}:
                store.open(Path(folder), keys)
            case {"do": "clear"}:
                store.clear()
            case {"do": "write", "key": key, "start": start}:
                store.write(key, start, message.arrays["rows"])
            case {"do": "load"}:
                store.load()
            case {"do": "install", "singles": singles}:
                store.install(_plain.decode(singles))
                self._foresight = Foresight(store)
                self._outdate(store.parts)
                self._meter.restart()
            case head:
                raise RuntimeError(f"a server does not know the request {head.get('do')!r}")
        return Message({})

    def _described(self, path: str | None) -> dict[str, Any]:
        """The keys that have rows, and the values of the others. A path has the rows saved."""
        flat = self._store.flat()
        arrays = {key: each for key, each in flat.items() if isinstance(each, np.ndarray)}
        return {
            "rows": [*arrays],
            "singles": _plain.encode({k: x for k, x in flat.items() if k not in arrays}),
            "digest": path and shards.write_shard(Path(path), arrays),
        }

    def _outdate(self, keys: Iterable[str]) -> None:
        dense = [key for key in keys if not self._store.parts[key].is_table]
        for trainer in self._trainers:
            trainer.outdated.update(dense)

    def _update(self, pushes: Sequence[_Push]) -> None:
        messages = [each.message for each in pushes]
        head = messages[0].head
        for rank, each in enumerate(messages):
            if each.head["optimizer"] != head["optimizer"]:
                raise progress.blame(rank, "steps its optimizers in another order than trainer 0")
        with np.errstate(all="ignore"):
            found = self._clipped(self._joined(messages), head)
        i, groups, plan = head["optimizer"], _plain.decode(head["groups"]), self._world.plan
        with self._foresight.watching(i, groups, found if plan.async_count else ()):
            self._store.update(i, groups, found)
        self._applied[i] += 1
        self._outdate(found)
        self._meter.count([each.staleness for each in pushes])
        if plan.log_period_server and self._meter.updates % plan.log_period_server == 0:
            self._report(self._meter.read(head["step"]))

    def _joined(self, messages: Sequence[Message]) -> dict[str, Gradient]:
        total, found = sum(each.head["weight"] for each in messages), {}
        for key, weight in self._store.weights.items():
            parts = [
                (head["weight"] / total, Gradient.among(arrays, key))
                for head, arrays in messages
                if key in arrays
            ]
            if parts:
                found[key] = gradients.joined(parts, weight._shape)
        return found

    def _clipped(self, found: dict[str, Gradient], head: Any) -> dict[str, Gradient]:
        """The arrays are this update's own, so they are changed in place."""
        arrays = [each.values for each in found.values()]
        for each in arrays if (limit := head["clip_value"]) else ():
            each.clip(-limit, limit, out=each)
        if head["clip_norm"]:
            squares = self._summed(sum(map(gradients.sum_of_squares, arrays)), head["servers"])
            norm = self._norms[head["optimizer"]] = math.sqrt(squares + head["local_squares"])
            factor = float(np.minimum(head["clip_norm"] / (norm + 1e-6), 1))
            for each in arrays:
                each *= factor
        return found

    def _summed(self, own: float, servers: Sequence[int]) -> float:
        """All of them are making this update, since a trainer sends to all before it waits."""
        me, channel = self._world.all.rank, self._channel
        for rank in set(servers) - {me}:
            channel.send(Message({"sum": own}), rank, NORM)
        return sum(own if x == me else float(channel.receive(x, NORM).head["sum"]) for x in servers)

    def _answer_those_due(self) -> None:
        for trainer in self._trainers:
            if trainer.awaits is None or trainer.awaits - self._applied:
                continue
            leads = trainer.pushed - self._applied
            head = {"staleness": max(leads.values(), default=0), "norms": [*self._norms.items()]}
            weights = {key: dispatch.peek(self._store.weights[key]) for key in trainer.outdated}
            foreseen = self._foresight.ahead(leads)
            self._channel.send(Message(head, weights | foreseen), trainer.rank, REPLY)
            trainer.awaits, trainer.saw, trainer.outdated = None, self._applied.copy(), {*foreseen}
