"""A state as one safetensors file for each process, and an index of whose rows lie where."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rushlight import dtypes
from rushlight.distributed._servers import placement, state
from rushlight.distributed._servers.state import Flat, Lazy, State
from rushlight.graph.primitive import Array, Shape
from rushlight.io import FormatError, _safetensors, _sealed
from rushlight.io._atomic import replacing
from rushlight.utils.data import _plain

FORMAT, VERSION, INDEX = "rushlight sharded state", 1, "shards.json"


class ShardError(ValueError):
    """The files are not those that were written."""


class Piece(NamedTuple):
    file: str
    #: What the file calls it.
    key: str
    rows: range


class Stored(NamedTuple):
    """Stands for a tensor in the flat state that an index holds."""

    shape: Shape
    dtype: dtypes.dtype
    pieces: Sequence[Piece]


def write_shard(path: Path, arrays: Mapping[str, Array]) -> str:
    """Returns its checksum."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        _safetensors.write(file, arrays)
    return _sealed.digest(path)


def write_index(folder: Path, flat: Flat, digests: Mapping[str, str]) -> None:
    """This comes last, so a folder that has an index is whole."""
    body = {"files": dict(digests), "state": {key: _entry(each) for key, each in flat.items()}}
    _sealed.write(folder / INDEX, FORMAT, VERSION, body)


def _entry(value: Any) -> dict[str, Any]:
    if not isinstance(value, Stored):
        return {"value": _plain.encode(value)}
    pieces = [[file, key, *placement.as_list(rows)] for file, key, rows in value.pieces]
    return {"shape": list(value.shape), "dtype": value.dtype.name, "pieces": pieces}


class Shards:
    """A saved state. Each file is checked, and mapped into memory, when it is first needed."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._opened = folder, dict[str, dict[str, Array]]()
        body = self._read_index()
        try:
            self._digests = dict(body["files"])
            self._entries = {key: self._parsed(each) for key, each in body["state"].items()}
        except (AttributeError, LookupError, TypeError, ValueError):
            raise self._damage(f"{INDEX} does not describe a state") from None

    def flat(self) -> Flat:
        return {
            key: Lazy(x.shape, x.dtype, functools.partial(self._read, x))
            if isinstance(x, Stored)
            else x
            for key, x in self._entries.items()
        }

    def check(self, rows: Mapping[str, range] | None = None) -> None:
        """Raise now if reading these rows of these tensors, by default everything, would."""
        for name in self._digests if rows is None else ():
            self._file(name)
        for key in self._entries if rows is None else rows:
            for piece in stored.pieces if isinstance(stored := self._entries[key], Stored) else ():
                if rows is None or placement.may_meet(rows[key], piece.rows):
                    self._array(stored, piece)

    def _read(self, stored: Stored, rows: range) -> Array:
        result = np.empty((len(rows), *stored.shape[1:]), stored.dtype.numpy)
        covered = np.zeros(len(rows), bool)
        for piece in stored.pieces:
            if placement.may_meet(rows, piece.rows):
                sought, held = placement.find(rows, piece.rows)
                result[sought], covered[sought] = self._array(stored, piece)[held], True
        if not covered.all():
            raise self._damage(f"no file has row {rows[covered.argmin()]} of a tensor")
        return result

    def _array(self, stored: Stored, piece: Piece) -> Array:
        array = self._file(piece.file).get(piece.key)
        shape = (len(piece.rows), *stored.shape[1:])
        if array is None or array.shape != shape or array.dtype != stored.dtype.numpy:
            raise self._damage(f"{piece.file} lacks {piece.key!r} as {INDEX} describes it")
        return array

    def _file(self, name: str) -> dict[str, Array]:
        if name not in self._opened:
            path = self._folder / name
            if path.name != name or not path.is_file():
                raise self._damage(f"it lacks {name}")
            if _sealed.digest(path) != self._digests[name]:
                raise self._damage(f"{name} does not match its checksum")
            try:
                with path.open("rb") as file:
                    self._opened[name] = _safetensors.read(file, mmap=True)
            except FormatError as error:
                raise self._damage(f"{name}: {error}") from None
        return self._opened[name]

    def _parsed(self, entry: Any) -> Any:
        if "value" in entry:
            return _plain.decode(entry["value"])
        shape = tuple(entry["shape"])
        pieces = [Piece(file, key, range(*rows)) for file, key, *rows in entry["pieces"]]
        is_sound = (
            all(type(size) is int and size >= 0 for size in shape)
            and pieces
            and sum(len(x.rows) for x in pieces) == placement.as_rows(shape)[0]
            and all(x.file in self._digests and x.rows.step > 0 for x in pieces)
        )
        if not is_sound:
            raise ValueError
        return Stored(shape, dtypes.named(entry["dtype"]), pieces)

    def _read_index(self) -> Any:
        path = self._folder / INDEX
        if not path.is_file():
            raise self._damage(f"it lacks {INDEX}")
        if (body := _sealed.read(path, FORMAT, VERSION)) is None:
            raise self._damage(f"{INDEX} is cut short or altered")
        return body

    def _damage(self, reason: str) -> ShardError:
        return ShardError(f"{self._folder} is damaged: {reason}")


def verify(folder: Path) -> None:
    """Raise `ShardError` unless every file is as it was written. No tensor is loaded."""
    Shards(folder).check()


def assemble(folder: Path) -> State:
    """The ordinary `state_dict`s of the model and its optimizers, whole. It needs no MPI."""
    shards = Shards(folder)
    shards.check()
    return state.nested(shards.flat())
