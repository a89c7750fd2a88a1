"""Looking up rows of a table."""

from rushlight.graph.indexing import DIVIDE_GRADIENT, EMBEDDING
from rushlight.tensor import Tensor, dispatch, promotion, selecting
from rushlight.tensor.row_sparse import SPARSE_EMBEDDING

__all__ = ["embedding"]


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
    listed = input.flatten()
    counts = listed.new_zeros(rows).index_add(0, listed, listed.new_ones(listed._shape))
    shares = counts[listed].view(*input._shape, 1).to(result.dtype)
    return dispatch.apply(DIVIDE_GRADIENT, (result, shares))


def _shorten(table: Tensor, ids: Tensor, limit: float, p: float) -> None:
    rows = table[ids]
    lengths = rows.norm(p, 1, keepdim=True)
    table[ids] = (rows * (limit / (lengths + 1e-7))).where(lengths > limit, rows)
