"""Looking up rows of a table."""

import numpy as np

from rushlight import dtypes
from rushlight.engine.checks import require_range
from rushlight.graph.control import Complaint
from rushlight.graph.indexing import DIVIDE_GRADIENT, EMBEDDING, GATHER, SCATTER_MAX, SCATTER_MIN
from rushlight.graph.ordering import FIRST_OCCURRENCE
from rushlight.tensor import Tensor, assembling, dispatch, factories, promotion, selecting
from rushlight.tensor.row_sparse import SPARSE_EMBEDDING
from rushlight.tensor.sparse.patterns import added_at, taken

__all__ = ["embedding", "embedding_bag"]

_BAD_OFFSETS = Complaint(
    RuntimeError,
    "embedding_bag: offsets must start at 0, never fall, and not pass the input's length",
)


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The rows of `weight` that `input` names. With `sparse`, the gradient holds only those.

    Rows that are looked up and are longer than `max_norm` are first shortened, in `weight` itself.
    """
    promotion.require_tensors("embedding", weight)
    if weight.ndim != 2:
        raise RuntimeError(f"embedding: the weight must be a matrix, not of shape {weight._shape}")
    rows = weight._shape[0]
    if padding_idx is not None:
        if not -rows <= padding_idx < rows:
            raise AssertionError(f"embedding: padding_idx {padding_idx} is not among {rows} rows")
        padding_idx %= rows
    ids = selecting.checked("embedding", input, 0, rows, IndexError)
    if max_norm is not None:
        _shorten(weight.detach(), input.flatten(), max_norm, norm_type)
    result = dispatch.apply(SPARSE_EMBEDDING if sparse else EMBEDDING, (weight, ids), padding_idx)
    if not scale_grad_by_freq or not result.requires_grad:
        return result
    first = dispatch.apply(FIRST_OCCURRENCE, (ids.flatten(),))
    shares = taken(_counts(first, len(first)), first).view(*input._shape, 1).to(result.dtype)
    return dispatch.apply(DIVIDE_GRADIENT, (result, shares))


def _counts(positions: Tensor, length: int) -> Tensor:
    return added_at(positions.new_zeros(length), positions, positions.new_ones(len(positions)))


def _shorten(table: Tensor, ids: Tensor, limit: float, p: float) -> None:
    rows = table[ids]
    lengths = rows.norm(p, 1, keepdim=True)
    table[ids] = (rows * (limit / (lengths + 1e-7))).where(lengths > limit, rows)


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """The "sum", "mean" or "max" of the rows of `weight` in each bag. An empty bag gives zeros.

    The bags are the rows of a matrix `input`, or the stretches of a vector that start at `offsets`.
    With `include_last_offset`, one more offset ends the last. `padding_idx` is in no bag.
    """
    promotion.require_tensors("embedding_bag", input, weight)
    _check_bags(input, weight, offsets, per_sample_weights)
    if mode not in ("sum", "mean", "max"):
        raise ValueError(f"embedding_bag: mode is 'sum', 'mean' or 'max', not {mode!r}")
    if mode == "max" and (sparse or scale_grad_by_freq):
        raise ValueError("embedding_bag: mode 'max' takes neither sparse nor scale_grad_by_freq")
    if mode != "sum" and per_sample_weights is not None:
        raise NotImplementedError(f"embedding_bag: per_sample_weights needs 'sum', not {mode!r}")
    height = len(weight)
    if padding_idx is not None and not -height <= padding_idx < height:
        raise RuntimeError(f"embedding_bag: padding_idx {padding_idx} is not among {height} rows")
    ids = selecting.checked("embedding_bag", input, 0, height, RuntimeError)
    rows = embedding(ids, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse)
    if per_sample_weights is not None:
        rows = rows * per_sample_weights.unsqueeze(-1)
    if offsets is None and padding_idx is None and mode != "max":
        return rows.sum(1) if mode == "sum" or not ids.numel() else rows.mean(1)

    # What belongs to no bag goes in one more, which is dropped at the end.
    bags, count = _bags_of(ids, offsets, include_last_offset)
    if padding_idx is not None:
        bags = bags.where(ids.flatten() != padding_idx % height, count)
    rows = rows.flatten(0, -2)
    if mode == "max":
        return _greatest(rows, bags, count + 1)[:count].clone()
    totals = added_at(rows.new_zeros(count + 1, rows._shape[1]), bags, rows)[:count]
    sizes = _counts(bags, count + 1)[:count, None].clamp(min=1)
    return totals.clone() if mode == "sum" else totals / sizes


def _check_bags(
    input: Tensor, weight: Tensor, offsets: Tensor | None, factors: Tensor | None
) -> None:
    if weight.ndim != 2:
        raise ValueError(f"embedding_bag: weight must be a matrix, not of shape {weight._shape}")
    if (input.ndim, None if offsets is None else offsets.ndim) not in ((2, None), (1, 1)):
        raise ValueError(
            "embedding_bag: needs a matrix without offsets, or a vector with a vector of them, "
            f"not shapes {input._shape} and {None if offsets is None else offsets._shape}"
        )
    if offsets is not None and offsets.dtype not in (dtypes.int32, dtypes.int64):
        raise RuntimeError(f"embedding_bag: offsets must be int64 or int32, not {offsets.dtype}")
    if factors is not None:
        if factors._shape != input._shape:
            raise ValueError(
                f"embedding_bag: per_sample_weights has shape {factors._shape}, "
                f"and the input {input._shape}"
            )
        promotion.require_same_dtype("embedding_bag", weight, factors)


def _bags_of(ids: Tensor, offsets: Tensor | None, has_end: bool) -> tuple[Tensor, int]:
    """The number of each id's bag, and how many bags there are."""
    if offsets is None:
        numbers = factories.arange(len(ids), device=ids.device)
        return numbers[:, None].expand(ids._shape).flatten(), len(ids)
    if not len(offsets):
        if has_end:
            raise RuntimeError("embedding_bag: include_last_offset needs at least one offset")
        return ids.new_zeros(len(ids)), 0
    _check_offsets(offsets, len(ids))
    return _counts(offsets[1:].long(), len(ids) + 1).cumsum(0)[:-1], len(offsets) - has_end


def _check_offsets(offsets: Tensor, length: int) -> None:
    if dispatch.is_tracing():
        starts = offsets.long()
        gaps = [-starts[:1].abs(), starts[1:] - starts[:-1], length - starts[-1:]]
        require_range(dispatch.read(assembling.cat(gaps)), 0, length + 1, _BAD_OFFSETS)
    # Differences of tensors would be pending, and looking at them would flush.
    elif (array := dispatch.peek(offsets))[0] or (np.diff(array, append=length) < 0).any():
        raise _BAD_OFFSETS.error(_BAD_OFFSETS.message)


def _greatest(rows: Tensor, bags: Tensor, count: int) -> Tensor:
    """The maxima of each bag's rows. Where several tie, the first gets the gradient."""
    values, (length, width), index = rows.detach(), rows._shape, bags[:, None]
    lowest = values.new_full((count, width), -np.inf)
    wins = values == taken(dispatch.apply(SCATTER_MAX, (lowest, index, values), 0), bags)
    places = factories.arange(length, device=rows.device)[:, None]
    places = places.where(wins | values.isnan(), length)
    first = dispatch.apply(SCATTER_MIN, (bags.new_full((count, width), length), index, places), 0)
    return dispatch.apply(GATHER, (assembling.cat((rows, rows.new_zeros(1, width))), first), 0)
