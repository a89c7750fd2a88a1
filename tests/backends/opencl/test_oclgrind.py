"""Oclgrind simulates a device, and reports every data race and every access out of bounds."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import devices, quick
from support.kernel_families import FAMILIES

_TESTS = Path(__file__).parents[2]
_RUN = "from support import kernel_families; kernel_families._main('opencl', {family!r})"

#: Reporting races is slow, so the program in which they are planted is small.
_PRODUCT = "import rushlight as rl; x = rl.tensor([[1.0] * 3] * 3, device='opencl'); print(x @ x)"


def findings(source, log):
    """Oclgrind's log, and whether the results were right."""
    if shutil.which("oclgrind") is None:
        devices.missing("Oclgrind is not installed")
    checks = ["--data-races", "--uniform-writes", "--check-api", "--log", str(log)]
    # It interprets a kernel, so the optimiser saves more time than it takes.
    variables = {"PYTHONPATH": os.pathsep.join([str(_TESTS), *sys.path]), quick.BUILD_OPTIONS: ""}
    run = subprocess.run(
        ["oclgrind", *checks, sys.executable, "-c", source],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=900,
    )
    return log.read_text(), run


@pytest.mark.parametrize("family", [each.__name__ for each in FAMILIES])
def test_no_race_and_no_stray_access(family, tmp_path):
    log, run = findings(_RUN.format(family=family), tmp_path / "log")
    assert (log, run.stdout) == ("", f"{family}\n"), run.stderr


@pytest.mark.parametrize(
    ("sabotage", "program", "finding"),
    [
        ("Kernel.barrier = lambda _: None", _PRODUCT, "data race"),
        (
            "Kernel.unless_stopped = lambda _, count: count + 1",
            _RUN.format(family="sparse_updates"),
            "Invalid read",
        ),
    ],
    ids=["no barriers", "one thread too many"],
)
def test_a_planted_fault_is_found(sabotage, program, finding, tmp_path):
    planted = f"from rushlight.backends.gpu.abi import Kernel\n{sabotage}\n"
    assert finding in findings(planted + program, tmp_path / "log")[0]
