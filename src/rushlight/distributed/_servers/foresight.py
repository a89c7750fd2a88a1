"""Tell a trainer that runs ahead where the weights are going to be.

With momentum, a gradient from weights that are s updates old pushes along the way that they have
moved since, which undoes the optimizer's damping. But most of that way is known in advance: it is
how far momentum alone would carry them.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from rushlight.distributed._servers.store import Store
from rushlight.graph.primitive import Array
from rushlight.tensor import dispatch


class Foresight:
    def __init__(self, store: Store) -> None:
        self._store = store
        #: For a dense parameter: its last change, and the share of one that the next repeats.
        self._motions: dict[str, tuple[Array, float]] = {}

    @contextmanager
    def watching(self, i: int, groups: Sequence[Any], moved: Iterable[str]) -> Iterator[None]:
        """Goes around an update by one optimizer."""
        parts = self._store.parts
        self._motions = {k: x for k, x in self._motions.items() if parts[k].optimizer != i}
        shares = {k: _momentum(groups[parts[k].group]) for k in moved if not parts[k].is_table}
        before = {key: self._now(key).copy() for key, share in shares.items() if share}
        yield
        self._motions |= {k: (self._now(k) - old, shares[k]) for k, old in before.items()}

    def ahead(self, leads: Mapping[Any, int]) -> dict[str, Array]:
        """The weights that are under way, after so many more updates by each optimizer."""
        found = {}
        for key, (change, share) in self._motions.items():
            if lead := leads.get(self._store.parts[key].optimizer):
                reach = sum(share**n for n in range(1, lead + 1))
                found[key] = (self._now(key) + change * reach).astype(change.dtype, copy=False)
        return found

    def _now(self, key: str) -> Array:
        return dispatch.peek(self._store.weights[key])


def _momentum(group: Mapping[str, Any]) -> float:
    return float(group["betas"][0] if "betas" in group else group.get("momentum", 0))
