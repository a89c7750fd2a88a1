"""A trainer's list of the parameters that are on servers."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from rushlight.distributed._servers import placement, state
from rushlight.distributed._servers.store import Part
from rushlight.distributed._world import World
from rushlight.nn import Module
from rushlight.optim import Optimizer
from rushlight.tensor import Tensor


@dataclass
class Served:
    parameter: Tensor
    #: Its keys in a flat state. A tied weight has several, and goes by the first.
    keys: Sequence[str]
    is_table: bool
    optimizer: int | None = None
    group: int = 0
    #: How the keys of its optimizer's state for it start.
    slots: str = ""
    #: By server.
    rows: Mapping[int, range] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return self.keys[0]

    @property
    def name(self) -> str:
        return self.key.removeprefix(state.MODEL)

    def part_on(self, server: int) -> Part:
        shape, dtype = placement.as_rows(self.parameter._shape), self.parameter.dtype.name
        span = placement.as_list(self.rows[server])
        return Part(shape, dtype, span, self.is_table, self.optimizer, self.group, self.slots)


def keys_in(model: Module) -> dict[int, list[str]]:
    """The flat keys of each tensor of a model, by its `id`."""
    keys: dict[int, list[str]] = {}
    for name, each in model.state_dict(keep_vars=True).items():
        if isinstance(each, Tensor) and each.is_sparse:
            raise NotImplementedError(
                f"{name}: a model on parameter servers cannot have a sparse tensor in its "
                "state_dict; register it as a buffer with persistent=False"
            )
        keys.setdefault(id(each), []).append(state.MODEL + name)
    return keys


def members(optimizer: Optimizer) -> list[Tensor]:
    return [each for group in optimizer.param_groups for each in group["params"]]


def allot(
    world: World,
    keys: Mapping[int, Sequence[str]],
    tables: Collection[Tensor],
    optimizers: Sequence[Optimizer],
) -> list[Served]:
    """Tables go to sparse servers, and what else of the model is trained goes to dense ones."""
    served = {id(each): Served(each, keys[id(each)], is_table=True) for each in tables}
    for i, optimizer in enumerate(optimizers):
        groups = enumerate(optimizer.param_groups)
        for n, (group, each) in enumerate((g, x) for g, own in groups for x in own["params"]):
            if world.dense_ranks and id(each) in keys and each.numel():
                served.setdefault(id(each), Served(each, keys[id(each)], is_table=False))
            if (found := served.get(id(each))) is None:
                continue
            if found.optimizer is not None:
                raise NotImplementedError(f"{found.name}: a server cannot optimize it twice over")
            found.optimizer, found.group, found.slots = i, group, state.slots_of(i, n)
    dense = [each for each in served.values() if not each.is_table]
    blocks = iter(placement.blocks([each.parameter._shape for each in dense], world.dense_ranks))
    for one in served.values():
        height = len(one.parameter) if one.is_table else 0
        one.rows = placement.dealt(height, world.sparse_ranks) if one.is_table else next(blocks)
    return [*served.values()]
