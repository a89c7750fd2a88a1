"""Sums of products over labelled dimensions, as a series of matrix products."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from rushlight.tensor import arguments, autocasting, core, equations, products, promotion, viewing
from rushlight.tensor.equations import Equation, Label, Labels

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor


def einsum(*args: Any) -> Tensor:
    """Multiply the operands, and sum over the subscripts that the output lacks.

        einsum("bij,bjk->bik", a, b)
        einsum(a, [..., 0, 1], b, [..., 1, 2], [..., 0, 2])

    Without an output, it has the subscripts that appear once, in rising order. A subscript that an
    operand repeats takes its diagonal, and `...` stands for dimensions that broadcast. Of three or
    more operands, the pair that shrinks most is multiplied first.
    """
    if len(args) < 2:
        raise ValueError("einsum: give an equation and its operands, or operands and sublists")
    if isinstance(args[0], str):
        equation = equations.parse(args[0])
        operands = args[1] if len(args) == 2 and isinstance(args[1], list | tuple) else args[1:]
    else:
        output = equations.from_sublist(args[-1]) if len(args) % 2 else None
        equation = Equation([equations.from_sublist(each) for each in args[1::2]], output)
        operands = args[:-1:2]
    promotion.require_tensors("einsum", *operands)
    inputs, result = equations.labelled(equation, [each._shape for each in operands])
    return _contract("einsum", list(map(_Factor, operands, inputs)), result)


def tensordot(a: Tensor, b: Tensor, dims: int | Sequence[Sequence[int]] | Tensor = 2) -> Tensor:
    """Contract the last `dims` dimensions of `a` with the first of `b`, or those in two lists."""
    promotion.require_same_dtype("tensordot", a, b)
    given: Any = dims
    if isinstance(dims, core.Tensor):
        given = dims.item() if dims.numel() == 1 else dims.tolist()
    if not isinstance(given, Sequence):
        count = arguments.integer("tensordot", "dims", given)
        if not 0 <= count <= min(a.ndim, b.ndim):
            raise RuntimeError(
                f"tensordot: cannot contract {count} dimensions of {a._shape} and {b._shape}"
            )
        given = range(-count, 0), range(count)
    if len(given) != 2:
        raise ValueError(f"tensordot: dims must be a number or two lists, not {given}")
    ours, theirs = (_listed_axes(x, each) for x, each in zip((a, b), given, strict=True))
    if len(ours) != len(theirs):
        raise RuntimeError(f"tensordot: the lists {ours} and {theirs} differ in length")
    partners = dict(zip(theirs, ours, strict=True))
    for j, i in partners.items():
        if a._shape[i] != b._shape[j] and 1 not in (a._shape[i], b._shape[j]):
            raise RuntimeError(
                f"tensordot: dimension {i} of {a._shape} and dimension {j} of {b._shape} differ"
            )
    left, right = tuple(range(a.ndim)), tuple(partners.get(j, a.ndim + j) for j in range(b.ndim))
    output = tuple(label for label in left + right if label not in ours)
    result = _contract("tensordot", [_Factor(a, left), _Factor(b, right)], output)
    return viewing.in_shape(result, result._shape)


def _listed_axes(tensor: Tensor, dims: Any) -> list[int]:
    listed = arguments.integers("tensordot", (dims,))
    if listed and not tensor._shape:
        raise IndexError("tensordot: a tensor without dimensions has none to contract")
    arguments.axes("tensordot", listed, tensor.ndim)  # which refuses repeats and strays
    return [dim % tensor.ndim for dim in listed]


def inner(input: Tensor, other: Tensor) -> Tensor:
    """Contract the last dimensions. A tensor without dimensions scales the other."""
    promotion.require_tensors("inner", other)
    if not input._shape or not other._shape:
        return input * other
    if input._shape[-1] != other._shape[-1]:
        raise RuntimeError(f"inner: {input._shape} and {other._shape} differ in their last sizes")
    return tensordot(input, other, ([-1], [-1]))


class _Factor(NamedTuple):
    tensor: Tensor
    labels: Labels

    def without_repeats(self) -> _Factor:
        """The diagonal over each label that it has more than once."""
        for second, label in enumerate(self.labels):
            if (first := self.labels.index(label)) < second:
                others = (x for axis, x in enumerate(self.labels) if axis not in (first, second))
                diagonal = _Factor(self.tensor.diagonal(0, first, second), (*others, label))
                return diagonal.without_repeats()
        return self

    def without_broadcasts(self, sizes: Mapping[Label, int]) -> _Factor:
        """Without the dimensions of size 1 whose labels have another size elsewhere."""
        pairs = zip(self.labels, self.tensor._shape, strict=True)
        labels = tuple(label for label, size in pairs if size == sizes[label])
        if labels == self.labels:
            return self
        return _Factor(self.tensor.view([sizes[label] for label in labels]), labels)

    def summed(self, kept: Collection[Label], *, widens: bool = False) -> _Factor:
        """Summed over all labels but these. Integers become int64 only if it `widens`."""
        axes = [axis for axis, label in enumerate(self.labels) if label not in kept]
        if not axes:
            return self
        total = self.tensor.sum(axes, dtype=None if widens else self.tensor.dtype)
        return _Factor(total, tuple(label for label in self.labels if label in kept))

    def arranged(self, *groups: Sequence[Label]) -> Tensor:
        """With one dimension for each group of labels. Those that it lacks count as size 1."""
        axes = [[self.labels.index(x) for x in group if x in self.labels] for group in groups]
        shape = [math.prod(self.tensor._shape[axis] for axis in group) for group in axes]
        return self.tensor.permute(list(itertools.chain(*axes))).reshape(shape)

    def along(self, labels: Sequence[Label]) -> Tensor:
        return self.arranged(*([label] for label in labels))


def _contract(name: str, factors: list[_Factor], output: Labels) -> Tensor:
    # The order of this dictionary is the order of the dimensions in all that is computed.
    sizes = dict.fromkeys(itertools.chain(output, *(each.labels for each in factors)), 1)
    for tensor, labels in factors:
        sizes |= {label: n for label, n in zip(labels, tensor._shape, strict=True) if n != 1}
    factors = [each.without_repeats().without_broadcasts(sizes) for each in factors]
    while len(factors) > 1:
        i, j, kept = _best_pair([set(each.labels) for each in factors], output, sizes)
        right = factors.pop(j)
        factors[i] = _product(name, factors[i], right, kept, sizes)
    return factors[0].summed(output, widens=True).along(output)


def _best_pair(
    factors: Sequence[set[Label]], output: Labels, sizes: Mapping[Label, int]
) -> tuple[int, int, set[Label]]:
    """The two factors to multiply next, and the labels that their product must keep."""
    uses = Counter(itertools.chain(output, *factors))

    def kept(a: set[Label], b: set[Label]) -> set[Label]:
        return {label for label in a | b if uses[label] > (label in a) + (label in b)}

    def volume(labels: set[Label]) -> int:
        return math.prod(sizes[label] for label in labels)

    def cost(pair: tuple[int, int]) -> tuple[int, int]:
        a, b = factors[pair[0]], factors[pair[1]]
        return volume(kept(a, b)) - volume(a) - volume(b), volume(a | b)

    i, j = min(itertools.combinations(range(len(factors)), 2), key=cost)
    return i, j, kept(factors[i], factors[j])


@autocasting.narrowed
def _as_factor(tensor: Tensor) -> Tensor:
    return tensor


def _product(
    name: str, left: _Factor, right: _Factor, kept: set[Label], sizes: Mapping[Label, int]
) -> _Factor:
    left, right = left.summed(kept.union(right.labels)), right.summed(kept.union(left.labels))
    labels = [label for label in sizes if label in kept]
    depth = [label for label in sizes if label in left.labels and label not in kept]
    if not depth:
        return _Factor(left.along(labels) * right.along(labels), tuple(labels))
    left, right = (_Factor(_as_factor(each.tensor), each.labels) for each in (left, right))
    promotion.require_same_dtype(name, left.tensor, right.tensor)
    batch = [label for label in labels if label in left.labels and label in right.labels]
    rows = [label for label in labels if label not in right.labels]
    columns = [label for label in labels if label not in left.labels]
    if rows or columns:
        apart = [[label] for label in batch]  # merging them might take a copy
        result = left.arranged(*apart, rows, depth) @ right.arranged(*apart, depth, columns)
    else:
        axes = range(len(batch), len(batch) + len(depth))
        result = products.summed_product(
            left.along(batch + depth), right.along(batch + depth), axes
        )
    labels = batch + rows + columns
    return _Factor(result.view([sizes[label] for label in labels]), tuple(labels))
