"""Generate the kernels for attention in blocks, after Dao's FlashAttention.

A block of queries meets a block of keys in scratch memory. A *strip* is as many queries as the
register tile has rows: its scores are computed, turned into weights and used while they are in L1.
Under a causal mask a strip stops at its diagonal.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from rushlight.backends.cpu.attention_blocks import BLOCK, PITCH, Blocks, Problem, Rows
from rushlight.backends.cpu.target import Target
from rushlight.ir import math as functions
from rushlight.ir.builder import Expr, Variable
from rushlight.ir.function import Function


class Forward(NamedTuple):
    """
    chunk: a head, and a block of its queries
      for each block of keys:
        for each strip:  scores;  top so far;  weights;  outputs = outputs * fading + weights @ V
      divide the outputs by the sums of their weights
    """

    problem: Problem

    def generate(self, _: Target) -> Function:
        return _Forward(self.problem).function()


class _Forward(Blocks):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, (problem.value_width, 1, 1), BLOCK)
        query, value = problem.query_width, problem.value_width
        self.own_q, self.key_panels = self.block(query), self.block(query)
        self.own_v, self.outputs = self.block(value), self.block(value)
        self.weights = self.block(PITCH, self.tile.rows)
        #: For each query, its top score in every lane, and its sum of weights by lanes.
        self.tops, self.totals = self.block(self.lanes), self.block(self.lanes)
        self.fadings = self.block(self.lanes, self.tile.rows)

    def function(self) -> Function:
        k, (first, last), lanes = self.k, self.queries, self.lanes
        height, (output, top, share) = last - first, (each.skip(first) for each in self.others)
        keys = self.keys.at_most(BLOCK)
        q, *memories = self.next_operands[:3]
        self.foresee(
            (output, height), (q.skip(self.next_query), height), *((x, keys) for x in memories)
        )
        self.stage(self.q.skip(first), height, self.own_q)
        self.clear(self.outputs, height + self.tile.rows)
        self.clear(self.totals, height + self.tile.rows)
        with k.loop(height + self.tile.rows) as i:
            self.tops(i).store(k.constant(-math.inf, self.element.vector(lanes)))

        with k.loop(self.reach(last, k.index(0), self.keys), step=BLOCK) as first_key:
            count = (self.keys - first_key).at_most(BLOCK)
            self.transpose(self.key_rows.skip(first_key), count, self.key_panels)
            self.stage(self.v.skip(first_key), count, self.own_v)
            with k.loop(height, step=self.tile.rows) as row:
                self._strip(row, first + row, first_key, count)

        with k.loop(height) as i:
            total = self.totals(i).load(lanes).fold(Expr.__add__)
            factor = 1 / total.equals(0).select(1, total)
            top(i).store(_finite(self.tops(i).load()))
            share(i).store(factor)
            self.vectors(
                output.width,
                lambda at, mask: (output(i) + at).store(
                    (self.outputs(i) + at).load(lanes) * factor, mask
                ),
            )
        return k.function

    def _strip(self, row: Expr, query: Expr, first_key: Expr, count: Expr) -> None:
        k, lanes, weights, strip = self.k, self.lanes, self.weights, range(self.tile.rows)
        reach = self.reach(query + self.tile.rows, first_key, count)
        self.dot_products(self.own_q.skip(row), self.key_panels, reach, weights)

        # A NaN may be lost here. It still gives a NaN weight, and so a NaN total.
        tops = [Variable(self.tops(row + r).load(lanes)) for r in strip]
        with k.loop(reach, step=lanes) as at:
            for r, top in enumerate(tops):
                place, where = weights(r) + at, (query + r, first_key, at, count)
                score = self.sees(*where).select(self.score(place, *where), -math.inf)
                place.store(score)
                top.value = top.value.at_least(score)
        shifts, totals = [], []
        for r, top in enumerate(tops):
            highest = top.value.fold(Expr.at_least).splat(lanes)
            shifts.append(_finite(highest))
            fading = functions.exp(self.tops(row + r).load(lanes) - shifts[r])
            self.tops(row + r).store(highest)
            self.fadings(r).store(fading)
            totals.append(Variable(self.totals(row + r).load(lanes) * fading))
        with k.loop(reach, step=lanes) as at:
            for r, total in enumerate(totals):
                weight = functions.exp((weights(r) + at).load(lanes) - shifts[r])
                total.value += weight
                if self.mask is not None:
                    weight *= self.along(self.mask, query + r, first_key + at, count - at)
                (weights(r) + at).store(weight)
        for r, total in enumerate(totals):
            self.totals(row + r).store(total.value)

        def add(r: Expr, column: Expr, sums: Expr) -> None:
            place = self.outputs(row + r) + column
            place.store(k.fma(place.load(lanes), self.fadings(r).load(lanes), sums))

        self.mixtures([weights(r) for r in strip], 1, reach, self.own_v, add)


def _finite(top: Expr) -> Expr:
    """What to subtract from scores. If they are all masked, their weights are to be zero."""
    return top.equals(-math.inf).select(0, top)


class Backward(NamedTuple):
    """
    chunk: a head
      for each block of keys:  for each block of queries:
        for each strip:          weights;  slopes of the scores;  dQ += slopes @ K
        for each strip of keys:  dV += weightsᵀ @ G;  dK += slopesᵀ @ Q
    """

    problem: Problem

    def generate(self, _: Target) -> Function:
        return _Backward(self.problem).function()


class _Backward(Blocks):
    def __init__(self, problem: Problem) -> None:
        query, value = problem.query_width, problem.value_width
        super().__init__(problem, (value, 1, 1, 1, query, query, value), None)
        self.g, self.overlap, self.top, self.share, self.dq, self.dk, self.dv = self.others
        self.own_q, self.own_k, self.key_panels = (self.block(query) for _ in range(3))
        self.own_g, self.value_panels = self.block(value), self.block(value)
        self.weights, self.slopes = self.block(PITCH), self.block(PITCH)
        self.sums = self.block(max(query, value), self.tile.rows)

    def function(self) -> Function:
        k, queries, rows = self.k, self.queries[1], self.tile.rows
        tall, wide = queries.at_most(BLOCK), self.keys.at_most(BLOCK)
        q, keys, v, *_, g = self.next_operands[:-6]
        own = (self.dq, tall), (self.dv, wide), (self.dk, wide)
        self.foresee(*own, (keys, wide), (v, wide), (q, tall), (g, tall))
        with k.loop(self.keys, step=BLOCK) as first_key:
            count = (self.keys - first_key).at_most(BLOCK)
            self.stage(self.key_rows.skip(first_key), count, self.own_k)
            self.transpose(self.own_k, count, self.key_panels)
            self.transpose(self.v.skip(first_key), count, self.value_panels)
            # Keys that no query sees still meet the last block, which gives them zeros.
            earliest = first_key.at_most((queries - 1) & -BLOCK) if self.options.causal else 0
            with k.loop(queries, start=earliest, step=BLOCK) as first:
                height = (queries - first).at_most(BLOCK)
                self.stage(self.q.skip(first), height, self.own_q)
                self.stage(self.g.skip(first), height, self.own_g)
                with k.loop(height, step=rows) as row:
                    self._strip(row, first + row, first_key, count)
                with k.loop(count, step=rows) as column:
                    key, start = first_key + column, k.index(0)
                    if self.options.causal:
                        start = (key - first).at_least(0).at_most(height)
                    columns = [(column + r).at_most(count - 1) for r in range(rows)]
                    for factors, mixed, result in (
                        (self.weights, self.own_g, self.dv),
                        (self.slopes, self.own_q, self.dk),
                    ):
                        corners = [factors(start) + each for each in columns]
                        self._mix(corners, PITCH, height - start, mixed.skip(start))
                        self._deliver(result.skip(key), count - column, first.differs(earliest))
        return k.function

    def _strip(self, row: Expr, query: Expr, first_key: Expr, count: Expr) -> None:
        k, lanes, rows = self.k, self.lanes, self.tile.rows
        weights, slopes = self.weights.skip(row), self.slopes.skip(row)
        reach = self.reach(query + rows, first_key, count)
        self.dot_products(self.own_q.skip(row), self.key_panels, reach, weights)
        self.dot_products(self.own_g.skip(row), self.value_panels, reach, slopes)
        # A strip of keys that starts on the diagonal reads a little past it, and must find zeros.
        cleared = self.reach(query + (2 * rows - 1), first_key, count)
        present = (self.queries[1] - query).at_most(rows).at_most(BLOCK - row)
        with k.loop(present) as r:
            top, share, overlap = (
                x(query + r).load() for x in (self.top, self.share, self.overlap)
            )
            with k.loop(cleared, step=lanes) as at:
                where = query + r, first_key, at, count
                weight = functions.exp(self.score(weights(r) + at, *where) - top) * share
                kept, slope, seen = weight, (slopes(r) + at).load(lanes), self.sees(*where)
                if self.mask is not None:
                    mask = self.along(self.mask, query + r, first_key + at, count - at)
                    kept, slope = weight * mask, slope * mask
                (weights(r) + at).store(seen.select(kept, 0))
                (slopes(r) + at).store(seen.select((slope - overlap) * self.scale * weight, 0))
        self._mix([slopes(r) for r in range(rows)], 1, reach, self.own_k)
        self._deliver(self.dq.skip(query), present, first_key.differs(0))

    def _mix(self, weights: Sequence[Expr], step: int, count: Expr, mixed: Rows) -> None:
        self.mixtures(weights, step, count, mixed, lambda r, at, x: (self.sums(r) + at).store(x))

    def _deliver(self, result: Rows, count: Expr, adds: Expr) -> None:
        """Store the sums of a strip, or add them to what earlier blocks gave."""
        k, lanes = self.k, self.lanes
        with k.loop(count.at_most(self.tile.rows)) as r:

            def put(at: Expr, mask: Expr | None) -> None:
                place, total = result(r) + at, Variable((self.sums(r) + at).load(lanes))
                with k.when(adds):
                    total.value += place.load(lanes, mask)
                place.store(total.value, mask)

            self.vectors(result.width, put)
