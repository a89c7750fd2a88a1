"""Choose a back end, and run its plans one at a time."""

import functools
import os
import threading
from itertools import chain

from rushlight._interrupts import Uninterrupted
from rushlight.backends.interface import Plan, Planner
from rushlight.backends.reference import Interpreter
from rushlight.engine import legal
from rushlight.engine.staged import StagedPlan
from rushlight.graph.placement import HOST
from rushlight.graph.program import Program
from rushlight.settings import settings

#: Covers compiling, running and committing, and changes that must not lose another thread's.
lock = threading.RLock()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )

_interpreter = Interpreter()


def prepare(program: Program, host: Planner) -> Plan:
    """A plan for a program on any devices, with `host` for the parts on the CPU."""
    steps = (step for step, _ in program.steps)
    if {each.device for each in chain(program.inputs, steps)} <= {None, HOST}:
        return legal.prepare(host, program)
    return StagedPlan(program, host)


def backend(tiny: bool) -> Planner:
    """What runs a graph, or its parts, on the CPU."""
    if settings.engine == "interpreted" or (tiny and settings.engine == "auto"):
        return _interpreter
    return _compiler(settings.disabled_cpu_features, settings.parallel_from)


@functools.lru_cache(maxsize=8)
def _compiler(disabled_features: tuple[str, ...], parallel_from: int) -> Planner:
    # Loading LLVM takes longer than all other imports, and many programs never need it.
    with Uninterrupted():
        from rushlight.backends.cpu.backend import CpuBackend
        from rushlight.backends.cpu.target import host

        return CpuBackend(host(disabled_features), parallel_from)
