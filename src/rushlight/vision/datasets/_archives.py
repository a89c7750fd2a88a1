"""Unpack an archive without letting it write outside its folder, or leave half a file."""

import bz2
import gzip
import lzma
import shutil
import stat
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PureWindowsPath
from typing import IO, Any

from rushlight.io._errors import FormatError, shown
from rushlight.io._raw import PIECE_BYTES

#: A name, and the content unless it is a folder.
_Members = Iterator[tuple[str, IO[bytes] | None]]

_COMPRESSIONS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_TAR_SUFFIXES = frozenset({".tar", ".tgz", ".tbz", ".tbz2"})
_DAMAGE = (EOFError, OSError, tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def unpack(archive: Path, folder: Path) -> None:
    """Files appear in `folder` only once all of them have been read."""
    members = _members(archive)
    archive.stat()  # a missing file is no damaged one
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".rushlight-", dir=folder) as name:
        drafts = Path(name)
        try:
            _write(members, drafts)
        except (FormatError, *_DAMAGE) as error:
            raise RuntimeError(f"could not unpack {archive}: {error}") from None
        for draft in sorted(drafts.rglob("*")):
            target = folder / draft.relative_to(drafts)
            if draft.is_dir():
                target.mkdir(exist_ok=True)
            else:
                shutil.move(draft, target)


def _write(members: _Members, folder: Path) -> None:
    room = shutil.disk_usage(folder).free * 9 // 10
    for name, content in members:
        spelt = PureWindowsPath(name)  # which knows both separators, and drives
        if spelt.anchor or ".." in spelt.parts:
            raise FormatError(f"{shown(name)} would be written outside the folder")
        path = folder.joinpath(*spelt.parts)
        (path if content is None else path.parent).mkdir(parents=True, exist_ok=True)
        if content is not None:
            with content, path.open("wb") as file:
                while piece := content.read(PIECE_BYTES):
                    if (room := room - len(piece)) < 0:
                        raise FormatError("it would fill the disk")
                    file.write(piece)


def _members(archive: Path) -> _Members:
    suffixes = [each.lower() for each in archive.suffixes[-2:]] or [""]
    if suffixes[-1] == ".zip":
        return _of_zip(archive)
    if _TAR_SUFFIXES.intersection(suffixes):
        return _of_tar(archive)
    if opened := _COMPRESSIONS.get(suffixes[-1]):
        return iter([(archive.stem, opened(archive))])
    raise RuntimeError(f"could not unpack {archive}: it is not named as zip, tar, gz, bz2 or xz")


def _of_zip(archive: Path) -> _Members:
    with zipfile.ZipFile(archive) as opened:
        for member in opened.infolist():
            if stat.S_ISLNK(member.external_attr >> 16):
                raise FormatError(f"{shown(member.filename)} is a link")
            yield member.filename, None if member.is_dir() else opened.open(member)


def _of_tar(archive: Path) -> _Members:
    with tarfile.open(archive) as opened:
        for member in opened:
            if not member.isfile() and not member.isdir():
                raise FormatError(f"{shown(member.name)} is a link or a device")
            yield member.name, opened.extractfile(member)
        while opened.fileobj.read(PIECE_BYTES):  # the compression's checksum is at its end
            pass
