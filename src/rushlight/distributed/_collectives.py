"""PyTorch's collectives on tensors. Each runs pending work first, and goes through the host."""

from __future__ import annotations

import enum
import functools
from collections.abc import Mapping, Sequence
from datetime import timedelta

import numpy as np

from rushlight.distributed._calls import (
    Work,
    concluded,
    entered,
    fill,
    peer,
    require_list,
    room,
    root,
    staged,
)
from rushlight.distributed._group import OPS, Array, Group
from rushlight.distributed._process_groups import ProcessGroup
from rushlight.tensor import Tensor

Tensors = Sequence[Tensor]


class ReduceOp(enum.Enum):
    SUM, AVG, PRODUCT, MIN, MAX = "sum", "avg", "product", "min", "max"
    BAND, BOR, BXOR = "band", "bor", "bxor"


def all_reduce(
    tensor: Tensor,
    op: ReduceOp = ReduceOp.SUM,
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None:
    """Combine the ranks' tensors, in place. All get the same bits."""
    if (ranks := entered("all_reduce", group)) is None:
        return None
    return _reduced("all_reduce", ranks, tensor, op, async_op, is_kept=True)


def reduce(
    tensor: Tensor,
    dst: int | None = None,
    op: ReduceOp = ReduceOp.SUM,
    group: ProcessGroup | None = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """`all_reduce`, with the result on one rank only."""
    if (ranks := entered("reduce", group)) is None:
        return None
    is_kept = ranks.rank == peer("reduce", group, dst, group_dst)
    return _reduced("reduce", ranks, tensor, op, async_op, is_kept=is_kept)


def broadcast(
    tensor: Tensor,
    src: int | None = None,
    group: ProcessGroup | None = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:
    if (ranks := entered("broadcast", group)) is None:
        return None
    if ranks.rank != (source := peer("broadcast", group, src, group_src)):
        return _moved("broadcast", ranks, {}, {source: tensor}, async_op)
    return _moved("broadcast", ranks, _to_all(ranks, staged("broadcast", tensor)), {}, async_op)


def all_gather(
    tensor_list: Tensors, tensor: Tensor, group: ProcessGroup | None = None, async_op: bool = False
) -> Work | None:
    if (ranks := entered(name := "all_gather", group)) is None:
        return None
    require_list(name, tensor_list, ranks, tensor)
    sent = _to_all(ranks, staged(name, tensor))
    return _moved(name, ranks, sent, dict(enumerate(tensor_list)), async_op)


def all_gather_into_tensor(
    output_tensor: Tensor,
    input_tensor: Tensor,
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None:
    """The ranks' tensors, concatenated or stacked along the first dimension."""
    if (ranks := entered(name := "all_gather_into_tensor", group)) is None:
        return None
    _require_multiple(name, ranks, output_tensor, input_tensor)
    sent, whole = _to_all(ranks, staged(name, input_tensor)), room(name, output_tensor)
    request = ranks.start_exchange(name, sent, _parts(name, ranks, whole.reshape(-1), None))
    return concluded(request, lambda: fill(output_tensor, whole), async_op)


def gather(
    tensor: Tensor,
    gather_list: Tensors | None = None,
    dst: int | None = None,
    group: ProcessGroup | None = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    if (ranks := entered("gather", group)) is None:
        return None
    target = root("gather", group, dst, group_dst)
    received = _only_at_root("gather", ranks, target, gather_list, tensor)
    return _moved("gather", ranks, {target: staged("gather", tensor)}, received, async_op)


def scatter(
    tensor: Tensor,
    scatter_list: Tensors | None = None,
    src: int | None = None,
    group: ProcessGroup | None = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:
    if (ranks := entered("scatter", group)) is None:
        return None
    source = root("scatter", group, src, group_src)
    given = _only_at_root("scatter", ranks, source, scatter_list, tensor)
    sent = {rank: staged("scatter", each) for rank, each in given.items()}
    return _moved("scatter", ranks, sent, {source: tensor}, async_op)


def reduce_scatter(
    output: Tensor,
    input_list: Tensors,
    op: ReduceOp = ReduceOp.SUM,
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None:
    """Rank i gets the combination of everyone's `input_list[i]`."""
    if (ranks := entered(name := "reduce_scatter", group)) is None:
        return None
    require_list(name, input_list, ranks, output)
    sent = {rank: staged(name, each) for rank, each in enumerate(input_list)}
    return _scattered(name, ranks, sent, output, op, async_op)


def reduce_scatter_tensor(
    output: Tensor,
    input: Tensor,
    op: ReduceOp = ReduceOp.SUM,
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None:
    if (ranks := entered(name := "reduce_scatter_tensor", group)) is None:
        return None
    _require_multiple(name, ranks, input, output)
    sent = _parts(name, ranks, staged(name, input).reshape(-1), None)
    return _scattered(name, ranks, sent, output, op, async_op)


def all_to_all(
    output_tensor_list: Tensors,
    input_tensor_list: Tensors,
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None:
    if (ranks := entered(name := "all_to_all", group)) is None:
        return None
    for each in (input_tensor_list, output_tensor_list):
        require_list(name, each, ranks, input_tensor_list[0])
    sent = {rank: staged(name, each) for rank, each in enumerate(input_tensor_list)}
    return _moved(name, ranks, sent, dict(enumerate(output_tensor_list)), async_op)


def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None:
    """`all_to_all` on parts of the first dimension, which are equal by default."""
    if (ranks := entered(name := "all_to_all_single", group)) is None:
        return None
    require_list(name, [output] * ranks.size, ranks, input)
    sent, whole = _parts(name, ranks, staged(name, input), input_split_sizes), room(name, output)
    request = ranks.start_exchange(name, sent, _parts(name, ranks, whole, output_split_sizes))
    return concluded(request, lambda: fill(output, whole), async_op)


def barrier(
    group: ProcessGroup | None = None,
    async_op: bool = False,
    device_ids: Sequence[int] | None = None,
) -> Work | None:
    if (ranks := entered("barrier", group)) is None:
        return None
    nothing = _to_all(ranks, np.empty(0))
    return concluded(ranks.start_exchange("barrier", nothing, nothing), lambda: None, async_op)


def monitored_barrier(
    group: ProcessGroup | None = None,
    timeout: timedelta | None = None,
    wait_all_ranks: bool = False,
) -> None:
    """`barrier` with a timeout of its own. Every wait names a rank that is late."""
    if (work := barrier(group, async_op=True)) is not None:
        work.wait(timeout)


def _to_all(ranks: Group, array: Array) -> dict[int, Array]:
    return dict.fromkeys(range(ranks.size), array)


def _parts(name: str, ranks: Group, whole: Array, sizes: Sequence[int] | None) -> dict[int, Array]:
    sizes = sizes or [len(whole) // ranks.size] * ranks.size
    if len(sizes) != ranks.size or sum(sizes) != len(whole) or min(sizes) < 0:
        raise RuntimeError(f"{name}: {len(whole)} rows are not {ranks.size} parts of {sizes}")
    return dict(enumerate(np.split(whole, np.cumsum(sizes)[:-1])))


def _require_multiple(name: str, ranks: Group, whole: Tensor, part: Tensor) -> None:
    if whole.numel() != ranks.size * part.numel() or whole.dtype is not part.dtype:
        raise RuntimeError(
            f"{name}: {whole.dtype} of shape {whole._shape} is not {ranks.size} times "
            f"{part.dtype} of shape {part._shape}"
        )


def _only_at_root(
    name: str, ranks: Group, rank: int, tensors: Tensors | None, like: Tensor
) -> dict[int, Tensor]:
    if ranks.rank == rank:
        require_list(name, tensors, ranks, like)
    elif tensors:
        raise ValueError(f"{name}: only rank {ranks.members[rank]} may give a list")
    return dict(enumerate(tensors or ()))


def _moved(
    name: str, ranks: Group, sent: Mapping[int, Array], into: Mapping[int, Tensor], async_op: bool
) -> Work | None:
    received = {rank: room(name, each) for rank, each in into.items()}

    def finish() -> None:
        for rank, each in into.items():
            fill(each, received[rank])

    return concluded(ranks.start_exchange(name, sent, received), finish, async_op)


def _operation(name: str, op: ReduceOp, tensor: Tensor) -> str:
    if not isinstance(op, ReduceOp):
        raise TypeError(f"{name}: expected a ReduceOp, not {op!r}")
    is_whole = tensor.dtype.rank < 2
    fits = {"sum": True, "avg": not is_whole}.get(op.value, not tensor.dtype.is_complex)
    if not fits or (op.value.startswith("b") and not is_whole):
        raise RuntimeError(f"{name}: {op} cannot combine {tensor.dtype}")
    return "sum" if op is ReduceOp.AVG else str(op.value)


def _reduced(
    name: str, ranks: Group, tensor: Tensor, op: ReduceOp, async_op: bool, *, is_kept: bool
) -> Work | None:
    array = staged(name, tensor)
    request = ranks.start_all_reduce(array, _operation(name, op, tensor))
    finish = functools.partial(_deliver, tensor, [array], op, ranks)
    return concluded(request, finish if is_kept else lambda: None, async_op)


def _scattered(
    name: str, ranks: Group, sent: Mapping[int, Array], output: Tensor, op: ReduceOp, async_op: bool
) -> Work | None:
    terms = [room(name, output) for _ in range(ranks.size)]
    _operation(name, op, output)
    request = ranks.start_exchange(name, sent, dict(enumerate(terms)))
    return concluded(request, lambda: _deliver(output, terms, op, ranks), async_op)


def _deliver(tensor: Tensor, terms: list[Array], op: ReduceOp, ranks: Group) -> None:
    with np.errstate(all="ignore"):
        total = functools.reduce(OPS.get(op.value, np.add), terms)
        result = total / ranks.size if op is ReduceOp.AVG else total
    fill(tensor, np.asarray(result, tensor.dtype.numpy))
