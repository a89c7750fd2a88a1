"""Write a schedule as the array of words that the native walker runs.

word 0      zero
word 1      the arena's address
then        each input's address or number, and each new output's address: set for every run
then        loop counters and the kernels' arguments
last        the instructions
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from rushlight.backends.cpu.jit import Code
from rushlight.backends.cpu.runner import INSTRUCTION_WORDS, Fork, Op
from rushlight.compiler.refs import Buffer, Ref, Space
from rushlight.compiler.schedule import Schedule
from rushlight.compiler.symbols import Symbol, evaluate, is_one
from rushlight.compiler.tasks import HostStep, Launch, Repeat, Task
from rushlight.graph.control import GUARD
from rushlight.graph.primitive import Array

_ZERO, ARENA = 0, 1
#: The result of the last `RETURN`. Any other is the number of a host step.
FINISHED = -1
#: Words that different threads write must not share a cache line.
_WORDS_APART = 16

#: A kernel's description with its class, since tuples of different classes may be equal.
KernelKey = tuple[type, Hashable]


class Derivation(NamedTuple):
    """A launch that reads one input and nothing else, so that its result can be cached."""

    launch: Launch
    input: int
    nbytes: int
    #: Where its result lies in the arena when it is not cached.
    arena_offset: int
    #: The positions of its result's address, and of its number of chunks after `entry`.
    address_word: int
    chunks_word: int


class Template:
    """A schedule's words, some of which are still symbols. It can be pickled until it is linked."""

    def __init__(self, schedule: Schedule) -> None:
        self._offsets = schedule.placement.offsets
        self.arena_bytes = schedule.placement.arena_bytes
        donors = schedule.placement.donors
        #: Each output, with the number of the input whose memory it takes, if any.
        self.outputs = [(ref, donors.get(ref.buffer, ref.buffer).input) for ref in schedule.outputs]
        given = schedule.inputs + [ref.buffer for ref, donor in self.outputs if donor is None]
        self.header = "q" + "".join(map(_format, given))
        self._homes = {buffer: word for word, buffer in enumerate(given, ARENA + 1)}
        self._homes |= {heir: self._homes[donor] for heir, donor in donors.items()}

        #: Each host step, with the first of the words that hold its operands' addresses.
        self.host_steps: list[tuple[HostStep, int]] = []
        self.derivations: list[Derivation] = []
        #: Each launch, by the position after its instruction, counted from `entry`.
        self.launches: dict[int, Launch] = {}
        #: For each kernel, the positions after `entry` that are to hold its address.
        self._calls: defaultdict[KernelKey, list[int]] = defaultdict(list)
        self._kernels: list[Code] = []  # held so that they stay mapped
        self.is_linked = False
        self._values: list[int] = [0] * (ARENA + 1 + len(given))
        self._code: list[int] = []
        self._jumps: list[int] = []
        #: Each loop of a fork, by the word that is to say where its instructions start.
        self._branches: dict[int, Task] = {}
        self._encode(schedule.tasks)
        self._instruction(Op.RETURN, FINISHED)
        for word, loop in self._branches.items():
            self._values += [0] * _WORDS_APART
            self._values[word] = len(self._code)
            self._encode([loop])
            self._instruction(Op.RETURN)

        self.entry = len(self._values)
        for word in self._branches:
            self._values[word] += self.entry
        for position in self._jumps:
            self._code[position] += self.entry
        words: list[int | Symbol] = [*self._values, *self._code]
        symbols = [(at, word.number) for at, word in enumerate(words) if isinstance(word, Symbol)]
        self._positions, self._numbers = np.array(symbols, np.intp).reshape(-1, 2).T
        self._words = np.array(
            [0 if isinstance(word, Symbol) else word for word in words], np.int64
        )
        del self._values, self._code, self._homes, self._offsets, self._branches

    def link(self, load: Callable[[list[KernelKey]], list[Code]]) -> None:
        kernels = load(list(self._calls))
        for code, positions in zip(kernels, self._calls.values(), strict=True):
            self._words[self.entry :][positions] = code.address
        self._kernels, self.is_linked = kernels, True

    def words(self, values: list[int]) -> Array:
        words = self._words.copy()
        words[self._positions] = [values[number] for number in self._numbers.tolist()]
        return words

    def is_parallel(self, values: list[int]) -> bool:
        return any(evaluate(each.chunks, values) > 1 for each in self.launches.values())

    def _encode(self, tasks: Sequence[Task]) -> None:
        for task in tasks:
            if isinstance(task, Launch):
                self._launch(task)
            elif isinstance(task, HostStep):
                first = self._arguments(task.sources + task.targets, ())
                self.host_steps.append((task, first))
                # A guard needs Python only if it fails.
                if task.op is GUARD and is_one(task.sources[0].numel):
                    self._instruction(Op.CHECK, first, first + len(task.sources))
                self._instruction(Op.RETURN, len(self.host_steps) - 1)
            elif isinstance(task, Repeat) and task.forks:
                first, count = len(self._values), len(task.tasks)
                self._branches |= enumerate(task.tasks, first + 1)
                self._launch(Launch(Fork(), (), (first, *[0] * count), count, steps=_steps(task)))
            else:
                assert isinstance(task, Repeat)
                counter = self._homes[task.counter] = self._arguments((), (0,))
                self._instruction(Op.ADDRESS, counter, _ZERO)
                top = len(self._code)
                self._encode(task.tasks)
                self._jumps.append(len(self._code) + 3)
                self._instruction(Op.REPEAT, counter, task.count, top)

    def _launch(self, launch: Launch) -> None:
        source = _only_input(launch)
        if source is not None:
            result = launch.results[0].buffer
            address = self._homes[result] = self._arguments((), (0,))
        prelude, earlier = launch.prelude, 0
        if prelude is not None:
            earlier = self._arguments(prelude.operands, (*prelude.extents, len(launch.upcoming)))
            for ref in launch.upcoming:
                self._arguments([ref], [stride * ref.dtype.itemsize for stride in ref.strides])
        own = self._arguments(launch.operands, launch.extents)
        for each, at in (launch, 2), (prelude, 4):
            if each is not None:
                self._calls[type(each.kernel), each.kernel].append(len(self._code) + at)
        if source is not None:
            offset, chunks = self._offsets[result], len(self._code) + 1
            derivation = Derivation(launch, source, result.nbytes, offset, address, chunks)
            self.derivations.append(derivation)
        self._instruction(Op.LAUNCH, launch.chunks, 0, own, 0, earlier)
        self.launches[len(self._code)] = launch

    def _arguments(self, operands: Sequence[Ref], extents: Sequence[int]) -> int:
        """Add a word for each operand and each extent, and give the position of the first."""
        first = len(self._values)
        self._values += [0] * len(operands) + list(extents)
        for word, ref in enumerate(operands, first):
            self._locate(word, ref.resolved())
        return first

    def _locate(self, word: int, ref: Ref) -> None:
        buffer = ref.buffer
        if buffer.space is Space.EXTENT:
            self._values[word] = buffer.value
        elif buffer.space is Space.SCALAR:
            self._instruction(Op.ADDRESS, word, self._homes[buffer])
        elif buffer.space is Space.IOTA:
            self._address(word, _ZERO, 0, ref, 1)
        elif buffer in self._homes:
            self._address(word, self._homes[buffer], 0, ref, ref.dtype.itemsize)
        elif buffer.space is Space.MEMORY:
            self._address(word, ARENA, self._offsets[buffer], ref, ref.dtype.itemsize)

    def _address(self, word: int, base: int, start: int, ref: Ref, scale: int) -> None:
        offset = start + ref.offset * scale
        shifts = [(self._homes[scalar], factor * scale) for scalar, factor in ref.shifts]
        for shift in shifts or [(_ZERO, 0)]:
            self._instruction(Op.ADDRESS, word, base, offset, *shift)
            base, offset = word, 0

    def _instruction(self, op: Op, *operands: int) -> None:
        self._code += [int(op), *operands, *[0] * (INSTRUCTION_WORDS - 1 - len(operands))]


def _steps(task: Task) -> tuple[int, ...]:
    if isinstance(task, Repeat):
        return tuple(step for inner in task.tasks for step in _steps(inner))
    assert isinstance(task, Launch)
    return task.steps


def _only_input(launch: Launch) -> int | None:
    if not launch.is_cacheable:
        return None
    source = launch.operands[0]
    return None if source.shifts or source.buffer.donated else source.buffer.input


def _format(buffer: Buffer) -> str:
    return "d" if buffer.space is Space.SCALAR and buffer.dtype.is_floating_point else "q"
