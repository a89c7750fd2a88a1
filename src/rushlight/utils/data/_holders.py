"""Find the samplers and datasets that hold state, and take it from them or give it back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from rushlight.nn import Module
from rushlight.utils.data import _plain, _randomness
from rushlight.utils.data.dataset import ChainDataset, ConcatDataset, StackDataset, Subset

_SEVERAL = (ChainDataset, ConcatDataset, StackDataset)


def saves_itself(holder: Any) -> bool:
    """A module's methods of these names are for its weights."""
    has_methods = hasattr(holder, "state_dict") and hasattr(holder, "load_state_dict")
    return has_methods and not isinstance(holder, Module)


def within(outermost: Any) -> list[Any]:
    """A sampler or a dataset, and those that it is made of."""
    return list({id(each): each for each in _walk(outermost)}.values())


def _walk(holder: Any) -> Iterator[Any]:
    yield holder
    if saves_itself(holder):
        return
    parts: Any = ()
    if isinstance(holder, Subset):
        parts = [holder.dataset]
    elif isinstance(holder, _SEVERAL):
        parts = list(holder.datasets.values()) if type(holder.datasets) is dict else holder.datasets
    elif (inner := _attributes(holder).get("sampler", holder)) is not holder:
        parts = [inner]
    for each in parts if isinstance(parts, list | tuple) else ():
        yield from _walk(each)


def _attributes(holder: Any) -> dict[str, Any]:
    return getattr(holder, "__dict__", {})


def states_of(holders: Sequence[Any]) -> dict[str, Any]:
    """For each that has any, by its position, its state in JSON's values.

    Every pass takes states, wanted or not, so a failure is kept for whoever asks for them.
    """
    try:
        states = ((str(n), _state_of(each)) for n, each in enumerate(holders))
        return {n: _plain.encode(state) for n, state in states if state}
    except Exception as error:
        return {"failure": f"{type(error).__name__}: {error}"}


def _state_of(holder: Any) -> dict[str, Any]:
    if saves_itself(holder):
        return {"own": holder.state_dict()}
    attributes = _attributes(holder)
    generators = {
        name: [_randomness.kind_of(each), _randomness.state_of(each)]
        for name, each in attributes.items()
        if _randomness.is_generator(each)
    }
    state: dict[str, Any] = {"generators": generators} if generators else {}
    if isinstance(attributes.get("epoch"), int):
        state["epoch"] = attributes["epoch"]
    return state


def require_saved(states: dict[str, Any]) -> None:
    if "failure" in states:
        raise RuntimeError(
            f"DataLoader.state_dict: a sampler's or dataset's own failed with {states['failure']}"
        )


def restore(holders: Sequence[Any], states: dict[str, Any]) -> None:
    for position, plain in states.items():
        state = _plain.decode(plain)
        holder = holders[int(position)] if int(position) < len(holders) else None
        if holder is None or saves_itself(holder) != ("own" in state):
            raise ValueError(
                "DataLoader.load_state_dict: the state is that of other samplers or datasets"
            )
        if "own" in state:
            holder.load_state_dict(state["own"])
        if "epoch" in state:
            holder.epoch = state["epoch"]
        for name, (kind, each) in state.get("generators", {}).items():
            if not _randomness.is_generator(getattr(holder, name, None)):  # it is made on first use
                setattr(holder, name, _randomness.blank(kind))
            _randomness.restore(getattr(holder, name), each)
