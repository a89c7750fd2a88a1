"""Linear maps: by a matrix, and by looking rows up in a table."""

from rushlight import dtypes
from rushlight.engine.checks import require_range
from rushlight.engine.node import Node
from rushlight.graph.control import Complaint
from rushlight.graph.indexing import DIVIDE_GRADIENT, EMBEDDING
from rushlight.graph.products import LINEAR
from rushlight.tensor import Tensor, arguments, dispatch, promotion, selecting
from rushlight.tensor.row_sparse import SPARSE_EMBEDDING

__all__ = ["embedding", "linear", "one_hot"]


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias`, from (..., in) to (..., out)."""
    operands = (input, weight) if bias is None else (input, weight, bias)
    promotion.require_same_dtype("linear", *operands)
    usual = weight.dtype.is_floating_point and (bias is None or len(bias._shape) < 2)
    if usual and len(weight._shape) == 2 and input._sparse is None and weight._sparse is None:
        return dispatch.apply(LINEAR, operands)
    product = input @ weight.t()
    return product if bias is None else product.add_(bias)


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


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """A last dimension that is 1 at each class and 0 elsewhere. -1 infers how many there are."""
    promotion.require_tensors("one_hot", tensor)
    if tensor.dtype is not dtypes.int64:
        raise RuntimeError(f"one_hot: classes must be int64, not {tensor.dtype}")
    count = arguments.integer("one_hot", "num_classes", num_classes)
    count = int(tensor.max()) + 1 if count == -1 else count
    classes = dispatch.read(tensor)
    message = f"one_hot: class {{}} is not among the {count} classes"
    require_range(classes, 0, count, Complaint(RuntimeError, message))
    hot = classes.reshape((*classes.shape, 1)).equals(Node().iota(max(count, 0)))
    return dispatch.finished(hot.cast(dtypes.int64))
