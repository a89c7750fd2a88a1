import contextlib
import socket
import subprocess
import sys
import time
from urllib.parse import urlsplit

import psutil
import pytest

from benchmarks.browsing import ask
from rushlight import runs
from rushlight.cli import main
from rushlight.cli._dashboard import beside
from rushlight.dashboard import _access


@pytest.fixture
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def refusal(capsys, *arguments):
    assert main(["dashboard", *map(str, arguments)]) == 1
    return capsys.readouterr().err.removeprefix("rushlight: error: ")


def test_mistakes_get_one_line(capsys, tmp_path, taken_port):
    assert refusal(capsys, tmp_path / "no") == f"{tmp_path / 'no'}: no such folder\n"
    assert refusal(capsys, tmp_path, "--port", taken_port) == (
        f"cannot listen on 127.0.0.1:{taken_port}: Address already in use\n"
    )
    (file := tmp_path / "token").write_text("")
    assert refusal(capsys, tmp_path, "--token-file", file).startswith("a token is 16 to 256")


def test_a_missing_package_names_the_command_that_brings_it(capsys, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly", None)
    assert refusal(capsys, tmp_path) == (
        "the dashboard needs plotly: pip install 'rushlight[dashboard]'\n"
    )


def test_another_port_is_taken_if_the_usual_one_is_not_free(monkeypatch, taken_port):
    monkeypatch.setattr(_access, "USUAL_PORT", taken_port)
    door = _access.Door.open()
    with door.listener:
        assert door.port != taken_port
        assert door.address == f"http://127.0.0.1:{door.port}/"


def test_beside_serves_a_folder_that_comes_later_and_ends_with_its_block(tmp_path):
    said, before = [], set(psutil.Process().children())
    with beside(tmp_path / "later", said.append) as address:
        (server,) = set(psutil.Process().children()) - before
        assert said == [f"Dashboard: {address}"]
        assert urlsplit(address).hostname == "127.0.0.1"
        runs.Run(tmp_path / "later").close()
        assert [each["name"] for each in ask(address, "/api/runs").json()["runs"]] == ["later"]
    assert not server.is_running()


def test_the_dashboard_ends_when_its_parent_is_killed(tmp_path):
    code = "from rushlight.cli._dashboard import beside\nwith beside('.', print): input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", code], cwd=tmp_path, **pipes) as parent:
        parent.stdout.readline()
        (server,) = psutil.Process(parent.pid).children()
        parent.kill()
        deadline = time.monotonic() + 60
        with contextlib.suppress(psutil.NoSuchProcess):
            while server.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline
                time.sleep(0.05)
