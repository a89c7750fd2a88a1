"""Compiled kernels on disk. Whatever goes wrong here costs a compilation and nothing else.

An entry is a file named by the SHA-256 of its key. It holds `_MAGIC`, the SHA-256 of that name
and the payload together, and the payload. Loading damaged machine code would crash the process,
so an entry that does not verify counts as missing.
"""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

_MAGIC = b"rushlight kernel 1\n"
_DIGEST_BYTES = 32
#: Entries are spread over 256 folders, each with a share of this, so that trimming one is quick.
LIMIT_BYTES = 256 << 20
_BLOCK_BYTES = 4096
#: A payload that may be large is kept in parts of this size, which fall in different folders.
_PART_BYTES = 128 << 10
_MOST_PARTS = 128


class DiskCache:
    def __init__(self, root: Path | None) -> None:
        self._root = root

    def get(self, key: str) -> bytes | None:
        if self._root is None:
            return None
        path = _path(self._root, key)
        try:
            with path.open("rb") as file:
                content = file.read(LIMIT_BYTES // 256)
        except OSError:
            return None
        payload = content[len(_MAGIC) + _DIGEST_BYTES :]
        if content != _entry(path, payload):
            return None
        with suppress(OSError):
            os.utime(path)  # trimming drops the least recently used first
        return payload

    def put(self, key: str, payload: bytes) -> None:
        # One that overfills its folder would only push the others out, and then go itself.
        if self._root is None or len(payload) > LIMIT_BYTES // 256:
            return
        path = _path(self._root, key)
        with suppress(OSError):
            self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            handle, draft = tempfile.mkstemp(dir=path.parent)
            try:
                with os.fdopen(handle, "wb") as file:
                    file.write(_entry(path, payload))
                Path(draft).replace(path)  # atomic, so other processes see all of it or none
            finally:
                Path(draft).unlink(missing_ok=True)
            _trim(path.parent)

    def get_large(self, key: str) -> bytes | None:
        names = self.get(key)
        parts = [None] if names is None else list(map(self.get, names.decode().split()))
        return None if None in parts else b"".join(filter(None, parts))

    def put_large(self, key: str, payload: bytes) -> None:
        """Parts are named by their contents, so those of two writers cannot be mixed up."""
        parts = [payload[at : at + _PART_BYTES] for at in range(0, len(payload), _PART_BYTES)]
        if len(parts) <= _MOST_PARTS:
            names = [hashlib.sha256(part).hexdigest() for part in parts]
            for name, part in zip(names, parts, strict=True):
                self.put(name, part)
            self.put(key, " ".join(names).encode())


def _path(root: Path, key: str) -> Path:
    name = hashlib.sha256(key.encode()).hexdigest()
    return root / "kernels" / name[:2] / name


def _entry(path: Path, payload: bytes) -> bytes:
    return _MAGIC + hashlib.sha256(path.name.encode() + payload).digest() + payload


def _trim(folder: Path) -> None:
    entries = [(entry.stat(), entry) for entry in folder.iterdir()]
    used = 0
    for status, entry in sorted(entries, key=lambda pair: -pair[0].st_mtime_ns):
        used += -(-status.st_size // _BLOCK_BYTES) * _BLOCK_BYTES
        if used > LIMIT_BYTES // 256:
            entry.unlink(missing_ok=True)
