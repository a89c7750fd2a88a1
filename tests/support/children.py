"""Run Python in a new process, on the engine and the device that the test has chosen."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import rushlight as rl


def python(*arguments, cwd=None, before=(), **variables):
    """What it prints. A variable that is None is removed, and `before` starts the command."""
    search = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    chosen = {
        "PYTHONPATH": os.pathsep.join(search),
        "RUSHLIGHT_ENGINE": rl.settings.engine,
        "RUSHLIGHT_DEFAULT_DEVICE": rl.get_default_device(),
    }
    merged = os.environ | chosen | variables
    done = subprocess.run(
        [*before, sys.executable, *(textwrap.dedent(str(each)) for each in arguments)],
        env={name: str(value) for name, value in merged.items() if value is not None},
        cwd=cwd,
        capture_output=True,
        encoding="utf-8",
        timeout=900,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
