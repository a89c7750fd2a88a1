"""The deprecated calls that give a factor before the tensors, as in `p.add_(-lr, grad)`."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

_Op = TypeVar("_Op", bound=Callable[..., Any])


def accepted(op: _Op, keyword: str, tensors: int) -> _Op:
    """An op of so many tensors, which also takes `keyword` by position after the first."""

    @functools.wraps(op)
    def either(*args: Any, **keywords: Any) -> Any:
        if len(args) != tensors + 1 or keyword in keywords or not _fits(*args[1:]):
            return op(*args, **keywords)
        input, factor, *others = args
        message = f"{op.__name__}: a factor before the tensors is deprecated; pass it as {keyword}="
        warnings.warn(message, stacklevel=2)
        return op(input, *others, **keywords, **{keyword: factor})

    return cast(_Op, either)


def _fits(factor: Any, *others: Any) -> bool:
    return not getattr(factor, "shape", ()) and all(hasattr(each, "_storage") for each in others)
