"""`--dashboard` on `train` and on `run`."""

import json
import re
import subprocess
import sys
import urllib.request

import pytest

from tests.train.conftest import TOY

SCRIPT = """
from torch.utils.tensorboard import SummaryWriter
with SummaryWriter("logs") as writer:
    writer.add_scalar("loss", 1.0, 1)
print("Pass 1", flush=True)
input()
"""


@pytest.mark.parametrize(
    "words",
    [["run", "--dashboard", "script.py"], ["train", TOY, "--dashboard", "--num-passes=9999"]],
)
def test_the_dashboard_serves_the_run_and_ends_with_it(tmp_path, words):
    (tmp_path / "script.py").write_text(SCRIPT)
    command, pipes = [sys.executable, "-u", "-m", "rushlight", *words], {"stdin": -1, "stdout": -1}
    with subprocess.Popen(command, cwd=tmp_path, text=True, **pipes) as process:
        try:
            address = re.fullmatch(
                r"Dashboard: (http://127.0.0.1:\d+)/?\n", process.stdout.readline()
            )
            next(line for line in process.stdout if line.startswith("Pass 1"))
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(f"{address[1]}/api/runs", timeout=60) as reply:
                assert len(json.load(reply)["runs"]) == 1
        finally:
            if words[0] == "train":
                process.terminate()
            process.communicate("\n", timeout=60)
    with pytest.raises(OSError):
        direct.open(f"{address[1]}/api/runs", timeout=5)
