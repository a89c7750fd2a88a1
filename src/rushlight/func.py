"""Transforms of functions: derivatives, mapping over a batch, and modules with other weights."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from rushlight import trees
from rushlight.autograd.transforms import grad, grad_and_value, hessian, jacfwd, jacrev, jvp, vjp
from rushlight.tensor import Tensor, assembling, generators

if TYPE_CHECKING:
    from rushlight.nn import Module

__all__ = [
    "functional_call",
    "grad",
    "grad_and_value",
    "hessian",
    "jacfwd",
    "jacrev",
    "jvp",
    "vjp",
    "vmap",
]


def vmap(
    func: Callable[..., Any],
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """Call `func` on each slice of its arguments along `in_dims`, and stack the results.

    It is a loop, so it is no faster than one. An argument whose dimension is None is passed whole.
    """
    if randomness not in ("error", "different"):
        raise NotImplementedError(f"vmap: randomness={randomness!r} is not supported")

    @functools.wraps(func, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        leaves: list[Any] = []
        nesting, dims = trees.flatten(args, leaves), _spread("in_dims", in_dims, args)
        pairs = list(zip(leaves, dims, strict=True))
        sizes = {x.size(d) if isinstance(x, Tensor) else 0 for x, d in pairs if d is not None}
        if len(sizes) != 1 or 0 in sizes:
            raise ValueError(f"vmap: needs tensors with one size above 0 to map over, got {sizes}")
        position, results = generators.default_generator._position, []
        for n in range(sizes.pop()):
            slices = (x if d is None else x.select(d, n) for x, d in pairs)
            results.append(func(*trees.rebuild(nesting, slices), **kwargs))
        if randomness == "error" and generators.default_generator._position != position:
            raise RuntimeError(
                "vmap: the function draws random numbers; pass randomness='different'"
            )
        columns: list[list[Tensor]] = [[] for _ in results]
        (nesting,) = set(map(trees.flatten, results, columns))
        stacks = zip(
            zip(*columns, strict=True), _spread("out_dims", out_dims, results[0]), strict=True
        )
        return trees.rebuild(
            nesting, (x[0] if d is None else assembling.stack(x, d) for x, d in stacks)
        )

    return mapped


def _spread(name: str, dims: Any, tree: Any) -> list[int | None]:
    """One dimension for each leaf of a tree, from as few as one for all."""
    if dims is None or isinstance(dims, int):
        return [dims] * len(trees.leaves_of(tree))
    if not isinstance(tree, tuple | list | dict) or len(dims) != len(tree):
        raise ValueError(f"vmap: {name}={dims} is not nested like the values that it is for")
    keys = list(tree) if isinstance(tree, dict) else range(len(tree))
    return [each for key in keys for each in _spread(name, dims[key], tree[key])]


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: Mapping[str, Tensor] | Sequence[Mapping[str, Tensor]],
    args: Any = None,
    kwargs: Mapping[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call a module with other tensors in place of the parameters and buffers that are named."""
    given = parameter_and_buffer_dicts
    parts = [given] if isinstance(given, Mapping) else given
    new = {name: tensor for part in parts for name, tensor in part.items()}
    if len(new) < sum(map(len, parts)):
        raise ValueError("functional_call: a name is in more than one of the dicts")
    places = {
        f"{path}.{name}".lstrip("."): (table, name)
        for path, each in module.named_modules(remove_duplicate=False)
        for table in (each._parameters, each._buffers)
        for name in table
        if table[name] is not None
    }
    old: dict[str, Any] = {path: table[name] for path, (table, name) in places.items()}
    if tie_weights:
        by_identity = {id(old[path]): tensor for path, tensor in new.items() if path in old}
        if any(by_identity[id(old[path])] is not x for path, x in new.items() if path in old):
            raise ValueError("functional_call: tied weights were given different tensors")
        new |= {path: by_identity[id(x)] for path, x in old.items() if id(x) in by_identity}
    if strict and new.keys() != old.keys():
        raise RuntimeError(f"functional_call: missing or unexpected: {sorted(new.keys() ^ old)}")
    with ExitStack() as undo:
        for path in new.keys() & old:
            table: Any
            table, name = places[path]
            undo.callback(table.__setitem__, name, old[path])
            table[name] = new[path]
        arguments = () if args is None else args if isinstance(args, tuple) else (args,)
        return module(*arguments, **(kwargs or {}))
