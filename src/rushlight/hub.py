"""Download weights by their address, into the folder where PyTorch keeps them too."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from rushlight import serialization
from rushlight.io._download import Checksum, fetch
from rushlight.serialization._api import MapLocation

__all__ = ["download_url_to_file", "get_dir", "load_state_dict_from_url", "set_dir"]

_Path = str | os.PathLike[str]
_chosen: str | None = None


def get_dir() -> str:
    """The folder given to `set_dir`, or else `hub` in `$TORCH_HOME` or `~/.cache/torch`."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "torch")
    return _chosen or str(Path(os.environ.get("TORCH_HOME") or usual, "hub").expanduser())


def set_dir(d: _Path) -> None:
    global _chosen
    _chosen = str(Path(d).expanduser())


def download_url_to_file(
    url: str, dst: _Path, hash_prefix: str | None = None, progress: bool = True
) -> None:
    """Fetch a file, whose SHA-256 must start with `hash_prefix`. One that is there is replaced."""
    checksum = Checksum("sha256", hash_prefix) if hash_prefix else None
    fetch([url], Path(dst).expanduser(), checksum, announce=progress, again=True)


def load_state_dict_from_url(
    url: str,
    model_dir: _Path | None = None,
    map_location: MapLocation = None,
    progress: bool = True,
    check_hash: bool = False,
    file_name: str | None = None,
    weights_only: bool = False,
) -> Any:
    """`load` a file that is fetched once. Unless `weights_only` is set, it can run any code.

    With `check_hash`, a name such as `model-1a2b3c4d.pth` gives the start of the file's SHA-256.
    """
    name = file_name or Path(urlsplit(url).path).name
    path = Path(model_dir or Path(get_dir(), "checkpoints"), name).expanduser()
    published = re.search(r"-([0-9a-f]+)\.", name) if check_hash else None
    fetch([url], path, Checksum("sha256", published[1]) if published else None, announce=progress)
    return serialization.load(path, map_location, weights_only=weights_only)
