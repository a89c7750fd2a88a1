"""Rewrite a program in the primitives that a target knows, and drop what nothing needs.

Common subexpressions are shared only among views and padded copies. Elementwise work that is
written twice is computed twice: that costs less than storing it, and decompositions rely on it.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from rushlight.compiler.strategy import Strategy
from rushlight.compiler.structure import map_sizes
from rushlight.graph.joining import PAD
from rushlight.graph.primitive import Primitive, Sizes, TensorType
from rushlight.graph.program import ITEM, Program
from rushlight.graph.value import Value


class Term(Value):
    """A value in the graph being compiled."""

    __slots__ = ("attrs", "graph", "items", "op", "operands", "step")

    def __init__(
        self, graph: Graph, op: Primitive, operands: tuple[Term, ...], attrs: Any, of: TensorType
    ) -> None:
        self.graph, self.op, self.operands, self.attrs = graph, op, operands, attrs
        self.shape, self.dtype = of
        self.step = graph.step
        #: If the primitive has several results, the terms that stand for them.
        self.items: tuple[Term, ...] = ()
        graph.terms.append(self)

    def apply(self, op: Primitive, operands: tuple[Any, ...], attrs: Any) -> Any:
        return self.graph.add(op, operands, attrs)


class Graph:
    """Terms in the order in which they must appear to run."""

    def __init__(self, strategy: Strategy, step: int = 0) -> None:
        self._strategy = strategy
        #: The number of the program's step that new terms come from.
        self.step = step
        self.terms: list[Term] = []
        self._shared: dict[tuple[Any, ...], Term] = {}

    def add(self, op: Primitive, operands: tuple[Term, ...], attrs: Any) -> Any:
        decomposition = self._strategy.rewrites.get(op, op.decomposition)
        if decomposition is not None and op not in self._strategy.rules:
            return decomposition(attrs, *operands)
        key = (op, attrs, operands) if op.is_view or op is PAD else None
        if key is not None and key in self._shared:
            return self._shared[key]
        result = op.infer(attrs, *(each.type for each in operands))
        if isinstance(result, list):
            whole = Term(self, op, operands, attrs, result[0])
            whole.items = tuple(Term(self, ITEM, (whole,), None, each) for each in result)
            return whole.items
        term = Term(self, op, operands, attrs, result)
        if key is not None:
            self._shared[key] = term
        return term

    def needed(self, outputs: Iterable[Term]) -> list[Term]:
        """The terms that the outputs and the effects depend on, in order."""
        live = {*outputs, *(term for term in self.terms if term.op.has_effect)}
        for term in reversed(self.terms):
            if term in live:
                live.update(term.operands)
        return [term for term in self.terms if term in live]


def expand(
    program: Program, symbols: Mapping[int, int], strategy: Strategy
) -> tuple[Graph, list[Term], list[Term]]:
    """The graph with symbols for its sizes, its inputs and its outputs."""

    def symbolic(attrs: Any) -> Any:
        return map_sizes(attrs, lambda sizes: Sizes(symbols.get(size, size) for size in sizes))

    graph = Graph(strategy)
    inputs = [graph.add(each.op, (), symbolic(each.attrs)) for each in program.inputs]
    values = list(inputs)
    for position, (step, numbers) in enumerate(program.steps):
        graph.step = position
        operands = tuple(values[number] for number in numbers)
        if step.op is ITEM:
            values.append(operands[0][step.attrs[0]])
        else:
            values.append(graph.add(step.op, operands, symbolic(step.attrs)))
    return graph, inputs, [values[number] for number in program.outputs]
