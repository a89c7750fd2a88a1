"""Serve a job's data files to workers that share no file system with the launching host.

A request names a path below one of the served ones, and carries the job's token. The answer is a
file's bytes, or for a folder the names of all the files in it, as JSON.
"""

from __future__ import annotations

import atexit
import hmac
import http.client
import json
import os
import secrets
import shutil
import tempfile
import threading
import urllib.parse
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from rushlight.distributed._plan import Plan

_ADDRESS, _TOKEN = "LAUNCH_DATA_ADDRESS", "LAUNCH_DATA_TOKEN"
_FOLDER = "application/json"

_copies: dict[Path, Path] = {}


@contextmanager
def served(paths: Sequence[Path], host: str, port: int) -> Iterator[dict[str, str]]:
    """Gives the variables by which `fetched` finds the server."""
    roots, token = [each.resolve() for each in paths], secrets.token_hex(32)

    def is_served(path: Path) -> bool:
        return any(map(path.resolve().is_relative_to, roots))

    class Handler(BaseHTTPRequestHandler):
        timeout = 60

        def do_GET(self) -> None:
            given = self.headers.get("Authorization", "")
            if not hmac.compare_digest(given.encode(), f"Bearer {token}".encode()):
                self.send_error(403)
                return
            path = Path(os.fsdecode(urllib.parse.unquote_to_bytes(self.path)))
            with suppress(OSError, ValueError, RuntimeError):
                if is_served(path) and path.is_dir():
                    files = [x for x in path.rglob("*") if x.is_file() and is_served(x)]
                    listing = json.dumps([str(x.relative_to(path)) for x in files]).encode()
                    self._begin(_FOLDER, len(listing))
                    self.wfile.write(listing)
                elif is_served(path) and path.is_file():
                    with path.open("rb") as file:
                        self._begin("application/octet-stream", path.stat().st_size)
                        shutil.copyfileobj(file, self.wfile)
                else:
                    self.send_error(404)

        def _begin(self, kind: str, length: int) -> None:
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(length))
            self.end_headers()

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer((host, port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield {_ADDRESS: f"{host}:{server.server_port}", _TOKEN: token}
        finally:
            server.shutdown()


def fetched(path: Path) -> Path:
    """The path itself, if it exists here or nothing is served. Otherwise a copy, until exit."""
    if _ADDRESS not in os.environ or path.exists():
        return path
    if (path := path.absolute()) not in _copies:
        folder = tempfile.TemporaryDirectory(prefix="rushlight-data-")
        atexit.register(folder.cleanup)
        _download(path, copy := Path(folder.name, path.name))
        _copies[path] = copy
    return _copies[path]


def _download(source: Path, target: Path) -> None:
    address, timeout = os.environ[_ADDRESS], Plan.inherited().timeout
    headers = {"Authorization": f"Bearer {os.environ[_TOKEN]}"}
    with closing(http.client.HTTPConnection(address, timeout=timeout)) as connection:
        connection.request("GET", urllib.parse.quote(bytes(source)), headers=headers)
        response = connection.getresponse()
        if response.status != 200:
            raise FileNotFoundError(f"{source} is not here, nor from {address}: {response.reason}")
        if response.getheader("Content-Type") != _FOLDER:
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                shutil.copyfileobj(response, file)
            if response.length:
                raise OSError(f"{source} came only in part from {address}")
            return
        names = json.load(response)
    target.mkdir(exist_ok=True)
    for name in names:
        if not (target / name).resolve().is_relative_to(target.resolve()):
            raise OSError(f"{address} lists {name!r}, which is not inside {source}")
        _download(source / name, target / name)
