"""Run the examples on a page of the docs, in the working folder. docs/development.md has the rules.

python tests/support/manual.py PAGE
"""

import contextlib
import doctest
import io
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)
#: These install, serve, start several processes, take minutes, or need a GPU or a download.
_NOT_RUN = re.compile(
    r"(pip|make|curl|export|srun|rushlight (dashboard|launch)) "
    r"|python -m (benchmarks|conformance)|.*(--use-gpu|architecture=resnet18)"
)
_FREE = re.compile(r"(\.\.\.|[\d,.]+(?= (?:s|ms|samples/s)\b)|(?<![.\d])\d+\.\d+(?![.\d]))")
_DRIFT = 0.05


class Block(NamedTuple):
    language: str
    source: str
    #: What the page shows as its output.
    shown: str | None


def blocks(page):
    return [Block(*each.groups()) for each in _BLOCK.finditer(Path(page).read_text("utf-8"))]


def commands(block):
    lines = block.source.replace("\\\n", " ").splitlines() if block.language == "sh" else []
    return [each for each in lines if each and not each.startswith("#")]


def is_run(command):
    return not _NOT_RUN.match(command)


def agrees(shown, printed):
    parts, pattern, fractions = _FREE.split(shown), "", []
    for text, free, after in zip(parts[::2], [*parts[1::2], ""], [*parts[2::2], ""], strict=True):
        pattern += re.escape(text)
        if free.startswith("..."):
            pattern += ".*?"
        elif re.match(r" (s|ms|samples/s)\b", after):
            pattern += r"[\d,.]+"
        elif free:
            pattern += r"(\d+\.\d+)"
            fractions.append(float(free))
    match = re.fullmatch(pattern, printed, re.DOTALL)
    pairs = zip(fractions, match.groups(), strict=True) if match else ()
    return bool(match) and all(abs(ours - float(theirs)) <= _DRIFT for ours, theirs in pairs)


def _session(source, names):
    examples = doctest.DocTestParser().get_doctest(source, {}, "a session", None, 0)
    examples.globs = names  # and not a copy, which would keep old tensors alive
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    outcome = runner.run(examples, clear_globs=False)
    assert outcome.attempted
    assert not outcome.failed


def _script(source, names):
    if named := re.match(r"# (\w+\.py)\n", source):
        Path(named[1]).write_text(source, "utf-8")
        return ""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(source, names)
    return printed.getvalue()


def _shell(command):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    options = {"env": os.environ | {"PATH": path}, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    return subprocess.run(command, shell=True, check=True, **options).stdout


def run(page):
    names = {"__name__": "__main__"}
    sys.path.insert(0, str(Path.cwd()))
    for block in blocks(page):
        shown = block.shown
        if block.language == "pycon":
            _session(block.source, names)
        elif block.language == "python":
            printed, shown = _script(block.source, names), shown or ""
        elif block.language == "sh":
            printed = "".join(map(_shell, filter(is_run, commands(block))))
        assert shown is None or agrees(shown, printed), f"{block.source}printed\n{printed}"


if __name__ == "__main__":
    run(sys.argv[1])
