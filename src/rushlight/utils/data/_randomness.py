"""Save, restore and seed random generators: ours, Python's and NumPy's."""

from __future__ import annotations

import hashlib
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from rushlight.tensor.generators import Generator, default_generator

#: The two modules' functions stand for their global generators.
GLOBAL = (default_generator, random, np.random)
_KINDS = {
    "rushlight": Generator,
    "python": random.Random,
    "numpy": np.random.Generator,
    "legacy numpy": np.random.RandomState,
}
_CLASSES = tuple(_KINDS.values())


def is_generator(candidate: object) -> bool:
    return isinstance(candidate, _CLASSES) and not isinstance(candidate, random.SystemRandom)


def kind_of(generator: object) -> str:
    return next(name for name, kind in _KINDS.items() if isinstance(generator, kind))


def blank(kind: str) -> object:
    return np.random.default_rng() if kind == "numpy" else _KINDS[kind]()


def state_of(generator: Any) -> Any:
    """A copy that can be compared with `==`."""
    if isinstance(generator, Generator):
        return generator._fields()
    if generator is random or isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.Generator):
        return _listed(generator.bit_generator.state)
    return _listed(generator.get_state(legacy=False))


def _listed(state: Any) -> Any:
    if isinstance(state, dict):
        return {name: _listed(each) for name, each in state.items()}
    return state.tolist() if isinstance(state, np.ndarray) else state


def restore(generator: Any, state: Any) -> None:
    if isinstance(generator, Generator):
        generator._assume(*state)
    elif generator is random or isinstance(generator, random.Random):
        generator.setstate(state)
    elif isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        generator.set_state(state)


def global_states() -> list[Any]:
    return [state_of(each) for each in GLOBAL]


def restore_globals(states: Sequence[Any]) -> None:
    for generator, state in zip(GLOBAL, states, strict=True):
        restore(generator, state)


def check_globals(states: Sequence[Any]) -> None:
    """Raise whatever restoring these would, and change nothing."""
    before = global_states()
    try:
        restore_globals(states)
    finally:
        restore_globals(before)


def seed_globals(ours: int, pythons: int, numpys: int) -> None:
    default_generator.manual_seed(ours)
    random.seed(pythons)
    np.random.seed(divmod(numpys, 1 << 32))  # noqa: NPY002  # it is this one that datasets use


class Branches:
    """Any number of streams that follow from where each global generator stands now.

    Each generator's depend on its own state alone, so seeding only one of them keeps its effect.
    """

    def __init__(self) -> None:
        self._roots = [hashlib.blake2b(repr(each).encode()).digest() for each in global_states()]

    def enter(self, *name: int) -> None:
        digests = (hashlib.blake2b(repr(name).encode(), key=each).digest() for each in self._roots)
        initial = default_generator.initial_seed()
        seed_globals(*(int.from_bytes(each[:8]) for each in digests))
        default_generator._seed = initial  # datasets read the worker's seed from there
