"""Importing and training in one process use nothing that macOS or Windows lacks."""

import subprocess
import sys

#: Dependencies have builds of their own for each system, so they are imported before the change.
WITHOUT_POSIX = """
import mmap, os, re, select, signal, socket, subprocess, sys, time
import llvmlite.binding, numpy, psutil, rich.console, threadpoolctl, typer

for name in "fcntl grp pty pwd resource termios tty".split():
    sys.modules[name] = None
ABSENT = {
    os: '''fork forkpty register_at_fork sched_ memfd_ posix_ pread pwrite get.*id set.*id killpg
        uname sysconf statvfs getloadavg fdatasync fchmod chown mkfifo nice wait[34] O_CLOEXEC
        O_DIRECT O_NOFOLLOW O_TMPFILE lockf sendfile''',
    signal: "SIG(?!INT|TERM|ABRT|FPE|ILL|SEGV|_) pthread_ alarm setitimer sigwait pause",
    mmap: "MAP_ PROT_ MADV_",
    select: "poll epoll",
    socket: "AF_UNIX",
    time: "clock_ CLOCK_",
}
for module, starts in ABSENT.items():
    for name in dir(module):
        if re.match("|".join(starts.split()), name) and name not in ("getpid", "getppid"):
            delattr(module, name)


def hide(event, arguments):
    if event != "open" or not str(arguments[0]).startswith(("/proc", "/sys", "/dev")):
        return
    caller = sys._getframe(1)
    while "pathlib" in caller.f_code.co_filename:
        caller = caller.f_back
    if caller.f_globals["__name__"].startswith("rushlight"):
        raise FileNotFoundError(arguments[0])


sys.addaudithook(hide)

from rushlight.cli import main
import rushlight as rl

for name in "distributions multiprocessing onnx runs train utils.tensorboard vision".split():
    __import__(f"rushlight.{name}")
rl.settings.engine, rl.settings.threads = "compiled", 2
flags = "--data table.csv --target y --save-dir run --config-args layers=0"
assert main(f"train mlp {flags} --num-passes 1".split()) == 0
assert main(f"train mlp {flags} --num-passes 2 --resume".split()) == 0
rl.save(rl.ones(2), "ones.pt")
assert rl.load("ones.pt", mmap=True).tolist() == [1, 1]
"""


def test_training_needs_nothing_of_posix(tmp_path):
    (tmp_path / "table.csv").write_text("x,y\n" + "".join(f"{n % 7},{n}.5\n" for n in range(35)))
    process = subprocess.run(
        [sys.executable, "-c", WITHOUT_POSIX], cwd=tmp_path, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    assert "Pass 2/2" in process.stdout
