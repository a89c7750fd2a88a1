"""Keep schedules and their kernels on disk, so that a new process need not compile them again.

An entry's key spells out what was compiled, for which processor, and by which source files. What
cannot be spelt so that every process reads it alike, such as a user's function, is not kept.
"""

from __future__ import annotations

import enum
import functools
import hashlib
import io
import marshal
import pickle
import sys
import zlib
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from types import FunctionType
from typing import Any

import llvmlite

from rushlight import caching, dtypes
from rushlight.backends.cpu.encode import Template
from rushlight.backends.disk_cache import DiskCache
from rushlight.compiler.schedule_cache import MOST_VARIANTS
from rushlight.compiler.symbols import Binder
from rushlight.graph import primitive
from rushlight.graph.primitive import Primitive
from rushlight.settings import settings

#: All the code that has a say in a schedule or a kernel.
_SOURCES = (
    *("dtypes.py", "ir/*.py", "graph/**/*.py", "compiler/**/*.py", "backends/cpu/*.py"),
    "tensor/distributions.py",  # it defines a primitive
)
_PLAIN = type(None), bool, int, float, complex, str, slice, range, enum.Enum, dtypes.dtype


class Archive:
    def __init__(self, *options: object) -> None:
        self._context = f"{sys.implementation.cache_tag} {llvmlite.__version__} {options}"

    def images(
        self, kernels: Sequence[Hashable], build: Callable[[list[Hashable]], list[bytes]]
    ) -> list[bytes]:
        """Kernels' object files, found without generating their sources if that can be."""
        disk, keys = DiskCache(settings.cache_dir), list(map(self._key, kernels))
        images = {n: image for n, key in enumerate(keys) if key and (image := disk.get(key))}
        missing = [n for n in range(len(kernels)) if n not in images]
        for n, image in zip(missing, build([kernels[n] for n in missing]), strict=True):
            images[n] = image
            if key := keys[n]:
                disk.put(key, image)
        return [images[n] for n in range(len(kernels))]

    def find(self, structure: Hashable, sizes: Sequence[int]) -> tuple[Binder, Template] | None:
        disk = DiskCache(settings.cache_dir)
        for entry in filter(None, map(disk.get_large, self._variant_keys(structure))):
            code, pickled = marshal.loads(zlib.decompress(entry))
            binder = FunctionType(code, {})
            if binder(*sizes) is not None:
                try:
                    return binder, pickle.loads(pickled)
                except KeyError:  # it names a primitive that this process has not defined
                    return None
        return None

    def keep(self, structure: Hashable, binder: Binder, template: Template) -> None:
        if not (keys := self._variant_keys(structure)):
            return
        disk, file = DiskCache(settings.cache_dir), io.BytesIO()
        try:
            _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(template)
        except (pickle.PicklingError, AttributeError):  # the second is for a local function
            return
        entry = zlib.compress(marshal.dumps((binder.__code__, file.getvalue())), 1)
        any_one = keys[zlib.crc32(entry) % len(keys)]
        disk.put_large(next((key for key in keys if disk.get_large(key) is None), any_one), entry)

    def _variant_keys(self, structure: Hashable) -> list[str]:
        key = self._key(structure)
        return [f"{key} {number}" for number in range(MOST_VARIANTS)] if key else []

    def _key(self, subject: Hashable) -> str | None:
        if settings.cache_dir is None or settings.debug or _fingerprint() is None:
            return None
        try:
            text = f"{_fingerprint()} {self._context} {_spelling(subject)}"
        except pickle.PicklingError:
            return None
        return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


@functools.cache
def _fingerprint() -> str | None:
    """A digest of the compiler's files, unless they may not be the ones that are running."""
    root, digest = Path(caching.__file__).parent, hashlib.sha256()
    try:
        paths = sorted(path for pattern in _SOURCES for path in root.glob(pattern))
        for path in paths:
            digest.update(path.read_bytes())
        is_current = paths and all(path.stat().st_mtime < caching.IMPORTED_AT for path in paths)
    except OSError:
        return None
    return digest.hexdigest() if is_current else None


def _spelling(thing: Any) -> str:
    if isinstance(thing, _PLAIN):
        return repr(thing)
    if isinstance(thing, tuple):
        return f"{type(thing).__name__}({','.join(map(_spelling, thing))})"
    if isinstance(thing, Primitive):
        return _name(thing)
    if isinstance(thing, type) and issubclass(thing, Exception):
        return f"{thing.__module__}.{thing.__qualname__}"
    raise pickle.PicklingError(f"{thing!r} has no lasting name")


def _name(op: Primitive) -> str:
    if primitive.named(op.name) is not op:
        raise pickle.PicklingError(f"another primitive is called {op}")
    return op.name


class _Pickler(pickle.Pickler):
    def reducer_override(self, thing: Any) -> Any:
        return (
            (primitive.named, (_name(thing),)) if isinstance(thing, Primitive) else NotImplemented
        )
