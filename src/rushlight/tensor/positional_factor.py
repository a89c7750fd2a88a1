"""The deprecated calls that give a factor before the tensors, as in `p.add_(-lr, grad)`."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

from rushlight.errors import user_stack_level

_Op = TypeVar("_Op", bound=Callable[..., Any])


def accepted(op: _Op, keywords: str, tensors: int) -> _Op:
    """An op of so many tensors, which also takes these keywords by position after the first."""
    names = keywords.split()
    count = len(names)

    @functools.wraps(op)
    def either(*args: Any, **given: Any) -> Any:
        if len(args) != tensors + count:
            return op(*args, **given)
        factors, others = args[1 : count + 1], args[count + 1 :]
        if not given.keys().isdisjoint(names) or not _fits(factors, others):
            return op(*args, **given)
        remedy = " and ".join(f"{name}=" for name in names)
        message = f"{op.__name__}: a factor before the tensors is deprecated; pass it as {remedy}"
        warnings.warn(message, stacklevel=user_stack_level())
        return op(args[0], *others, **given, **dict(zip(names, factors, strict=True)))

    return cast(_Op, either)


def _fits(factors: tuple[Any, ...], tensors: tuple[Any, ...]) -> bool:
    are_numbers = not any(getattr(each, "shape", ()) for each in factors)
    return are_numbers and all(hasattr(each, "_storage") for each in tensors)
