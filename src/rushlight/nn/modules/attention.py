"""Attention with several heads."""

from __future__ import annotations

from rushlight.autograd import is_grad_enabled
from rushlight.dtypes import dtype as DType
from rushlight.nn import init
from rushlight.nn._arguments import DeviceLike
from rushlight.nn.functional import multihead
from rushlight.nn.modules.linear import NonDynamicallyQuantizableLinear
from rushlight.nn.modules.module import Module
from rushlight.nn.parameter import Parameter
from rushlight.tensor import Tensor, dispatch, empty

__all__ = ["MultiheadAttention"]


class MultiheadAttention(Module):
    """`out_proj(cat(heads))`, where each head attends with its part of the projected inputs.

    The query is `(L, N, embed_dim)`, the key `(S, N, kdim)` and the value `(S, N, vdim)`. `N`
    comes first with `batch_first`, and may be left out. `add_bias_kv` appends a learnt key and
    value to every sequence, and `add_zero_attn` a pair of zeros.
    """

    in_proj_weight: Parameter | None
    q_proj_weight: Parameter | None
    k_proj_weight: Parameter | None
    v_proj_weight: Parameter | None
    in_proj_bias: Parameter | None

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        if embed_dim <= 0 or num_heads <= 0:
            raise ValueError(f"MultiheadAttention: {embed_dim=} and {num_heads=} must be positive")
        if embed_dim % num_heads:
            raise AssertionError(
                f"MultiheadAttention: {embed_dim=} is not divisible by {num_heads=}"
            )
        self.embed_dim = embed_dim
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.num_heads = num_heads
        self.head_dim = embed_dim // num_heads
        self.dropout = dropout
        self.add_zero_attn = add_zero_attn
        self.batch_first = batch_first
        self._qkv_same_embed_dim = is_packed = self.kdim == self.vdim == embed_dim

        def parameter(is_present: bool, *shape: int) -> Parameter | None:
            return Parameter(empty(shape, device=device, dtype=dtype)) if is_present else None

        self.register_parameter("in_proj_weight", parameter(is_packed, 3 * embed_dim, embed_dim))
        for name, width in zip("qkv", (embed_dim, self.kdim, self.vdim), strict=True):
            self.register_parameter(
                f"{name}_proj_weight", parameter(not is_packed, embed_dim, width)
            )
        self.register_parameter("in_proj_bias", parameter(bias, 3 * embed_dim))
        self.out_proj = NonDynamicallyQuantizableLinear(embed_dim, embed_dim, bias, device, dtype)
        self.bias_k = parameter(add_bias_kv, 1, 1, embed_dim)
        self.bias_v = parameter(add_bias_kv, 1, 1, embed_dim)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        separate = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        for fill, tensors in [
            (init.xavier_uniform_, (self.in_proj_weight, *separate)),
            (init.zeros_, (self.in_proj_bias, self.out_proj.bias)),
            (init.xavier_normal_, (self.bias_k, self.bias_v)),
        ]:
            for tensor in tensors:
                if tensor is not None:
                    fill(tensor)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """Return the output, and the weights as `(N, L, S)` or, unaveraged, `(N, heads, L, S)`.

        `key_padding_mask` is `(N, S)`, and `attn_mask` `(L, S)` or `(N * heads, L, S)`. True
        forbids attention, and floats are added to the scores. `is_causal` promises that
        `attn_mask` is the causal one. With `need_weights=False` the attention is one fused op.
        """
        separate = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        layer = multihead.Layer(
            self.embed_dim,
            self.num_heads,
            self.in_proj_weight if self._qkv_same_embed_dim else separate,
            self.in_proj_bias,
            self.out_proj.weight,
            self.out_proj.bias,
            self.bias_k,
            self.bias_v,
            self.add_zero_attn,
            self.dropout if self.training else 0.0,
            self.batch_first,
        )
        output, weights = multihead.attend(
            layer, (query, key, value), key_padding_mask, attn_mask, need_weights, is_causal
        )
        # PyTorch's result is a transposed view, except from its kernel for inference.
        is_inference = not self.training and not is_grad_enabled() and query is key is value
        if self.batch_first and output.ndim == 3 and not is_inference:
            batch, length, width = output._shape
            if min(batch, length) > 1:
                dispatch.restrided(output, (width, batch * width, 1))
        return output, weights.mean(-3) if weights is not None and average_attn_weights else weights
