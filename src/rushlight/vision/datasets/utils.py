"""Download, check and unpack the files of a data set."""

import hashlib
from pathlib import Path
from urllib.parse import urlsplit

from rushlight import _lazy
from rushlight.io._download import Checksum, fetch
from rushlight.vision.datasets.vision import Location

__all__ = [
    "calculate_md5",
    "check_integrity",
    "check_md5",
    "download_and_extract_archive",
    "download_url",
    "extract_archive",
]
__getattr__ = _lazy.submodules(__name__)


def calculate_md5(fpath: Location, chunk_size: int = 1 << 20) -> str:
    """A file's MD5 digest in hexadecimal. `chunk_size` is only a hint."""
    with Path(fpath).open("rb") as file:
        return str(hashlib.file_digest(file, Checksum("md5", "").hasher).hexdigest())


def check_md5(fpath: Location, md5: str) -> bool:
    return calculate_md5(fpath) == md5


def check_integrity(fpath: Location, md5: str | None = None) -> bool:
    """Whether a file exists and, if one is given, has this digest."""
    return Path(fpath).is_file() and (md5 is None or check_md5(fpath, md5))


def _destination(url: str, root: Location, filename: Location | None) -> Path:
    name = filename or urlsplit(url).path.rpartition("/")[2]
    if name in ("", ".", ".."):
        raise ValueError(f"download_url: {url} does not end in a name; pass filename")
    return Path(root).expanduser() / name


def download_url(
    url: str,
    root: Location,
    filename: Location | None = None,
    md5: str | None = None,
    max_redirect_hops: int = 3,
) -> None:
    """Fetch a file into `root`, unless it is there and intact. It appears whole or not at all."""
    if urlsplit(url).hostname in ("drive.google.com", "docs.google.com"):
        raise NotImplementedError("download_url: Google Drive is not built; use a browser")
    checksum = None if md5 is None else Checksum("md5", md5)
    fetch([url], _destination(url, root, filename), checksum, redirects=max_redirect_hops)


def extract_archive(
    from_path: Location, to_path: Location | None = None, remove_finished: bool = False
) -> Location:
    """Unpack a zip, tar, gz, bz2 or xz file, by default beside itself. Gives the folder.

    An archive with links, or with names that lead outside the folder, is refused.
    """
    from rushlight.vision.datasets import _archives

    archive = Path(from_path)
    folder = archive.parent if to_path is None else Path(to_path)
    _archives.unpack(archive, folder)
    if remove_finished:
        archive.unlink()
    return str(folder) if isinstance(from_path, str) else folder


def download_and_extract_archive(
    url: str,
    download_root: Location,
    extract_root: Location | None = None,
    filename: Location | None = None,
    md5: str | None = None,
    remove_finished: bool = False,
) -> None:
    """`download_url`, then `extract_archive`."""
    download_url(url, download_root, filename, md5)
    folder = Path(download_root if extract_root is None else extract_root).expanduser()
    extract_archive(_destination(url, download_root, filename), folder, remove_finished)
