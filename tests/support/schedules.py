"""Ask the compiler what it makes of some ops, without running them."""

import random
from contextlib import contextmanager
from unittest import mock

import rushlight as rl
from rushlight.backends.cpu.backend import CpuBackend, strategy
from rushlight.backends.cpu.target import host
from rushlight.backends.reference import Interpreter
from rushlight.compiler import pieces, structure
from rushlight.compiler.kernels import NestKernel
from rushlight.compiler.schedule import schedule
from rushlight.compiler.symbols import Symbols
from rushlight.compiler.tasks import Launch, Repeat
from rushlight.engine import execute


@contextmanager
def programs():
    """Collect the programs that are flushed inside the block, and by its end."""
    found = []

    class Spy(Interpreter):
        def prepare(self, program):
            found.append(program)
            return super().prepare(program)

    rl.synchronize()
    with mock.patch.object(execute, "backend", return_value=Spy()):
        yield found
        rl.synchronize()


@contextmanager
def cut_at_random(seed):
    """Compile afresh, and with a seed cut every program at random. Gives the counts of pieces."""
    counts, cut, rng, backend = [], pieces.cut, random.Random(seed), CpuBackend(host())

    def counted(program):
        counts.append(len(found := cut(program)))
        return found

    def anywhere(text):
        return [at for at in range(len(text)) if rng.random() < 0.3]

    rl.synchronize()
    changes = {"cut": counted} | ({} if seed is None else {"LONG": 0, "_repeats": anywhere})
    with (
        mock.patch.multiple(pieces, **changes),
        mock.patch.object(execute, "backend", return_value=backend),
    ):
        yield counts
        rl.synchronize()


def program_of(function):
    """The program that computes what `function` returns."""
    with programs() as found:
        result = function()
    assert result is not None
    (program,) = found
    return program


def schedule_of(program, target=None):
    symbols = Symbols(structure.split(program)[1])
    return schedule(program, symbols, strategy(target or host()))


def launches(tasks):
    """Each launch in order, with those in loops and each product before its epilogue."""
    for task in tasks:
        if isinstance(task, Repeat):
            yield from launches(task.tasks)
        elif isinstance(task, Launch):
            yield from (task.prelude, task) if task.prelude else (task,)


def kernels_of(function):
    """For each kernel that `function` needs, the names of its ops, or else its own name."""
    return [
        " ".join(each.op.name for each in kernel.statements if each.op and each.op.name != "copy")
        if isinstance(kernel, NestKernel)
        else type(kernel).__name__
        for kernel in (x.kernel for x in launches(schedule_of(program_of(function)).tasks))
    ]
