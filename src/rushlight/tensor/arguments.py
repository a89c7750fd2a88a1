"""Read the kinds of argument that many ops take."""

import operator
from collections.abc import Sequence
from typing import Any

from rushlight.graph.primitive import Shape

Dims = int | Sequence[int] | None


def not_built(name: str, **options: object) -> None:
    """Refuse each option that is set, rather than ignore it."""
    for option, value in options.items():
        if value is not None and value is not False:
            raise NotImplementedError(f"{name}: the option {option} is not supported yet")


def integer(name: str, option: str, given: Any) -> int:
    if isinstance(given, bool) or not hasattr(given, "__index__"):
        raise TypeError(f"{name}: {option} must be an integer, not {type(given).__name__}")
    return operator.index(given)


def is_empty(given: object) -> bool:
    """Whether it is an empty list of integers. Comparing with `()` would upset NumPy's integers."""
    return isinstance(given, Sequence) and not given


def axis(name: str, dim: Any, ndim: int) -> int:
    """A dimension counted from the front. A tensor with none is treated as having one."""
    limit = ndim or 1
    position: int = dim if dim.__class__ is int else integer(name, "dim", dim)
    if not -limit <= position < limit:
        raise IndexError(
            f"{name}: dimension {position} is out of range; expected one in [{-limit}, {limit - 1}]"
        )
    return position % limit


def axes(name: str, dims: Dims, ndim: int) -> Shape:
    """Distinct dimensions in rising order. None, or an empty list, means all."""
    if dims is None:
        return tuple(range(ndim))
    if dims.__class__ is int and ndim:
        return (axis(name, dims, ndim),)
    listed = dims if isinstance(dims, Sequence) else (dims,)
    found = sorted([axis(name, each, ndim) for each in listed])
    if len(set(found)) < len(found):
        raise RuntimeError(f"{name}: a dimension appears twice in {tuple(listed)}")
    return tuple(found) if found and ndim else tuple(range(ndim))


def integers(name: str, given: Sequence[Any]) -> Shape:
    """Integers that were passed one by one, or as one sequence."""
    if len(given) == 1 and isinstance(given[0], (tuple, list, range)):
        given = given[0]
    try:
        return tuple(map(operator.index, given))
    except TypeError:
        raise TypeError(f"{name}: expected integers, got {tuple(given)}") from None


def sizes(name: str, given: Sequence[Any], by_keyword: Sequence[int] | None) -> Shape:
    """The same, or by keyword."""
    if bool(given) == (by_keyword is not None):
        raise TypeError(f"{name}: give the integers once, one by one or as one tuple")
    return integers(name, given or (by_keyword,))


def new_shape(name: str, given: Sequence[Any]) -> Shape:
    shape, elements = integers(name, given), 1
    for size in shape:
        if size < 0:
            raise RuntimeError(f"{name}: shape {shape} has a negative size")
        elements *= size or 1
    if elements >= 1 << 60:
        raise RuntimeError(f"{name}: shape {shape} has more elements than can be addressed")
    return shape


def count(name: str, given: Any) -> int:
    """The length of a new vector."""
    return new_shape(name, ((given,),))[0]
