"""Fetch a file so that it appears whole and verified, or not at all."""

import hashlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.error import URLError

from rushlight.io._atomic import replacing
from rushlight.io._raw import PIECE_BYTES

#: How long a server may stay silent.
TIMEOUT_SECONDS = 30.0


class DownloadError(URLError, RuntimeError):
    """No address gave the file. Scripts written for torchvision catch either base."""

    def __str__(self) -> str:
        return str(self.reason)


class Checksum(NamedTuple):
    algorithm: str
    #: The whole digest in hexadecimal, or as much of its start as is published.
    start: str

    def hasher(self) -> Any:
        return hashlib.new(self.algorithm, usedforsecurity=False)

    def matches(self, hasher: Any) -> bool:
        return str(hasher.hexdigest()).startswith(self.start.lower())


def is_intact(path: Path, checksum: Checksum | None) -> bool:
    if checksum is None or not path.is_file():
        return path.is_file()
    with path.open("rb") as file:
        return checksum.matches(hashlib.file_digest(file, checksum.hasher))


def fetch(
    urls: Sequence[str],
    path: Path,
    checksum: Checksum | None,
    *,
    announce: bool = True,
    redirects: int = 3,
    again: bool = False,
) -> None:
    """Try each address in turn, unless the file is there already and not wanted `again`."""
    from http.client import HTTPException

    if not again and is_intact(path, checksum):
        return None
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        failures = ""
        for url in urls:
            if announce:
                print(f"Downloading {url} to {path}", file=sys.stderr)
            try:
                return _copy(url, draft, checksum, redirects)
            except (OSError, HTTPException) as error:
                cause = error.reason if type(error) is URLError else error
                failures += f"  {url}: {cause}\n"
                draft.seek(0)
                draft.truncate()
        raise DownloadError(
            f"could not download {path.name}:\n{failures}If this machine has no network, fetch "
            f"the file on another and save it as {path.absolute()}"
        )


def _copy(url: str, draft: IO[bytes], checksum: Checksum | None, redirects: int) -> None:
    from urllib.request import HTTPRedirectHandler, Request, build_opener

    opener = build_opener(
        type("Redirects", (HTTPRedirectHandler,), {"max_redirections": redirects})
    )
    checksum = checksum or Checksum("md5", "")
    hasher, request = checksum.hasher(), Request(url, headers={"User-Agent": "rushlight"})
    with opener.open(request, timeout=TIMEOUT_SECONDS) as response:
        while piece := response.read(PIECE_BYTES):
            hasher.update(piece)
            draft.write(piece)
        if missing := getattr(response, "length", None):
            raise URLError(f"the connection closed {missing:,} bytes before the end")
    if not checksum.matches(hasher):
        raise URLError(f"its {checksum.algorithm} is {hasher.hexdigest()}, not {checksum.start}")
