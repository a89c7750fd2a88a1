"""A template bound to shapes, and one run of it."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from rushlight.backends import memory, timing
from rushlight.backends.cpu import constants
from rushlight.backends.cpu.encode import ARENA, FINISHED, Derivation, Template
from rushlight.backends.cpu.pool import Pool
from rushlight.backends.cpu.runner import INSTRUCTION_WORDS, PAUSED
from rushlight.backends.memory import Block
from rushlight.backends.reference.interpreter import evaluate as interpret
from rushlight.compiler.refs import Ref
from rushlight.compiler.structure import map_sizes
from rushlight.compiler.symbols import evaluate
from rushlight.compiler.tasks import HostStep, Launch
from rushlight.graph.placement import HOST
from rushlight.graph.primitive import Array, Sizes
from rushlight.graph.program import Program, Signature, layout


class Arena:
    """The memory for values that live only during a run. All plans share it."""

    def __init__(self) -> None:
        self._memory, self.address = memory.raw(0)

    def reserve(self, nbytes: int) -> None:
        if nbytes > self._memory.size:
            self._memory, self.address = memory.raw(0)  # free the old before taking the new
            self._memory, self.address = memory.raw(nbytes)


class CompiledPlan:
    def __init__(self, template: Template, values: list[int], pool: Pool, arena: Arena) -> None:
        self._template, self._values, self._pool, self._arena = template, values, pool, arena
        self._words = template.words(values)
        self._address = self._words.__array_interface__["data"][0]
        self._parallel = template.is_parallel(values)
        self._header = struct.Struct(template.header)
        self.arena_bytes = evaluate(template.arena_bytes, values)
        #: Each output, with the number of the input whose memory it takes, if any.
        self.outputs = [(self._layout(ref), donor) for ref, donor in template.outputs]
        self._new = [of for of, donor in self.outputs if donor is None]
        self._donors = [donor for _, donor in self.outputs if donor is not None]
        self._host_steps = [
            (step, first, [self._layout(ref) for ref in step.sources + step.targets])
            for step, first in template.host_steps
        ]
        self._derivations = list(map(self._bound, template.derivations))

    def demand(self) -> int:
        return self.arena_bytes + sum(each.footprint for each in self._new)

    def allocate(self) -> list[Block]:
        self._arena.reserve(self.arena_bytes)
        new = list(map(memory.allocate, self._new))
        memory.note_peak(self.arena_bytes)
        return new

    def run(self, inputs: Sequence[Any], new: list[Block]) -> list[Block]:
        self.execute(inputs, map(argument, (*inputs, *new)))
        fresh = iter(new)
        return [
            next(fresh) if donor is None else inherit(inputs[donor], of)
            for of, donor in self.outputs
        ]

    def execute(self, inputs: Sequence[Any], arguments: Iterable[Any]) -> None:
        """Run on the addresses of the inputs and new outputs. An input without a block is None."""
        arena = self._arena.address
        self._header.pack_into(self._words.data, 8 * ARENA, arena, *arguments)
        used = self._place_constants(inputs, arena) if self._derivations else ()
        for donor in self._donors:  # now, since a guard may stop the run after it has written
            if inputs[donor] is not None:
                inputs[donor].derived = None
        self._walk()
        for constant in used:
            constant.is_ready = True

    def _walk(self) -> None:
        position = self._template.entry
        while True:
            reason, position = self._pool.walk(self._address, position, self._parallel)
            if reason == FINISHED:
                break
            self._run_on_host(reason)

    def _bound(self, derivation: Derivation) -> tuple[Derivation, Hashable, Sizes]:
        launch = derivation.launch
        recipe = launch.kernel, self._sizes((launch.operands[0].offset, *launch.extents))
        sizes = derivation.nbytes, derivation.arena_offset, launch.chunks
        return derivation, recipe, self._sizes(sizes)

    def _place_constants(self, inputs: Sequence[Any], arena: int) -> list[constants.Constant]:
        """Skip the launches whose results are cached. Gives the constants, for the run to hold."""
        words, used = self._words.data, []
        for derivation, recipe, (nbytes, offset, chunks) in self._derivations:
            source = inputs[derivation.input]
            constant = None if source is None else constants.lookup(source, recipe, nbytes)
            is_ready = constant is not None and constant.is_ready
            words[derivation.address_word] = constant.address if constant else arena + offset
            words[self._template.entry + derivation.chunks_word] = 0 if is_ready else chunks
            used += [constant] if constant else []
        return used

    def _sizes(self, extents: Sequence[int]) -> Sizes:
        return Sizes([evaluate(each, self._values) for each in extents])

    def _layout(self, ref: Ref) -> Signature:
        return layout(ref.dtype, self._sizes(ref.shape), self._sizes(ref.strides))

    def _run_on_host(self, number: int) -> None:
        step, first, layouts = self._host_steps[number]
        arrays = list(map(_at, self._words[first : first + len(layouts)].tolist(), layouts))
        sources, targets = arrays[: len(step.sources)], arrays[len(step.sources) :]
        with np.errstate(all="ignore"):
            results = interpret(step.op, map_sizes(step.attrs, self._sizes), sources)
        for target, result in zip(
            targets, results if isinstance(results, tuple) else [results], strict=True
        ):
            target[...] = result


class TimedPlan(CompiledPlan):
    """Comes back to Python after each launch, to report its time."""

    def __init__(
        self, program: Program, template: Template, values: list[int], pool: Pool, arena: Arena
    ) -> None:
        super().__init__(template, values, pool, arena)
        tasks: list[Launch | HostStep] = [step for step, _ in template.host_steps]
        tasks += template.launches.values()
        self._costs = {each: timing.of_task(each, program, values, HOST) for each in tasks}

    def _walk(self) -> None:
        template, position = self._template, self._template.entry
        while True:
            start = timing.now()
            reason, position = self._pool.walk(self._address, position, self._parallel, pauses=True)
            if reason == FINISHED:
                break
            if reason != PAUSED:
                self._run_on_host(reason)
                timing.report(self._costs[template.host_steps[reason][0]], start)
            elif self._words[position - INSTRUCTION_WORDS + 1]:  # no chunks if it was cached
                timing.report(self._costs[template.launches[position - template.entry]], start)


def _at(address: int, of: Signature) -> Array:
    dtype, shape, strides = of.attrs
    first = np.frombuffer((ctypes.c_char * dtype.itemsize).from_address(address), dtype.numpy)
    if not shape:
        return first.reshape(())
    return as_strided(first, shape, [stride * dtype.itemsize for stride in strides])


def argument(value: Any) -> Any:
    """What a plan is told of a block or a number."""
    return value.address if value.__class__ is Block else value


def inherit(donor: Block, of: Signature) -> Block:
    """An output in the memory of a donated input."""
    if donor.layout is of:
        return donor
    return Block(memory.over(donor.array.ravel(order="K"), of), of, donor.address)
