"""Start jobs with `rushlight launch`, and see that they leave nothing behind."""

import contextlib
import os
import secrets
import subprocess
import sys
from pathlib import Path

import psutil

RANKS = Path(__file__).parents[1] / "distributed" / "ranks"


def survivors(mark):
    found = []
    for each in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if each.environ().get("TEST_JOB") == mark:
                found.append(each)
    return found


@contextlib.contextmanager
def started(*words, before=(), cwd=None, command="launch"):
    """The `launch` process, with a `mark` that all of the job's processes inherit."""
    mark = secrets.token_hex(8)
    process = subprocess.Popen(
        [*before, sys.executable, "-m", "rushlight", command, *map(str, words)],
        env={**os.environ, "TEST_JOB": mark},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        cwd=cwd,
    )
    process.mark = mark
    with process:
        try:
            yield process
            _, alive = psutil.wait_procs(survivors(mark), timeout=10)
            assert not [each.cmdline() for each in alive if each in survivors(mark)]
        finally:
            for each in survivors(mark):
                each.kill()


def launch(*words, **options):
    with started(*words, **options) as process:
        out, err = process.communicate(timeout=180)
    return subprocess.CompletedProcess(words, process.returncode, out, err)


def passed(*words, **options):
    """The lines of a job that must succeed."""
    result = launch(*words, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.splitlines()
