"""Lengths of vectors, and distances and angles between them."""

from rushlight.graph.shapes import broadcast
from rushlight.nn.functional._shared import floored
from rushlight.tensor import Tensor, arguments, outputs, promotion, spacing, viewing

__all__ = ["cosine_similarity", "normalize", "pairwise_distance", "pdist"]


def normalize(
    input: Tensor,
    p: float = 2.0,
    dim: arguments.Dims = 1,
    eps: float = 1e-12,
    out: Tensor | None = None,
) -> Tensor:
    """Divide each vector along `dim` by its p-norm, or by `eps` if that is more."""
    promotion.require_tensors("normalize", input)
    result = input / input.norm(p, dim, keepdim=True).clamp(min=eps)
    return result if out is None else outputs.deliver("normalize", result, out)


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between vectors along `dim`. No length counts as less than `eps`."""
    name = "cosine_similarity"
    promotion.require_tensors(name, x1, x2)
    dtype, shape = promotion.result_type(x1, x2), broadcast(name, x1._shape, x2._shape)
    if not dtype.is_floating_point or eps < 0:
        raise RuntimeError(f"{name}: needs floats and an eps of 0 or more, not {dtype} and {eps}")

    def direction(x: Tensor) -> Tensor:
        x = viewing.expanded(x.to(dtype.computed_as), shape)
        return x / floored(x.norm(2, dim, keepdim=True), eps)

    return (direction(x1) * direction(x2)).sum(dim).to(dtype)


def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """The p-norm of `x1 - x2 + eps` along the last dimension."""
    promotion.require_tensors("pairwise_distance", x1, x2)
    return (x1 - x2 + eps).norm(p, -1, keepdim)


def pdist(input: Tensor, p: float = 2.0) -> Tensor:
    """The distances between a matrix's rows: 0 to 1, 0 to 2, ..., 1 to 2, and so on."""
    promotion.require_tensors("pdist", input)
    if input.ndim != 2 or not input.dtype.is_floating_point or not p >= 0:
        raise RuntimeError(
            f"pdist: needs a matrix of floats and a p of 0 or more, not {input.dtype} of shape "
            f"{input._shape} and {p}"
        )
    first, second = spacing.triu_indices(len(input), len(input), 1, device=input.device)
    # Rows without elements are at distance 0 in every norm.
    return (input[first] - input[second]).norm(p if input.size(1) else 1, 1)
