"""Trainer 0's part in moving a state between the servers and itself, or between them and files.

Both ways deal in flat states. Of those, the *local* entries are the ones that no server holds.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rushlight.distributed._servers import placement, shards, state
from rushlight.distributed._servers.messages import Channel, Message, command
from rushlight.distributed._servers.served import Served
from rushlight.distributed._servers.shards import Piece, Stored
from rushlight.distributed._servers.state import Flat, Lazy
from rushlight.graph.primitive import Array
from rushlight.tensor import Tensor, exchange
from rushlight.utils.data import _plain

_LOCAL_FILE = "trainer.safetensors"


class Archive:
    def __init__(self, channel: Channel, servers: Sequence[int], served: Sequence[Served]) -> None:
        self._channel, self._servers = channel, servers
        self._by_key = {key: each for each in served for key in each.keys}
        self._by_slots = {each.slots: each for each in served}

    def _owner(self, key: str) -> Served | None:
        return self._by_key.get(key) or self._by_slots.get(key[: key.rindex("/") + 1])

    def _name(self, key: str) -> str:
        """What the servers call it."""
        return self._by_key[key].key if key in self._by_key else key

    def fetched(self, local: Flat) -> Flat:
        """The whole state, whose rows are fetched as they are read."""
        replies = self._channel.ask(dict.fromkeys(self._servers, command("describe", path=None)))
        held = {
            key: Lazy(x.parameter._shape, x.parameter.dtype, functools.partial(self._read, key, x))
            if isinstance(x, Served)
            else x
            for key, x in self._held(replies).items()
        }
        return local | held

    def _held(self, replies: dict[int, Message]) -> Flat:
        """Each entry that the servers have: its parameter if it has rows, or else its value."""
        held: Flat = dict(self._by_key)
        for reply in replies.values():
            held |= _plain.decode(reply.head["singles"])
            held |= {key: self._owner(key) for key in reply.head["rows"]}
        return held

    def _read(self, key: str, owner: Served, rows: range) -> Array:
        found = {rank: placement.find(rows, own) for rank, own in owner.rows.items()}
        requests = {
            rank: command("read", key=self._name(key), start=int(held[0]), stop=int(held[-1]) + 1)
            for rank, (_, held) in found.items()
            if len(held)
        }
        result = np.empty((len(rows), *owner.parameter._shape[1:]), owner.parameter.dtype.numpy)
        for rank, reply in self._channel.ask(requests).items():
            result[found[rank].sought] = reply.arrays["rows"]
        return result

    def save(self, local: Flat, folder: Path) -> None:
        if (folder / shards.INDEX).exists():  # a crash would leave neither the old nor the new
            raise FileExistsError(f"{folder} already holds shards; save to a new folder")
        files = {rank: f"server-{n}.safetensors" for n, rank in enumerate(self._servers)}
        paths = {rank: folder.absolute() / file for rank, file in files.items()}
        replies = self._channel.ask({r: command("describe", path=str(x)) for r, x in paths.items()})
        for path in paths.values():
            if not path.exists():
                raise OSError(f"{path} was written on another machine; all must share {folder}")
        flat, arrays = local | self._held(replies), {}
        for key, x in flat.items():
            if isinstance(x, Served):
                pieces = [Piece(files[r], self._name(key), rows) for r, rows in x.rows.items()]
                flat[key] = Stored(x.parameter._shape, x.parameter.dtype, pieces)
            elif isinstance(x, Lazy):
                arrays[key] = np.atleast_1d(x.whole())
                flat[key] = Stored(x.shape, x.dtype, [Piece(_LOCAL_FILE, key, x.rows)])
        digests = {files[rank]: reply.head["digest"] for rank, reply in replies.items()}
        digests[_LOCAL_FILE] = shards.write_shard(folder / _LOCAL_FILE, arrays)
        shards.write_index(folder, flat, digests)

    def load(self, flat: Flat, folder: Path | None = None) -> Message:
        """Fill the servers, from `folder` if the state is that folder's. Gives the local entries.

        Whatever can be wrong with files is found before anything changes.
        """
        owners = {key: self._owner(key) for key in flat}
        local = _as_message({key: flat[key] for key, owner in owners.items() if owner is None})
        rows: dict[int, list[str]] = {rank: [] for rank in self._servers}
        singles: dict[int, Flat] = {rank: {} for rank in self._servers}
        for key, owner in owners.items():
            for rank in owner.rows if owner and self._name(key) == key else ():
                if isinstance(flat[key], Lazy):
                    rows[rank].append(key)
                else:
                    singles[rank][key] = flat[key]
        installs = {r: command("install", singles=_plain.encode(x)) for r, x in singles.items()}
        ask, path = self._channel.ask, folder and str(folder.absolute())
        if path:
            ask({rank: command("open", folder=path, keys=own) for rank, own in rows.items()})
        ask(dict.fromkeys(self._servers, command("clear")))
        if path:
            ask(dict.fromkeys(self._servers, command("load")))
        else:
            for key in dict.fromkeys(key for own in rows.values() for key in own):
                self._upload(key, flat[key], owners[key])
        ask(installs)
        return local

    def _upload(self, key: str, values: Lazy, owner: Any) -> None:
        for run in placement.chunks(values.rows, values.shape):
            array = values.read(run)
            found = {rank: placement.find(run, own) for rank, own in owner.rows.items()}
            self._channel.ask(
                {
                    rank: command("write", {"rows": array[sought]}, key=key, start=int(held[0]))
                    for rank, (sought, held) in found.items()
                    if len(held)
                }
            )


def _as_message(flat: Flat) -> Message:
    arrays = {key: each.whole() for key, each in flat.items() if isinstance(each, Lazy)}
    values = {key: each for key, each in flat.items() if key not in arrays}
    return Message({"values": _plain.encode(values)}, arrays)


def local_state(message: Message) -> state.State:
    """What `Archive.load` gave."""
    arrays = {key: Lazy.of(exchange.adopted(each)) for key, each in message.arrays.items()}
    return state.nested(_plain.decode(message.head["values"]) | arrays)


def require_fit(given: Flat, own: Flat, parameters: Sequence[Sequence[Tensor]]) -> None:
    """`parameters` are those of each optimizer."""
    names = [{key for key in flat if key.startswith(state.MODEL)} for flat in (given, own)]
    for side, keys in ("saved state", names[1] - names[0]), ("model", names[0] - names[1]):
        if keys:
            raise ValueError(f"the {side} lacks {min(keys).removeprefix(state.MODEL)}")
    numbers = [
        [[group["params"] for group in x] for k, x in flat.items() if state.is_groups(k)]
        for flat in (given, own)
    ]
    if numbers[0] != numbers[1]:
        old, new = ([[len(group) for group in groups] for groups in each] for each in numbers)
        raise ValueError(f"the saved optimizers have groups of {old} parameters, and these {new}")
    shapes = {key: each.shape for key in names[1] if isinstance(each := own[key], Lazy)}
    slots = {
        state.slots_of(i, n): each._shape
        for i, listed in enumerate(parameters)
        for n, each in enumerate(listed)
    }
    for key, value in given.items():
        found = value.shape if isinstance(value, Lazy) else None
        is_slot = found is not None and key not in names[1]
        wanted = slots.get(key[: key.rindex("/") + 1]) if is_slot else shapes.get(key)
        if found != wanted:
            raise ValueError(f"{key} has the shape {found} in the saved state, and {wanted} here")
