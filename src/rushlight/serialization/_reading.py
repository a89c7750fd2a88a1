"""Read PyTorch's zip format, which is also ours, and the plain stream that it wrote before 1.6."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from io import BytesIO
from pickle import UnpicklingError
from typing import IO, Any, NamedTuple

from rushlight import dtypes
from rushlight.graph.primitive import Array
from rushlight.io import _raw, _safetensors, _zip
from rushlight.io._errors import FormatError, shown
from rushlight.serialization import _format, _rebuilding, _restricted
from rushlight.tensor import Tensor, exchange, placing

#: How a pickle of the magic number starts: with its protocol, or before protocol 2 as a long.
_PICKLE_STARTS = (b"\x80", b"L")


class Options(NamedTuple):
    map_location: Any
    mmap: bool
    #: None if the file is not trusted to run code.
    pickle_module: Any
    pickle_arguments: dict[str, Any]


class _Reference(NamedTuple):
    """How a pickle names a storage."""

    dtype: dtypes.dtype
    key: str
    location: str
    numel: int

    @classmethod
    def parse(cls, given: object) -> _Reference:
        match given:
            case ("storage", dtypes.dtype() as dtype, str(key), str(location), int(count), *view):
                if _raw.is_count(count) and all(each is None for each in view):
                    return cls(dtype, key, location, count)
        raise FormatError("the pickle refers to something that is not a storage")


def read(file: IO[bytes], options: Options, suffix: str) -> Any:
    """The content goes before the suffix, since `save` writes an archive under any name."""
    start = file.tell()
    magic = file.read(len(_zip.MAGIC))
    if not magic:
        raise EOFError("load: the file is empty, or has been read to its end")
    file.seek(start)
    if magic == _zip.MAGIC:
        return _read_zip(file, options)
    if suffix == ".safetensors":
        return _read_safetensors(file, options)
    if not magic.startswith(_PICKLE_STARTS):
        raise UnpicklingError(
            f"load: the file starts with {magic!r}, so it was not written by save or torch.save; "
            "rushlight.io.read takes arrays, tables and images"
        )
    return _read_legacy(file, options)


def _read_safetensors(file: IO[bytes], options: Options) -> dict[str, Tensor]:
    return {
        name: exchange.adopted(array, None, _device(array, "cpu", options.map_location))
        for name, array in _safetensors.read(file, mmap=options.mmap).items()
    }


def _read_zip(file: IO[bytes], options: Options) -> Any:
    archive = _zip.Archive(file)
    folder = next(iter(archive.members), "").partition("/")[0]

    def text(name: str, default: str) -> str:
        if f"{folder}/{name}" not in archive.members:
            return default
        return archive.read(f"{folder}/{name}")[:32].tobytes().decode("latin-1").strip()

    if (version := text(_format.VERSION_MEMBER, "1")) != str(_format.VERSION):
        raise FormatError(
            f"it has format version {shown(version)}, and this Rushlight reads only version "
            f"{_format.VERSION}; upgrade Rushlight"
        )
    if f"{folder}/constants.pkl" in archive.members:
        raise FormatError("it is a TorchScript program; save the model's state_dict() instead")
    if f"{folder}/data.pkl" not in archive.members:
        raise FormatError("it is a zip file but no checkpoint; read npz with rushlight.io.read")
    if (order := text("byteorder", "little")) not in ("little", "big"):
        raise FormatError(f"its byte order is {shown(order)}")

    def elements(storage: _Reference) -> Array:
        name, shape = f"{folder}/data/{storage.key}", (storage.numel,)
        _raw.require_size(shape, storage.dtype.itemsize, archive.size(name))
        raw = archive.read(name, mmap=options.mmap)
        return _raw.decoded(raw, storage.dtype.numpy, shape, swap=order != sys.byteorder)

    return _unpickled(BytesIO(archive.read(f"{folder}/data.pkl").data), elements, options)


class _Bounded:
    """A file that never sets aside more memory for a read than it has bytes left."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._size = file, _raw.bytes_left(file)
        self.readline = file.readline

    def read(self, count: int) -> bytes:
        return self._file.read(min(count, self._size))


def _read_legacy(file: IO[bytes], options: Options) -> Any:
    """Three pickles of preamble, the object, the storages' keys, then each one's size and data."""
    stream: Any = _Bounded(file)
    named: dict[str, _Reference] = {}

    def note(given: object) -> None:
        # A whole module names its classes in this way too, with their source code.
        if isinstance(given, tuple) and given[:1] == ("storage",):
            storage = _Reference.parse(given)
            named.setdefault(storage.key, storage)

    def surveyed() -> Any:
        return _restricted.Surveyor(note, "latin-1").load(stream)

    if surveyed() != _format.LEGACY_MAGIC or surveyed() != _format.LEGACY_VERSION:
        raise FormatError("it was not written by save or torch.save")
    if options.mmap:
        raise FormatError("mmap needs the zip format; load the file without it and save it again")
    surveyed()
    start = file.tell()
    # Only the object knows each storage's dtype, without which the data cannot be told apart.
    surveyed()
    keys = surveyed()
    if not isinstance(keys, list) or not all(isinstance(key, str) for key in keys):
        raise FormatError("damaged: the list of storages is missing")
    if sorted(keys) != sorted(named):
        raise FormatError("damaged: the storages that it holds are not those that it uses")
    sizes = [named[key].numel * named[key].dtype.itemsize for key in keys]
    claimed, held = sum(sizes) + _format.LEGACY_COUNT_BYTES * len(keys), _raw.bytes_left(file)
    if claimed > held:
        raise FormatError(f"truncated: its storages take {claimed} bytes, but {held} follow")
    arrays = {}
    for key, size in zip(keys, sizes, strict=True):
        dtype, _, _, count = named[key]
        if int.from_bytes(file.read(_format.LEGACY_COUNT_BYTES), "little") != count:
            raise FormatError(f"damaged: the storage {shown(key)} has two different sizes")
        raw = _raw.read_bytes(file, size)
        arrays[key] = _raw.decoded(raw, dtype.numpy, (count,), swap=sys.byteorder == "big")
    end = file.tell()
    file.seek(start)
    result = _unpickled(stream, lambda storage: arrays.pop(storage.key), options)
    file.seek(end)
    return result


def _unpickled(file: IO[bytes], elements: Callable[[_Reference], Array], options: Options) -> Any:
    loaded: dict[str, _rebuilding.Loaded] = {}

    def storage(given: object) -> _rebuilding.Loaded:
        named = _Reference.parse(given)
        if named.key not in loaded:
            flat = elements(named)
            device = _device(flat, named.location, options.map_location)
            loaded[named.key] = _rebuilding.Loaded(flat, device)
        found = loaded[named.key]
        if named.numel == found.count == 0:  # PyTorch lets these have several dtypes
            return found.empty(named.dtype)
        if (found.dtype, found.count) != (named.dtype, named.numel):
            raise FormatError(f"the storage {shown(named.key)} has two dtypes or two sizes")
        return found

    arguments = {"encoding": "utf-8"} | options.pickle_arguments
    if options.pickle_module is None:
        if unused := sorted(arguments.keys() - {"encoding"}):
            raise TypeError(f"load: {unused[0]} is no option of load with weights_only=True")
        return _restricted.Unpickler(storage, arguments["encoding"]).load(file)

    class Trusting(options.pickle_module.Unpickler):  # type: ignore[misc, name-defined]
        persistent_load = staticmethod(storage)

        def find_class(self, module: str, name: str) -> Any:
            if module.partition(".")[0] != "torch":
                return super().find_class(module, name)
            known = _rebuilding.FUNCTIONS | _rebuilding.CONSTANTS
            if (full := f"{module}.{name}") not in known:
                raise UnpicklingError(f"load: {_rebuilding.lacking(full)}")
            return known[full]

    try:
        return Trusting(file, **arguments).load()
    finally:
        loaded.clear()  # the class lives until the next garbage collection


def _device(elements: Array, saved: str, map_location: Any) -> str:
    """The engine's name for the device that a storage goes to."""
    where: Any = saved
    if isinstance(map_location, Mapping):
        where = map_location.get(saved, saved)
    elif isinstance(map_location, str | placing.device):
        where = map_location
    elif isinstance(map_location, bytes):
        where = map_location.decode()
    elif callable(map_location):
        moved = map_location(exchange.adopted(elements.view()), saved)
        if not isinstance(moved, Tensor | None):
            raise TypeError(f"load: map_location must return the storage or None, not {moved!r}")
        where = saved if moved is None else moved.device
    elif map_location is not None:
        raise TypeError(
            f"load: map_location must be a device, a dict or a function, not {map_location!r}"
        )
    try:
        return placing.located(where)
    except RuntimeError as error:
        raise RuntimeError(
            f"load: a tensor saved on {shown(saved)} cannot go to {shown(str(where))}; pass "
            f"map_location='cpu' to load it on the CPU. The cause: {error}"
        ) from None
