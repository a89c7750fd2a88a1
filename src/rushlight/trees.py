"""Take nested tuples, lists and dicts apart, and put them together around other leaves."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from typing import Any


def flatten(tree: Any, leaves: list[Any]) -> Hashable:
    """Append the leaves to `leaves`, and give their nesting: None for a leaf itself."""
    kind: Any = type(tree)
    if kind is tuple or kind is list or (isinstance(tree, tuple) and hasattr(tree, "_fields")):
        return kind, None, tuple([flatten(each, leaves) for each in tree])
    if kind is dict or kind is OrderedDict:
        return kind, tuple(tree), tuple([flatten(each, leaves) for each in tree.values()])
    leaves.append(tree)
    return None


def leaves_of(tree: Any) -> list[Any]:
    flatten(tree, leaves := list[Any]())
    return leaves


def rebuild(nesting: Any, leaves: Iterator[Any]) -> Any:
    if nesting is None:
        return next(leaves)
    kind, keys, children = nesting
    items = [rebuild(child, leaves) for child in children]
    if keys is not None:
        return kind(zip(keys, items, strict=True))
    return kind(*items) if hasattr(kind, "_fields") else kind(items)


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    nesting = flatten(tree, leaves := list[Any]())
    return rebuild(nesting, map(function, leaves))
