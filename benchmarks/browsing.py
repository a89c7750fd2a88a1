"""A dashboard in a process of its own, and the system's Chromium to look at it."""

import contextlib
import http.client
import json
import re
import shutil
import subprocess
import sys
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def chromium_path():
    return next(filter(None, map(shutil.which, ["chromium", "google-chrome", "chrome"])), None)


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path(), args=_QUIET)
        with contextlib.closing(browser):
            yield browser


@contextlib.contextmanager
def serving(folder, *options):
    """Gives the address that `rushlight dashboard` prints."""
    command = [sys.executable, "-m", "rushlight", "dashboard", folder, "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.fullmatch(r"Dashboard: (\S+)\n", process.stdout.readline())[1]
        finally:
            process.terminate()


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        def refuse(word):
            raise ValueError(f"{word} is not JSON")

        return json.loads(self.body, parse_constant=refuse)


def ask(address, path, *, method="GET", headers=None, body=None, **query):
    """The path is sent as it is written."""
    with contextlib.closing(http.client.HTTPConnection(urlsplit(address).netloc, timeout=60)) as to:
        to.request(method, f"{path}?{urlencode(query)}" if query else path, body, headers or {})
        reply = to.getresponse()
        return Reply(reply.status, reply.headers, reply.read())
