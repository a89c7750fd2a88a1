"""Install Rushlight as users would, into empty environments outside the checkout, and use it.

It needs only the standard library, git and PyPI. docs/development.md says what each check shows.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import urllib.request
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MOST_MEGABYTES = 350
#: Quick tests that need no PyTorch. Many rest on reference counts, frames, pickles or `fork`, which
#: change between Pythons.
SAMPLE = """
    autograd/test_saved_values.py backends/cpu/test_pool.py capture/test_errors.py cli/test_app.py
    compatibility/test_formats.py compiler/test_memory.py engine/test_copies.py
    engine/test_lifetimes.py engine/test_panic.py engine/test_plans.py engine/test_processes.py
    engine/test_sharing.py engine/test_threads.py engine/test_writes.py
    multiprocessing/test_spawn.py test_portability.py utils/data/test_workers.py
"""
_TINY = "mlp --data table.csv --target y --num-passes 1 --config-args layers=0"


class Environment:
    """A new virtual environment, whose commands find no program of the system's."""

    def __init__(self, python: str, folder: Path) -> None:
        self.folder, self._bin = folder, folder / "venv" / "bin"
        subprocess.run([python, "-m", "venv", folder / "venv"], check=True)
        self.megabytes_when_empty = self.megabytes()
        inherited = {x: y for x, y in os.environ.items() if not x.startswith(("PYTHON", "RUSH"))}
        self._variables = inherited | {"PATH": str(self._bin), "XDG_CACHE_HOME": str(folder)}
        rows = "".join(f"{n % 7},{n}.5\n" for n in range(35))
        (folder / "table.csv").write_text(f"x,y\n{rows}")

    def allow(self, program: str) -> None:
        if found := shutil.which(program):
            (self._bin / program).symlink_to(found)

    def start(self, command: str) -> subprocess.Popen[str]:
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        variables = self._variables
        return subprocess.Popen(shlex.split(command), cwd=self.folder, env=variables, **options)

    def run(self, command: str, *, succeeds: bool = True) -> str:
        output = (process := self.start(command)).communicate()[0]
        require((process.returncode == 0) == succeeds, f"`{command}` printed:\n{output}")
        return output

    def install(self, *words: object) -> None:
        self.run(f"pip install --quiet {shlex.join(map(str, words))}")

    def megabytes(self) -> float:
        """On disk, with the compiled Python files."""
        return sum(each.lstat().st_blocks for each in self._bin.parent.rglob("*")) * 512 / 1e6


def require(holds: object, complaint: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {complaint}")


def _git(*words: str) -> str:
    return subprocess.check_output(["git", "-C", ROOT, *words], text=True)


def build_wheel(python: str, folder: Path) -> Path:
    """From a copy of the tracked files, so that nothing stale gets in."""
    tracked = [name for name in _git("ls-files", "-z").split("\0") if (ROOT / name).is_file()]
    for name in tracked:
        (copy := folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy)
    Environment(python, folder).run("pip wheel --no-deps --wheel-dir . ./source")
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {f"src/{name}" for name in archive.namelist()}
    lost = [name for name in tracked if name.startswith("src/") and name not in packed]
    require(not lost, f"the wheel lacks {lost}")
    return wheel


def _learns(place: Environment) -> str:
    size = place.megabytes() - (empty := place.megabytes_when_empty)
    require(size <= MOST_MEGABYTES, f"the install takes {size:.0f} MB")
    output = place.run("rushlight train cnn --num-passes 1")
    accuracy = float(re.findall(r"^Test .*accuracy (\S+)", output, re.MULTILINE)[-1])
    require(accuracy > 0.7, output)
    return f"{size:.0f} MB beside {empty:.0f} of pip's, and test accuracy {accuracy} after one pass"


def from_wheel(place: Environment, wheel: Path) -> str:
    place.install(wheel)
    return _learns(place)


def from_git(place: Environment, _wheel: Path) -> str:
    place.allow("git")
    place.install(f"git+{ROOT.as_uri()}@{_git('rev-parse', 'HEAD').strip()}")
    return _learns(place)


def sample_of_tests(place: Environment, wheel: Path) -> str:
    place.install("--no-compile", wheel, "pytest>=9")
    files = shlex.join(str(wheel.parent / "source" / "tests" / name) for name in SAMPLE.split())
    return place.run(f"pytest --quiet -m 'not device' {files}").splitlines()[-1]


def _add_extra(place: Environment, wheel: Path, extra: str, command: str) -> None:
    """By the very command that the feature gives when it is refused."""
    place.install("--no-compile", wheel)
    refusal = place.run(command, succeeds=False)
    advice = f"pip install 'rushlight[{extra}]'"
    require(advice in refusal and "Traceback" not in refusal, f"`{command}` printed:\n{refusal}")
    place.run(f"{advice} --no-compile")


def dashboard(place: Environment, wheel: Path) -> str:
    _add_extra(place, wheel, "dashboard", command := "rushlight dashboard .")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with place.start(command) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+/", line := server.stdout.readline())
            require(address, line)
            for path in ("", "static/main.js", "static/plotly.js", "api/runs"):
                direct.open(address[0] + path, timeout=60).close()
        finally:
            server.terminate()
    return "it serves its pages"


def distributed(place: Environment, wheel: Path) -> str:
    _add_extra(place, wheel, "distributed", command := f"rushlight launch -n 2 train {_TINY}")
    place.run(command)
    return "two processes train"


def onnx(place: Environment, wheel: Path) -> str:
    place.install("--no-compile", wheel)
    place.run(f"rushlight train {_TINY}")
    _add_extra(place, wheel, "onnx", command := "rushlight export mlp --output model.onnx")
    place.run(command)
    return f"it exports {(place.folder / 'model.onnx').stat().st_size} bytes"


def gpu(kind: str, place: Environment, wheel: Path) -> str:
    _add_extra(place, wheel, kind, command := f"rushlight train {_TINY} --device {kind}")
    place.allow("ld")  # with which PoCL links its kernels
    listing = "import rushlight as rl\nfor x in rl.devices(): print(x.name, x.problem)"
    output = place.run(f"python -c {shlex.quote(listing)}")
    problem = re.search(rf"^{kind}\S* (.*)", output, re.MULTILINE)[1]
    if problem == "None":
        place.run(command)
        return "it trains"
    require(re.search("driver|platform", problem), problem)
    return f"it gets as far as this: {problem}"


CHECKS: dict[str, Callable[[Environment, Path], str]] = {
    "wheel": from_wheel,
    "git": from_git,
    "dashboard": dashboard,
    "distributed": distributed,
    "onnx": onnx,
    "opencl": partial(gpu, "opencl"),
    "cuda": partial(gpu, "cuda"),
    "tests": sample_of_tests,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"by default all of {', '.join(CHECKS)}")
    parser.add_argument("--python", default=sys.executable, help="the interpreter to install for")
    options = parser.parse_args()
    if unknown := set(options.checks) - CHECKS.keys():
        parser.error(f"there is no check {unknown.pop()!r}")
    with tempfile.TemporaryDirectory() as built:
        wheel = build_wheel(options.python, Path(built))
        print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB", flush=True)
        for name in options.checks or CHECKS:
            with tempfile.TemporaryDirectory(prefix="Zoë's ") as folder:
                result = CHECKS[name](Environment(options.python, Path(folder)), wheel)
            print(f"{name}: {result}", flush=True)


if __name__ == "__main__":
    main()
