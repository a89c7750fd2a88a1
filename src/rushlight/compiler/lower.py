"""Give each term a place in memory, and each computation a task of its own."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, cast

from rushlight.compiler.emitter import Emitter
from rushlight.compiler.expand import Graph, Term
from rushlight.compiler.layout import inherited_order
from rushlight.compiler.overlap import overlapped
from rushlight.compiler.refs import Buffer, Ref, Space, literal
from rushlight.compiler.strategy import Strategy
from rushlight.compiler.tasks import HostStep
from rushlight.graph import control, indexing, joining, sources, views
from rushlight.graph.elementwise import Elementwise, add
from rushlight.graph.primitive import Primitive, TensorType
from rushlight.graph.program import ITEM
from rushlight.graph.shapes import replaced


class Lowering:
    """Lowers one graph: a program, or the body of a loop."""

    def __init__(self, out: Emitter, strategy: Strategy) -> None:
        self._out, self._strategy = out, strategy
        self._refs: dict[Term, Ref] = {}
        #: For each term, the one that it is a view of, or itself.
        self._roots: dict[Term, Term] = {}
        #: For each root, the last term that reads it. None stands for the graph's caller.
        self._last_readers: dict[Term, Term | None] = {}

    def run(self, graph: Graph, given: Mapping[Term, Ref], outputs: Sequence[Term]) -> list[Ref]:
        terms = overlapped(graph.needed(outputs))
        for term in terms:
            is_view = term.op.is_view and term.operands
            self._roots[term] = self._roots[term.operands[0]] if is_view else term
            self._last_readers |= {self._roots[each]: term for each in term.operands}
        self._last_readers |= {self._roots[each]: None for each in outputs}
        self._refs |= given
        for term in terms:
            if term in given or term.op is ITEM:
                continue
            operands, self._out.step = [self._refs[each] for each in term.operands], term.step
            if term.op is control.LOOP:
                self._loop(term, operands)
            elif term.items:
                rule = self._strategy.rules.get(term.op)
                refs = (
                    rule(self._out, term.attrs, *operands)
                    if rule
                    else self._on_host(term, operands)
                )
                self._refs |= zip(term.items, refs, strict=True)
            else:
                self._refs[term] = self._lower(term, *operands)
        return [self._refs[each] for each in outputs]

    def _lower(self, term: Term, *operands: Ref) -> Ref:
        out, op, attrs = self._out, term.op, term.attrs
        if rule := self._strategy.rules.get(op):
            given = self._apart(term, *operands) if op.is_update else operands
            return cast(Ref, rule(out, attrs, *given))
        if op.is_view:
            return self._view(op, attrs, *operands) if operands else _source(op, attrs)
        if isinstance(op, Elementwise):
            order = inherited_order(term.shape, operands)
            return out.map(out.allocate(term.dtype, term.shape, order), op, attrs, operands)
        match op:
            case views.WRITE:
                return self._write(term, *operands)
            case indexing.GATHER:
                return self._gather(term, *operands)
            case joining.CONCATENATE:
                return self._concatenate(term, operands)
            case joining.PAD:
                return self._pad(term, *operands)
        return self._on_host(term, operands)[0]

    def _view(self, op: Primitive, attrs: Any, source: Ref, *offsets: Ref) -> Ref:
        view = _viewed(op, attrs, source, *offsets)
        view = view or _viewed(op, attrs, self._out.copy(source), *offsets)
        assert view is not None
        return view

    def _writable(self, term: Term, base: Ref) -> Ref:
        """The first operand's own memory if nothing will read it again, else a copy."""
        buffer = base.buffer
        ours = (buffer.donated or buffer.input is None) and buffer.depth == self._out.depth
        if ours and self._last_readers[self._roots[term.operands[0]]] is term and base.is_whole:
            buffer.version += 1
            return base
        return self._out.copy(base, inherited_order(base.shape, [base]))

    def _apart(self, term: Term, base: Ref, *others: Ref) -> list[Ref]:
        """An update's operands: a base that may be changed, and others that do not lie in it."""
        base = self._writable(term, base)
        return [base, *(self._out.copy(x) if x.buffer is base.buffer else x for x in others)]

    def _write(self, term: Term, base: Ref, new: Ref, *offsets: Ref) -> Ref:
        fits = _followed(base, term.attrs, offsets) is not None and base.is_dense
        result = self._writable(term, base) if fits else self._out.copy(base)
        region = _followed(result, term.attrs, offsets)
        assert region is not None
        if new.buffer is region.buffer and not new.same_elements(region):
            new = self._out.copy(new, region.order)
        self._out.store(region, new, overwrites=True)
        return result

    def _gather(self, term: Term, source: Ref, index: Ref) -> Ref:
        result, source = self._out.allocate(term.dtype, term.shape), self._out.in_memory(source)
        if source.numel == 0:
            return self._out.fill(result, 0)
        axis = term.attrs
        indexed = source.strides[axis], source.shape[axis]
        operands = source.slice(axis, 0, 1), index
        return self._out.map(result, indexing.GATHER, None, operands, indexed=indexed)

    def _concatenate(self, term: Term, parts: Sequence[Ref]) -> Ref:
        # An axis of size 1 has no place in memory, so such a part's order says nothing about it.
        order = None if 1 in parts[0].shape else inherited_order(parts[0].shape, parts[:1])
        result, start = self._out.allocate(term.dtype, term.shape, order), 0
        for part in parts:
            self._out.store(result.slice(term.attrs, start, part.shape[term.attrs]), part)
            start = start + part.shape[term.attrs]
        return result

    def _pad(self, term: Term, source: Ref) -> Ref:
        before, after, fill = term.attrs
        result = inside = self._out.allocate(term.dtype, term.shape)
        for axis, size in enumerate(source.shape):
            self._out.fill(inside.slice(axis, 0, before[axis]), fill)
            self._out.fill(inside.slice(axis, before[axis] + size, after[axis]), fill)
            inside = inside.slice(axis, before[axis], size)
        self._out.store(inside, source)
        return result

    def _on_host(self, term: Term, operands: Sequence[Ref]) -> list[Ref]:
        given = tuple(map(self._out.in_memory, operands))
        results = [self._out.allocate(each.dtype, each.shape) for each in term.items or [term]]
        self._out.emit(HostStep(term.op, term.attrs, given, tuple(results)))
        return results

    def _loop(self, term: Term, operands: Sequence[Ref]) -> None:
        out, (_, carried, sequences, reverse, summed, by_rows) = self._out, term.attrs
        turns = operands[carried].shape[0]
        stacks = {
            item: out.allocate(item.dtype, item.shape)
            for position, item in enumerate(term.items)
            if position < carried or item in self._roots
        }
        self._refs |= stacks
        histories = [stacks[item] for item in term.items[:carried]]
        for history, initial in zip(histories, operands, strict=False):
            out.store(history.slice(0, turns if reverse else 0, 1).drop(0), initial)
        for item in filter(stacks.__contains__, term.items[len(term.items) - summed :]):
            out.fill(stacks[item], 0)
        if turns == 0:
            return
        given, constants = operands[carried : carried + sequences], operands[carried + sequences :]
        rows = given[0].shape[1] if by_rows else 1
        count = self._strategy.branches(rows, sum(each.numel for each in constants))
        if count == 1:
            self._turns(term, stacks, given, constants)
            return
        with out.repeat(1, forks=True):
            for start, stop in itertools.pairwise(rows * n // count for n in range(count + 1)):
                own = {item: stack.slice(1, start, stop - start) for item, stack in stacks.items()}
                self._turns(term, own, [x.slice(1, start, stop - start) for x in given], constants)

    def _turns(
        self,
        term: Term,
        stacks: Mapping[Term, Ref],
        sequences: Sequence[Ref],
        constants: Sequence[Ref],
    ) -> None:
        out, (body, carried, _, reverse, summed, _) = self._out, term.attrs
        turns, totals = sequences[0].shape[0], term.items[len(term.items) - summed :]
        with out.repeat(turns) as counter:

            def current(stack: Ref, ahead: int = 0) -> Ref:
                first = stack.slice(0, (turns - 1 if reverse else 0) + ahead, 1)
                return first.shift(counter, stack.strides[0] * (-1 if reverse else 1)).drop(0)

            arguments = [
                *(current(stacks[item], int(reverse)) for item in term.items[:carried]),
                *map(current, sequences),
                *constants,
            ]
            graph = Graph(self._strategy, term.step)
            given = {
                Term(graph, sources.INPUT, (), None, TensorType(ref.shape, ref.dtype)): ref
                for ref in arguments
            }
            results = [each for group in body(*given) for each in group]
            wanted = [pair for pair in zip(term.items, results, strict=True) if pair[0] in stacks]
            inner = Lowering(out, self._strategy)
            refs = inner.run(graph, given, [result for _, result in wanted])
            for position, ((item, _), ref) in enumerate(zip(wanted, refs, strict=True)):
                if item in totals:
                    total = stacks[item]
                    out.map(total, add, None, (total, ref), overwrites=True)
                else:
                    ahead = int(position < carried and not reverse)
                    self._deliver(ref, current(stacks[item], ahead))

    def _deliver(self, result: Ref, place: Ref) -> None:
        """Have a loop's body leave a result in its stack, without a copy if it can."""
        buffer = result.buffer
        local = buffer.depth == self._out.depth and buffer.home is None
        if local and result.is_whole and result.is_row_major:
            buffer.home, buffer.kept = place, True
        else:
            self._out.store(place, result)


def _source(op: Primitive, attrs: Any) -> Ref:
    dtype, detail = attrs
    if op is sources.IOTA:
        return Ref(Buffer(dtype, space=Space.IOTA), tuple(detail), (1,))
    if op is sources.EXTENT:
        return Ref(Buffer(dtype, space=Space.EXTENT, value=detail[0]), (), ())
    return literal(dtype, detail)


def _viewed(op: Primitive, attrs: Any, source: Ref, *offsets: Ref) -> Ref | None:
    """The view of a reference, or None if that needs the elements in row-major order first."""
    match op:
        case views.RESHAPE:
            return source.reshape(tuple(attrs))
        case views.PERMUTE:
            return source.permute(attrs)
        case views.EXPAND:
            return source.expand(tuple(attrs))
        case views.SLICE:
            part = source.slice(attrs.axis, attrs.span[0], attrs.span[1], attrs.step)
            return part.shift(offsets[0].buffer, source.strides[attrs.axis]) if offsets else part
        case views.WINDOWS:
            axis, stride = attrs.axis, source.strides[attrs.axis]
            return source.restride(
                replaced(source.shape, axis, attrs.along(source.shape[axis]), attrs.size),
                replaced(source.strides, axis, stride * attrs.step, stride * attrs.dilation),
            )
        case views.DIAGONAL:
            *outer, row, column = source.strides
            return source.restride(source.shape[:-1], (*outer, row + column))
        case views.STRIDED if source.is_row_major:
            return source.restride(attrs.shape, attrs.strides).shift(offsets[0].buffer, 1)
        case views.ROW_MAJOR if source.is_row_major:
            return source
    return None


def _followed(base: Ref, path: Sequence[views.Step], offsets: Sequence[Ref]) -> Ref | None:
    ref: Ref | None = base
    for step, own in views.walk(path, offsets):
        ref = ref and _viewed(step.op, step.attrs, ref, *own)
    return ref
