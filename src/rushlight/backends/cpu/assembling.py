"""Share much compiling among processes, since llvmlite lets only one thread work at a time.

Whatever goes wrong with another process costs time and nothing else: its share is compiled here.
"""

import marshal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import llvmlite.binding as llvm

from rushlight._interrupts import Uninterrupted
from rushlight.backends.cpu import assembler
from rushlight.backends.cpu.assembler import Processor
from rushlight.backends.cpu.cores import usable_cores
from rushlight.settings import settings

#: Work is counted in characters of source. A module costs so many more, and so does a process.
_MODULE_COST, _START_COST = 10_000, 100_000
_MOST_PROCESSES = 6


def assemble_all(sources: Sequence[str], processor: Processor) -> Iterator[tuple[str, bytes]]:
    """Each source with its object file, in the order in which they are ready."""
    own, *others = _shares(sources)
    with ExitStack() as stack:
        processes = [_start(stack, share, processor) for share in others]
        yield from _here(own, processor)
        for share, process in zip(others, processes, strict=True):
            images = process and _collect(process)
            yield from zip(share, images, strict=True) if images else _here(share, processor)


def _here(sources: Sequence[str], processor: Processor) -> Iterator[tuple[str, bytes]]:
    for source in sources:
        # Stopped half way, llvmlite keeps its lock, or frees a module after the module's context.
        with Uninterrupted():
            image = assembler.assemble(source, processor)
        yield source, image


def _shares(sources: Sequence[str]) -> list[list[str]]:
    """This process's sources, and then those of each other one that is worth starting."""
    work = sum(len(each) + _MODULE_COST for each in sources)
    # In a program that embeds Python, `sys.executable` may be that program.
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    cores = min(settings.threads or usable_cores(), _MOST_PROCESSES) if is_python else 1
    others = min(cores - 1, work // (3 * _START_COST))
    loads = [0, *[_START_COST] * others]
    shares: list[list[str]] = [[] for _ in loads]
    for source in sorted(sources, key=len, reverse=True):
        idlest = loads.index(min(loads))
        shares[idlest].append(source)
        loads[idlest] += len(source) + _MODULE_COST
    return [shares[0], *filter(None, shares[1:])]


def _start(
    stack: ExitStack, sources: list[str], processor: Processor
) -> subprocess.Popen[bytes] | None:
    """A process that ends with the stack at the latest."""
    with suppress(OSError), tempfile.TemporaryFile() as job:
        marshal.dump((processor, sources), job)
        job.seek(0)
        command = sys.executable, "-P", assembler.__file__
        process = stack.enter_context(
            subprocess.Popen(command, stdin=job, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        )
        stack.callback(process.kill)
        return process
    return None


def _collect(process: subprocess.Popen[bytes]) -> list[bytes] | None:
    output, _ = process.communicate()
    with suppress(EOFError, TypeError, ValueError):
        version, images = marshal.loads(output)
        if process.returncode == 0 and version == llvm.llvm_version_info:
            return list(images)
    return None
