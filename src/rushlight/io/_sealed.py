"""A JSON index that names its format and version, and carries a checksum of the rest."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rushlight.io._atomic import replacing

_LARGEST = 1 << 30


class LaterVersionError(ValueError):
    """A later release has written it."""


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _seal(body: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(body).encode()).hexdigest()


def write(path: Path, form: str, version: int, body: Mapping[str, Any]) -> None:
    index = {"format": form, "version": version, "sha256": _seal(body), **body}
    with replacing(path) as file:
        file.write(json.dumps(index).encode())


def read(path: Path, form: str, version: int) -> dict[str, Any] | None:
    """The body, or None if the file is cut short or altered."""
    try:
        index = json.loads(path.read_bytes()) if path.stat().st_size <= _LARGEST else None
    except (ValueError, RecursionError):
        return None
    match index:
        case {"format": name, "version": int(found)} if name == form and found > version:
            raise LaterVersionError(
                f"{path.parent} is a {form} of version {found}, and this release reads up to "
                f"version {version}; upgrade Rushlight"
            )
        case {"format": name, "version": int(), "sha256": seal, **rest} if name == form:
            body = {str(key): each for key, each in rest.items()}
            return body if seal == _seal(body) else None
    return None
