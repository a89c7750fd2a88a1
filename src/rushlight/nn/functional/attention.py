"""Attention."""

import math

from rushlight import dtypes
from rushlight.graph.attention import ATTENTION, Attention
from rushlight.graph.shapes import broadcast
from rushlight.nn.functional._shared import widened
from rushlight.nn.functional.dropouts import dropout_mask
from rushlight.tensor import Tensor, autocasting, dispatch, factories, promotion, viewing

__all__ = ["scaled_dot_product_attention"]

_NAME = "scaled_dot_product_attention"


@autocasting.narrowed
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`softmax(query @ key.mT * scale + mask) @ value`, for (..., L, E), (..., S, E), (..., S, V).

    A mask of truth values says where attention is allowed; one of floats is added to the scores.
    A row in which nothing is allowed gives zeros.
    """
    promotion.require_floats(_NAME, query, key, value)
    dtype = query.dtype
    if dtype is not dtype.computed_as:
        query, key, value = (widened(_NAME, each) for each in (query, key, value))
    if enable_gqa:
        key, value = (_for_each_head(each, query.size(-3)) for each in (key, value))
    q, k, v = shapes = query._shape, key._shape, value._shape
    if min(map(len, shapes)) < 2 or q[-1] != k[-1] or k[-2] != v[-2]:
        raise RuntimeError(f"{_NAME}: query {q}, key {k} and value {v} do not fit together")
    if not 0 <= dropout_p <= 1:
        raise RuntimeError(f"{_NAME}: dropout_p must lie in [0, 1], not {dropout_p}")
    batch, inputs = q[:-2], [query, key, value]
    if not batch == k[:-2] == v[:-2]:
        batch = broadcast(_NAME, batch, k[:-2], v[:-2])
        inputs = [viewing.expanded(each, (*batch, *each._shape[-2:])) for each in inputs]
    scores = (*batch, q[-2], k[-2])
    factor = promotion.number_node(
        1 / math.sqrt(q[-1] or 1) if scale is None else scale, query.dtype
    )
    operands = (
        *inputs,
        factor,
        factor if attn_mask is None else _bias(attn_mask, scores, dtype),
        dropout_mask(scores, dropout_p, query) if dropout_p > 0 else factor,
    )
    attrs = Attention(bool(is_causal), attn_mask is not None, dropout_p > 0)
    result = dispatch.apply_several(ATTENTION, operands, attrs, wanted=1)[0].to(dtype)
    # PyTorch's fused kernel, which it takes for plain four-dimensional calls, follows the query.
    fused = len(q) == 4 and q[:2] == k[:2] == v[:2] and q == result._shape and not attrs.dropped
    if fused and all(x._strides is None or x._strides[-1] == 1 for x in (query, key, value)):
        return dispatch.restrided(result, dispatch.strides_like(query))
    return result


def _for_each_head(shared: Tensor, heads: int) -> Tensor:
    *batch, groups, length, width = shared._shape
    if groups == 0 or heads % groups:
        raise RuntimeError(f"{_NAME}: {heads} query heads cannot share {groups} key or value heads")
    repeated = shared.unsqueeze(-3).expand(*batch, groups, heads // groups, length, width)
    return repeated.flatten(-4, -3)


def _bias(mask: Tensor, scores: tuple[int, ...], dtype: dtypes.dtype) -> Tensor:
    if broadcast(_NAME, scores, mask._shape) != scores:
        raise RuntimeError(f"{_NAME}: a mask of shape {mask._shape} does not fit scores {scores}")
    if mask.dtype is dtypes.bool:
        return factories.as_operand_tensor(0, dtype.computed_as).where(mask, -math.inf)
    if mask.dtype not in (dtype, dtypes.float32):
        raise RuntimeError(f"{_NAME}: the mask must hold truth values or {dtype}, not {mask.dtype}")
    return mask.to(dtype.computed_as)
