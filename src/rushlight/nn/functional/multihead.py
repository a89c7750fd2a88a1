"""Attention with several heads, between its input and output projections.

L is the length of the queries, S that of the keys, N the batch size and E the width, which H heads
share. The work is done in the caller's layout, so `batch_first` costs no transposes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from rushlight import dtypes
from rushlight.nn import functional as F  # whose names are looked up only once it is complete
from rushlight.tensor import Tensor, assembling, factories, padding, promotion

__all__ = ["multi_head_attention_forward"]

_NAME = "multi-head attention"


class Layer(NamedTuple):
    """All that stays the same from one call to the next."""

    width: int
    heads: int
    #: One matrix for queries, keys and values together, or one for each.
    in_weight: Tensor | tuple[Tensor | None, Tensor | None, Tensor | None] | None
    in_bias: Tensor | None
    out_weight: Tensor
    out_bias: Tensor | None
    bias_k: Tensor | None
    bias_v: Tensor | None
    add_zero_attn: bool
    dropout: float
    batch_first: bool = False


def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """What `nn.MultiheadAttention` computes, for a query of `(L, N, E)` or `(L, E)`.

    `static_k` and `static_v`, of `(N * H, S, E / H)`, replace the projected keys and values.
    """
    separate = q_proj_weight, k_proj_weight, v_proj_weight
    layer = Layer(
        embed_dim_to_check,
        num_heads,
        separate if use_separate_proj_weight else in_proj_weight,
        in_proj_bias,
        out_proj_weight,
        out_proj_bias,
        bias_k,
        bias_v,
        add_zero_attn,
        dropout_p if training else 0.0,
    )
    output, weights = attend(
        layer,
        (query, key, value),
        key_padding_mask,
        attn_mask,
        need_weights,
        is_causal,
        (static_k, static_v),
    )
    return output, weights.mean(-3) if weights is not None and average_attn_weights else weights


def attend(
    layer: Layer,
    inputs: tuple[Tensor, Tensor, Tensor],
    key_padding_mask: Tensor | None,
    attn_mask: Tensor | None,
    need_weights: bool,
    is_causal: bool,
    static: tuple[Tensor | None, Tensor | None] = (None, None),
) -> tuple[Tensor, Tensor | None]:
    """The output, and each head's weights if they are needed."""
    _check_inputs(layer, *inputs)
    if is_causal and attn_mask is None:
        raise RuntimeError(
            f"{_NAME}: is_causal only describes attn_mask, which is missing; "
            "Transformer.generate_square_subsequent_mask makes one"
        )
    # From here on there is (N, H, length, E / H), where an input without N stays without.
    q, k, v = _projected(layer, *inputs)
    k, v = _replaced(k, static[0], layer.bias_k), _replaced(v, static[1], layer.bias_v)
    is_causal = is_causal and key_padding_mask is None and not need_weights
    mask = _joint_mask(q, k, None if is_causal else attn_mask, key_padding_mask)
    k, v, mask = _extended(layer, k, v, mask)

    weights = None
    if need_weights:
        scores = (q * (1 / math.sqrt(q._shape[-1]))) @ k.mT
        weights = (scores if mask is None else scores + mask).softmax(-1)
        weights = F.dropout(weights, layer.dropout)
        mixed = weights @ v
    else:
        mixed = F.scaled_dot_product_attention(q, k, v, mask, layer.dropout, is_causal)
    is_length_first = mixed.ndim == 4 and not layer.batch_first
    mixed = mixed.permute(2, 0, 1, 3) if is_length_first else mixed.transpose(-3, -2)
    return F.linear(mixed.flatten(-2), layer.out_weight, layer.out_bias), weights


def additive(name: str, mask: Tensor, dtype: dtypes.dtype) -> Tensor:
    """A mask as floats to add to the scores. In one of truth values, True forbids attention."""
    if mask.dtype is dtypes.bool:
        return factories.as_operand_tensor(-math.inf, dtype).where(mask, 0)
    if not mask.dtype.is_floating_point:
        raise AssertionError(f"{name} must hold truth values or floats, not {mask.dtype}")
    return mask.to(dtype)


# Most refusals below are AssertionErrors, since PyTorch's are.


def _check_inputs(layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> None:
    promotion.require_tensors(_NAME, query, key, value)
    q, k, v = query._shape, key._shape, value._shape
    if not len(q) == len(k) == len(v) or len(q) not in (2, 3) or k[:-1] != v[:-1]:
        raise AssertionError(f"{_NAME}: query {q}, key {k} and value {v} do not fit together")
    if q[-1] != layer.width or layer.width % layer.heads:
        raise AssertionError(
            f"{_NAME}: expected a width of {layer.width} that {layer.heads} heads can share, "
            f"but the query has shape {q}"
        )
    if len(q) == 3 and q[not layer.batch_first] != k[not layer.batch_first]:
        raise RuntimeError(
            f"{_NAME}: query {q} and key {k} have different batch sizes, "
            f"with batch_first={layer.batch_first}"
        )
    if (layer.bias_k is None) != (layer.bias_v is None):
        raise AssertionError(f"{_NAME}: bias_k and bias_v must be given together")


def _projected(layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Sequence[Tensor]:
    """Inputs that are one tensor share one product."""

    def by_head(input: Tensor, weight: Tensor | None, bias: Tensor | None) -> Sequence[Tensor]:
        if weight is None:
            raise AssertionError(f"{_NAME}: a weight of the input projection is missing")
        product = F.linear(input, weight, bias)
        count = weight._shape[0] // layer.width
        parts = product.view(*input._shape[:-1], count, layer.heads, layer.width // layer.heads)
        if input.ndim == 2:
            return parts.permute(1, 2, 0, 3).unbind()
        return parts.permute((2, 0, 3, 1, 4) if layer.batch_first else (2, 1, 3, 0, 4)).unbind()

    weight, bias, width = layer.in_weight, layer.in_bias, layer.width
    is_shared = key is value and isinstance(weight, Tensor)
    if is_shared and query is key and isinstance(weight, Tensor):
        return by_head(query, weight, bias)
    inputs, sizes = (
        ([query, key], [width, 2 * width]) if is_shared else ([query, key, value], [width] * 3)
    )
    weights = weight.split(sizes) if isinstance(weight, Tensor) else weight or [None] * 3
    biases = [None] * len(sizes) if bias is None else bias.split(sizes)
    return [part for each in zip(inputs, weights, biases, strict=True) for part in by_head(*each)]


def _replaced(projected: Tensor, static: Tensor | None, bias: Tensor | None) -> Tensor:
    if static is None:
        return projected
    *heads, _, width = projected._shape
    if bias is not None or static.ndim != 3 or static._shape[::2] != (math.prod(heads), width):
        raise AssertionError(
            f"{_NAME}: static keys and values take no bias, and must have shape "
            f"({math.prod(heads)}, S, {width}), not {static._shape}"
        )
    return static.unflatten(0, heads)


def _joint_mask(
    q: Tensor, k: Tensor, attn_mask: Tensor | None, key_padding_mask: Tensor | None
) -> Tensor | None:
    """What to add to the scores, in a shape that broadcasts to theirs."""
    *batch, heads, length, _ = q._shape
    count, mask = k._shape[-2], None
    if attn_mask is not None:
        mask = additive(f"{_NAME}: attn_mask", attn_mask, q.dtype)
        shapes = (length, count), (math.prod(batch) * heads, length, count)
        if mask._shape not in shapes:
            error = RuntimeError if mask.ndim in (2, 3) else AssertionError
            raise error(
                f"{_NAME}: attn_mask has shape {mask._shape}, not {shapes[0]} or {shapes[1]}"
            )
        mask = mask if mask.ndim == 2 else mask.unflatten(0, (*batch, heads))
    if key_padding_mask is None:
        return mask
    ignored = additive(f"{_NAME}: key_padding_mask", key_padding_mask, q.dtype)
    if ignored._shape != (*batch, count):
        raise AssertionError(
            f"{_NAME}: key_padding_mask has shape {ignored._shape}, not {(*batch, count)}"
        )
    ignored = ignored.view(*batch, 1, 1, count)
    return ignored if mask is None else mask + ignored


def _extended(
    layer: Layer, k: Tensor, v: Tensor, mask: Tensor | None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """With the learnt position and the one of zeros, if any, which no mask hides."""

    def extend(projected: Tensor, bias: Tensor | None) -> Tensor:
        if bias is not None:
            row = bias.view(layer.heads, 1, -1).expand(*projected._shape[:-2], 1, -1)
            projected = assembling.cat((projected, row), -2)
        return padding.pad(projected, (0, 0, 0, 1)) if layer.add_zero_attn else projected

    added = (layer.bias_k is not None) + bool(layer.add_zero_attn)
    if added and mask is not None:
        mask = padding.pad(mask, (0, added))
    return extend(k, layer.bias_k), extend(v, layer.bias_v), mask
