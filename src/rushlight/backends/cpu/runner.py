"""Generate the native code that walks a plan, and that its worker threads run.

A plan is an array of 64-bit words: values first, then instructions that name words by position.

The threads share a block of words too. To start a kernel, the walker writes the job there and
gives each thread a range of chunks. A thread claims chunks from its own range, which keeps its
part of the data in its own cache from kernel to kernel, and then from the others'. The walker
waits for chunks and not for threads, so one that is asleep or descheduled holds nobody up.
"""

import enum
import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from rushlight.backends.cpu.abi import SCRATCH_BYTES, Kernel
from rushlight.backends.cpu.target import Target
from rushlight.ir.builder import Builder, Expr, Variable
from rushlight.ir.function import Function
from rushlight.ir.types import I64, U8

INSTRUCTION_WORDS = 6
#: The result of a walk that has stopped after a launch, as it does if `PAUSES` is set.
PAUSED = -2


class Op(enum.IntEnum):
    #: target, base, offset, scalar, factor: `words[target] = words[base] + offset
    #: + words[scalar] * factor`
    ADDRESS = 0
    #: chunks, then the address and the first argument word of a kernel, and of its prelude or 0
    LAUNCH = 1
    #: counter, count, first instruction of the body: jump back until the counter reaches the count
    REPEAT = 2
    #: result: return to Python, with the position of the next instruction left in `RESUME`
    RETURN = 3
    #: source, target: copy the byte at one address to another, and if it is 0 skip an instruction
    CHECK = 4


# Positions in the shared block. Words that different threads write lie 128 bytes apart.
_LINE = 16
THREADS, SCRATCH, SPINS, STOP, FLUSH_DENORMALS, RESUME, PAUSES = range(7)
_ACTIVE, _FLOAT_MODE = _LINE, _LINE + 1
_JOB = 2 * _LINE
_FINISHED = 3 * _LINE
#: One word for each thread: the end of its range in the high half, its next chunk in the low.
_RANGES = 4 * _LINE
_LOW_HALF = (1 << 32) - 1


def shared_words(threads: int) -> int:
    return _RANGES + threads * _LINE


def walker(target: Target) -> Function:
    """`walk(shared, words, position)` runs instructions up to a `RETURN`, and gives its result."""
    k = Builder("walk", I64.pointer(), I64.pointer(), I64)
    shared, words, start = k.parameters
    callers_mode = k.emit("get_float_mode", I64)
    flush = 0x8040 if target.is_x86 else 1 << 24  # FTZ and DAZ in MXCSR, or FZ in FPCR
    mode = shared[FLUSH_DENORMALS].differs(0).select(callers_mode | flush, callers_mode & ~flush)
    k.effect("set_float_mode", mode)
    shared[_FLOAT_MODE] = mode
    (shared + _ACTIVE).store_release(1)
    with (
        _instructions(k, words, start, functools.partial(_launch, k, shared)) as (op, a, position),
        k.when(op.equals(Op.RETURN) | (op.equals(Op.LAUNCH) & shared[PAUSES].differs(0))),
    ):
        shared[RESUME] = position
        (shared + _ACTIVE).store_release(0)
        k.effect("set_float_mode", callers_mode)
        k.finish(op.equals(Op.RETURN).select(a, PAUSED))
    return k.function


class Fork(NamedTuple):
    """A kernel of which each chunk walks instructions of its own, alone, up to a `RETURN`.

    Its arguments are their own position among the words, and where each chunk starts.
    """

    def generate(self, _: Target) -> Function:
        k = Kernel()
        words = k.remaining_words() + -k.word()

        def launch(chunks: Expr, job: list[Expr]) -> None:
            with k.loop(chunks) as chunk:
                _run_chunk(k, k.scratch(U8), job, chunk)

        with _instructions(k, words, k.remaining_words()[k.chunk], launch) as (op, *_rest):
            k.leave_if(op.equals(Op.RETURN))
        return k.function


@contextmanager
def _instructions(
    k: Builder, words: Expr, start: Expr, launch: Callable[[Expr, list[Expr]], None]
) -> Iterator[tuple[Expr, Expr, Expr]]:
    """Loop over instructions. After each, give its op, its first operand and the next position."""
    position = Variable(start)
    with k.repeat():
        op, a, b, c, d, e = (words[position.value + i] for i in range(INSTRUCTION_WORDS))
        position.value += INSTRUCTION_WORDS
        with k.when(op.equals(Op.ADDRESS)):
            words[a] = words[b] + c + words[d] * e
        with k.when(op.equals(Op.LAUNCH)):
            launch(a, [b, (words + c).reinterpret(I64), d, (words + e).reinterpret(I64)])
        with k.when(op.equals(Op.REPEAT)):
            again = words[a] + 1 < b
            words[a] = again.select(words[a] + 1, 0)
            position.value = again.select(c, position.value)
        with k.when(op.equals(Op.CHECK)):
            source, copy = (words[each].reinterpret(U8.pointer()) for each in (a, b))
            copy.store(failed := source.load())
            position.value += failed.equals(0).select(k.index(INSTRUCTION_WORDS), 0)
        yield op, a, position.value


def worker(_: Target) -> Function:
    """`work(shared, thread)` helps with plans until none has run for `SPINS` turns of its loop."""
    k = Builder("work", I64.pointer(), I64)
    shared, thread = k.parameters
    callers_mode = k.emit("get_float_mode", I64)
    idle = Variable(k.index(0))
    with k.repeat():
        k.leave_if((idle.value > shared[SPINS]) | (shared + STOP).load_acquire().differs(0))
        _drain(k, shared, thread, adopt_mode=True)
        idle.value = (shared + _ACTIVE).load_acquire().equals(0).select(idle.value + 1, 0)
        k.effect("pause")
    k.effect("set_float_mode", callers_mode)
    return k.function


def _launch(k: Builder, shared: Expr, chunks: Expr, job: list[Expr]) -> None:
    threads = shared[THREADS]
    with k.when(chunks.equals(1) | threads.equals(1)), k.loop(chunks) as chunk:
        _run_chunk(k, _scratch(shared, k.index(0)), job, chunk)
    with k.when((chunks > 1) & (threads > 1)):
        for i, word in enumerate(job):
            shared[_JOB + i] = word
        (shared + _FINISHED).store_release(0)
        with k.loop(threads) as thread:
            first, end = ((chunks * (thread + i) + threads - 1) // threads for i in (0, 1))
            (shared + (thread * _LINE + _RANGES)).store_release(end << 32 | first)
        _drain(k, shared, k.index(0), adopt_mode=False)
        with k.repeat():
            k.leave_if((shared + _FINISHED).load_acquire().equals(chunks))
            k.effect("pause")


def _drain(k: Builder, shared: Expr, thread: Expr, *, adopt_mode: bool) -> None:
    """Claim and run chunks until no range has any left."""
    threads, finished = shared[THREADS], Variable(k.index(0))
    with k.loop(thread + threads, start=thread) as turn, k.repeat():
        owner = (turn < threads).select(turn, turn - threads)
        state = shared + (owner * _LINE + _RANGES)
        seen = state.load_acquire()
        k.leave_if(seen & _LOW_HALF >= seen >> 32)
        claim = state.fetch_add(1)
        k.leave_if(claim & _LOW_HALF >= claim >> 32)
        # Only now is the job safe to read: it cannot be replaced while a claimed chunk is open.
        if adopt_mode:
            k.effect("set_float_mode", shared[_FLOAT_MODE])
        job = [shared[_JOB + i] for i in range(4)]
        _run_chunk(k, _scratch(shared, thread), job, claim & _LOW_HALF)
        finished.value += 1
    with k.when(finished.value > 0):
        (shared + _FINISHED).fetch_add(finished.value)


def _scratch(shared: Expr, thread: Expr) -> Expr:
    return shared[SCRATCH].reinterpret(U8.pointer()) + thread * SCRATCH_BYTES


def _run_chunk(k: Builder, scratch: Expr, job: list[Expr], chunk: Expr) -> None:
    kernel, arguments, prelude, prelude_arguments = job
    with k.when(prelude.differs(0)):
        prelude.call(prelude_arguments.reinterpret(I64.pointer()), chunk, scratch)
    kernel.call(arguments.reinterpret(I64.pointer()), chunk, scratch)
