"""Write an object in PyTorch's formats, naming PyTorch's functions without importing them."""

from __future__ import annotations

import pickle
import struct
import sys
import zipfile
from collections import OrderedDict
from dataclasses import dataclass
from io import BytesIO
from typing import IO, Any, NoReturn

import numpy as np
from numpy.lib.stride_tricks import as_strided

from rushlight import dtypes
from rushlight.engine.storage import Storage
from rushlight.graph.primitive import Array
from rushlight.graph.shapes import is_dense, memory_order
from rushlight.io import _raw, _zip
from rushlight.nn.parameter import Parameter
from rushlight.serialization import _format
from rushlight.tensor import Tensor, copying, dispatch, metadata, placing, strides
from rushlight.tensor.sparse import exchange as sparse_exchange

_FOLDER = "archive"
#: Members start at multiples of this, so that they can be mapped.
_ALIGNMENT = 64
_PADDING_FIELD = struct.Struct("<2sH")
_ZIP64_FIELD_BYTES = 20


@dataclass(frozen=True)
class _Name:
    """Stands for something of PyTorch's in a pickle."""

    module: str
    name: str

    def __call__(self) -> NoReturn:
        raise TypeError("only a name")  # pickle insists that what rebuilds an object be callable


_REBUILD_TENSOR = _Name("torch._utils", "_rebuild_tensor_v2")


@dataclass(frozen=True)
class _Stored:
    """Stands for a storage in a pickle."""

    key: str
    storage: Storage
    dtype: dtypes.dtype

    @property
    def count(self) -> int:
        shape = self.storage.shape
        return _format.span(shape, strides.spelt(shape, self.storage.strides))


class _Pickler(pickle._Pickler):
    """Built on the pickler that is written in Python, since the other imports all that it names."""

    storages: dict[Storage, _Stored]
    #: What follows the reference to a storage.
    suffix: tuple[None, ...]
    write: Any

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        if isinstance(obj, dtypes.dtype):
            obj = _Name("torch", obj.name)
        if isinstance(obj, _Name):
            self.write(pickle.GLOBAL + f"{obj.module}\n{obj.name}\n".encode())
        else:
            super().save(obj, save_persistent_id)  # type: ignore[misc]

    def persistent_id(self, obj: Any) -> Any:
        if not isinstance(obj, _Stored):
            return None
        kind = _Name("torch", _format.STORAGE_CLASSES[obj.dtype])
        return "storage", kind, obj.key, obj.storage.device or "cpu", obj.count, *self.suffix

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Parameter):
            arguments: tuple[Any, ...] = obj.detach(), obj.requires_grad, OrderedDict()
            if state := copying.attached(obj):
                return _Name("torch._utils", "_rebuild_parameter_with_state"), (*arguments, state)
            return _Name("torch._utils", "_rebuild_parameter"), arguments
        if isinstance(obj, Tensor):
            rebuild, parts = self._dense(obj) if obj._sparse is None else _sparse(obj)
            if not (state := copying.attached(obj)) and type(obj) is Tensor:
                return rebuild, parts
            kind = _Name("torch", "Tensor") if type(obj) is Tensor else type(obj)
            return _Name("torch._tensor", "_rebuild_from_type_v2"), (rebuild, kind, parts, state)
        if isinstance(obj, metadata.Size):
            return _Name("torch", "Size"), (tuple(obj),)
        if isinstance(obj, placing.device):
            return _Name("torch", "device"), (str(obj),)
        if isinstance(obj, metadata.layout):
            return _Name("torch.serialization", "_get_layout"), (f"torch.{obj.name}",)
        return NotImplemented

    def _dense(self, tensor: Tensor) -> tuple[_Name, tuple[Any, ...]]:
        dispatch.notice(tensor)
        own = tensor if tensor._storage.dtype is tensor.dtype else tensor.detach().clone()
        stored = _Stored(str(len(self.storages)), own._storage, own.dtype)
        stored = self.storages.setdefault(own._storage, stored)
        geometry = own.storage_offset(), own._shape, own.stride()
        return _REBUILD_TENSOR, (stored, *geometry, tensor.requires_grad, OrderedDict())


def _sparse(tensor: Tensor) -> tuple[_Name, tuple[Any, ...]]:
    _, tensors, shape, is_sorted = sparse_exchange.state(tensor)
    parts = (*tensors, metadata.Size(shape), *([is_sorted] if tensor.is_sparse else []))
    return _Name("torch._utils", "_rebuild_sparse_tensor"), (tensor.layout, parts)


def _elements(storage: Storage) -> Array:
    """A storage's memory as PyTorch would lay it out."""
    array, layout = storage.peek(), storage.strides
    if layout is None or not array.size:
        return array
    if is_dense(array.shape, layout):
        return array.transpose(memory_order(array.shape, layout))
    flat = np.zeros(_format.span(array.shape, layout), array.dtype)
    bits = np.dtype((np.void, array.itemsize))
    steps = [stride * array.itemsize for stride in layout]
    as_strided(flat.view(bits), array.shape, steps)[...] = array.view(bits)
    return flat


class _Sink:
    """A file that is only written to, and whose positions count from the archive's start."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._position = file, 0

    def write(self, data: bytes) -> int:
        self._file.write(data)
        self._position += len(data)
        return len(data)

    def tell(self) -> int:
        return self._position

    def flush(self) -> None:
        if hasattr(self._file, "flush"):
            self._file.flush()


def _pickled(
    obj: object, module: Any, protocol: int, suffix: tuple[None, ...] = ()
) -> tuple[bytes, list[_Stored]]:
    kind: Any = _Pickler
    if module is not pickle:
        if not issubclass(module.Pickler, pickle._Pickler):
            raise NotImplementedError(
                "save: the option pickle_module is supported only for picklers written in Python"
            )
        kind = type("Pickler", (_Pickler, module.Pickler), {})
    if protocol in (0, 1):
        raise NotImplementedError("save: the option pickle_protocol is supported from 2 upwards")
    pickler = kind(buffer := BytesIO(), protocol)
    pickler.storages, pickler.suffix = {}, suffix
    pickler.dump(obj)
    return buffer.getvalue(), list(pickler.storages.values())


def write(file: IO[bytes], obj: object, pickle_module: Any, protocol: int) -> None:
    pickled, storages = _pickled(obj, pickle_module, protocol)
    records = {
        "data.pkl": pickled,
        "byteorder": sys.byteorder.encode(),
        "version": b"3\n",  # of PyTorch's container
        _format.VERSION_MEMBER: b"%d\n" % _format.VERSION,
    }
    sink: Any = _Sink(file)
    with zipfile.ZipFile(sink, "w") as archive:
        for name, content in records.items():
            _add(archive, sink.tell(), name, np.frombuffer(content, np.uint8))
        for each in storages:
            _add(archive, sink.tell(), f"data/{each.key}", _elements(each.storage))


def _add(archive: zipfile.ZipFile, position: int, name: str, array: Array) -> None:
    member = zipfile.ZipInfo(f"{_FOLDER}/{name}")
    is_large = array.nbytes > zipfile.ZIP64_LIMIT // 2
    header = _zip.LOCAL_HEADER.size + len(member.filename) + _PADDING_FIELD.size
    padding = -(position + header + is_large * _ZIP64_FIELD_BYTES) % _ALIGNMENT
    member.extra = _PADDING_FIELD.pack(b"FB", padding) + bytes(padding)
    with archive.open(member, "w", force_zip64=is_large) as stream:
        _raw.write_elements(stream, array)


def write_legacy(file: IO[bytes], obj: object, pickle_module: Any, protocol: int) -> None:
    """The format of PyTorch before 1.6: a row of pickles, then each storage's length and data."""
    # There a storage could be a view of another. Ours never is.
    pickled, storages = _pickled(obj, pickle_module, protocol, suffix=(None,))
    machine = {
        "protocol_version": _format.LEGACY_VERSION,
        "little_endian": sys.byteorder == "little",
        "type_sizes": {"short": 2, "int": 4, "long": 4},
    }
    for each in _format.LEGACY_MAGIC, _format.LEGACY_VERSION, machine:
        file.write(pickle.dumps(each, protocol))
    file.write(pickled + pickle.dumps([each.key for each in storages], protocol))
    for stored in storages:
        file.write(stored.count.to_bytes(_format.LEGACY_COUNT_BYTES, "little"))
        elements = _elements(stored.storage)
        _raw.write_elements(file, elements if sys.byteorder == "little" else elements.byteswap())
    _Sink(file).flush()
