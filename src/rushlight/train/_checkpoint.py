"""One checkpoint: a folder with two safetensors files, and a JSON file that vouches for them."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from rushlight import io
from rushlight.io import _sealed
from rushlight.tensor import Tensor, dispatch, exchange
from rushlight.tensor.sparse.construction import sparse_coo_tensor
from rushlight.train._errors import JobError
from rushlight.utils.data import _plain

FORMAT, VERSION = "rushlight checkpoint", 1
INDEX, WEIGHTS, STATE = "checkpoint.json", "model.safetensors", "state.safetensors"

_DENSE, _SPARSE = "$tensor", "$sparse"


class DamageError(JobError):
    """A checkpoint's files are not those that were written."""


class Checkpoint(NamedTuple):
    #: The model's `state_dict`.
    weights: Mapping[str, Any]
    #: All else: the flags, and the states of the job, the optimizers and the loader.
    state: Mapping[str, Any]
    #: If parameter servers wrote the weights and the optimizers' states, the folder that has them.
    shards: Path | None = None

    def whole(self) -> Checkpoint:
        if self.shards is None:
            return self
        from rushlight.distributed._servers import assemble

        weights, optimizers = assemble(self.shards)
        return Checkpoint(weights, {**self.state, "optimizers": optimizers})


class Packed(NamedTuple):
    """A checkpoint with its tensors taken out of their containers, by file and by name."""

    outline: Any
    tensors: dict[str, dict[str, Tensor]]

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Packed:
        weights: dict[str, Tensor] = {}
        others: dict[str, Tensor] = {}
        parts = _outlined(checkpoint.weights, "", weights), _outlined(checkpoint.state, "", others)
        try:
            return cls(_plain.encode(parts), {WEIGHTS: weights, STATE: others})
        except TypeError as error:
            raise JobError(f"the checkpoint cannot be saved: {error}") from None

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for file in self.tensors.values() for each in file.values())

    def copied(self) -> Packed:
        """One that later steps do not change."""
        tensors = {
            file: {name: exchange.adopted(dispatch.peek(x).copy()) for name, x in own.items()}
            for file, own in self.tensors.items()
        }
        return Packed(self.outline, tensors)

    def unpacked(self) -> Checkpoint:
        weights, state = _plain.decode(self.outline)
        return Checkpoint(
            _filled(weights, self.tensors[WEIGHTS]), _filled(state, self.tensors[STATE])
        )

    def write(self, folder: Path) -> None:
        for file, tensors in self.tensors.items():
            io.write(folder / file, tensors, metadata={"format": "pt"})
        digests = {file: _sealed.digest(folder / file) for file in self.tensors}
        _sealed.write(folder / INDEX, FORMAT, VERSION, {"files": digests, "contents": self.outline})


def _outlined(value: Any, name: str, tensors: dict[str, Tensor]) -> Any:
    if isinstance(value, Tensor) and value.is_sparse:
        parts = [value._indices(), value._values(), list(value.shape), value.is_coalesced()]
        return {_SPARSE: _outlined(parts, name, tensors)}
    if isinstance(value, Tensor):
        while name in tensors:
            name += "'"
        tensors[name] = value.detach()
        return {_DENSE: name}
    prefix = f"{name}/" if name else ""
    if isinstance(value, Mapping):
        return {key: _outlined(each, f"{prefix}{key}", tensors) for key, each in value.items()}
    if isinstance(value, list | tuple) and not all(type(each) in (int, str) for each in value):
        items = [_outlined(each, f"{prefix}{n}", tensors) for n, each in enumerate(value)]
        return items if isinstance(value, list) else tuple(items)
    return value


def _filled(value: Any, tensors: Mapping[str, Tensor]) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(_filled(each, tensors) for each in value)
    if not isinstance(value, dict):
        return value
    if value.keys() == {_DENSE}:
        return tensors[value[_DENSE]]
    if value.keys() == {_SPARSE}:
        *parts, is_coalesced = _filled(value[_SPARSE], tensors)
        return sparse_coo_tensor(*parts, is_coalesced=is_coalesced)
    return {key: _filled(each, tensors) for key, each in value.items()}


def read(folder: Path) -> Checkpoint:
    try:
        index = _read_index(folder)
        for file in (WEIGHTS, STATE):
            if _sealed.digest(folder / file) != index["files"][file]:
                raise DamageError(f"{folder} is damaged: {file} does not match its checksum")
    except (FileNotFoundError, IsADirectoryError) as error:
        raise DamageError(f"{folder} is damaged: it lacks {Path(error.filename).name}") from None
    tensors = {file: io.read(folder / file) for file in (WEIGHTS, STATE)}
    checkpoint = Packed(index["contents"], tensors).unpacked()
    if not checkpoint.state.get("sharded"):
        return checkpoint
    from rushlight.distributed._servers import ShardError, verify

    try:
        verify(folder)
    except ShardError as error:
        raise DamageError(f"{folder} is damaged: {error}") from None
    return checkpoint._replace(shards=folder)


def _read_index(folder: Path) -> dict[str, Any]:
    try:
        index = _sealed.read(folder / INDEX, FORMAT, VERSION)
    except _sealed.LaterVersionError as error:
        raise JobError(str(error)) from None
    if index is None:
        raise DamageError(f"{folder} is damaged: {INDEX} is cut short or altered")
    return index
