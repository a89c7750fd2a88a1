"""Stacks of Transformer layers, and the encoder-decoder model that joins two of them."""

from __future__ import annotations

import copy
import math

from rushlight.autograd import is_grad_enabled
from rushlight.dtypes import dtype as DType
from rushlight.nn import functional as F, init
from rushlight.nn._arguments import DeviceLike
from rushlight.nn.functional.multihead import additive
from rushlight.nn.modules._transformer_layers import (
    Activation,
    TransformerDecoderLayer,
    TransformerEncoderLayer,
    _get_activation_fn as _get_activation_fn,
)
from rushlight.nn.modules.container import ModuleList
from rushlight.nn.modules.module import Module
from rushlight.nn.modules.normalization import LayerNorm
from rushlight.tensor import Tensor, factories

__all__ = [
    "Transformer",
    "TransformerDecoder",
    "TransformerDecoderLayer",
    "TransformerEncoder",
    "TransformerEncoderLayer",
]


# Private, but stacks written for PyTorch often import it by this name.
def _get_clones(module: Module, N: int) -> ModuleList:  # noqa: N803
    return ModuleList(copy.deepcopy(module) for _ in range(N))


class TransformerEncoder(Module):
    """`num_layers` copies of `encoder_layer`, which start with equal weights, and then `norm`.

    In inference, where PyTorch would skip the padding at the end of each sequence, the layers'
    result is zero there too. `enable_nested_tensor=False` turns that off.
    """

    def __init__(
        self,
        encoder_layer: Module,
        num_layers: int,
        norm: Module | None = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:
        super().__init__()
        self.layers = _get_clones(encoder_layer, num_layers)
        self.num_layers = num_layers
        self.norm = norm
        self.enable_nested_tensor = enable_nested_tensor
        self.use_nested_tensor = enable_nested_tensor and _can_skip_padding(encoder_layer)
        self.mask_check = mask_check

    def forward(
        self,
        src: Tensor,
        mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool | None = None,
    ) -> Tensor:
        """Masks are as in `MultiheadAttention`."""
        output, padding = src, src_key_padding_mask
        if mask is not None:
            mask = additive("TransformerEncoder: mask", mask, src.dtype)
        if padding is not None:
            padding = additive("TransformerEncoder: src_key_padding_mask", padding, src.dtype)
        for layer in self.layers:
            output = layer(
                output, src_mask=mask, is_causal=bool(is_causal), src_key_padding_mask=padding
            )
        if mask is None and padding is not None and self._skips_padding(src):
            output = _without_padding(output, padding == -math.inf)
        return output if self.norm is None else self.norm(output)

    def _skips_padding(self, src: Tensor) -> bool:
        if not self.use_nested_tensor or src.ndim != 3 or (first := self.layers[0]).training:
            return False
        return not is_grad_enabled() or not any(x.requires_grad for x in (src, *first.parameters()))


def _can_skip_padding(layer: Module) -> bool:
    """Whether PyTorch's kernel for sequences of unequal length takes such a layer."""
    if not isinstance(layer, TransformerEncoderLayer) or layer.norm_first:
        return False
    attention = layer.self_attn
    return (
        attention.batch_first
        and attention.in_proj_bias is not None
        and attention.num_heads % 2 == 0
        and bool(layer.activation_relu_or_gelu)
    )


def _without_padding(output: Tensor, is_padding: Tensor) -> Tensor:
    """Zeros for the padding, unless some of it comes before a token. Nothing is read to decide."""
    has_gaps = (is_padding[:, :-1] & ~is_padding[:, 1:]).any()
    return output.masked_fill((is_padding & ~has_gaps).unsqueeze(-1), 0)


class TransformerDecoder(Module):
    """`num_layers` copies of `decoder_layer`, which start with equal weights, and then `norm`."""

    def __init__(self, decoder_layer: Module, num_layers: int, norm: Module | None = None) -> None:
        super().__init__()
        self.layers = _get_clones(decoder_layer, num_layers)
        self.num_layers = num_layers
        self.norm = norm

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor:
        """`memory` is the encoder's output. Masks are as in `MultiheadAttention`."""
        output = tgt
        for layer in self.layers:
            output = layer(
                output,
                memory,
                tgt_mask=tgt_mask,
                memory_mask=memory_mask,
                tgt_key_padding_mask=tgt_key_padding_mask,
                memory_key_padding_mask=memory_key_padding_mask,
                tgt_is_causal=bool(tgt_is_causal),
                memory_is_causal=memory_is_causal,
            )
        return output if self.norm is None else self.norm(output)


class Transformer(Module):
    """`decoder(tgt, encoder(src))`, from `(S, N, d_model)` and `(T, N, d_model)` to the latter.

    `N` comes first with `batch_first`, and may be left out. Each stack ends in a layer norm. All
    matrices start Xavier-uniform, those of a custom encoder or decoder included.
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Activation = F.relu,
        custom_encoder: Module | None = None,
        custom_decoder: Module | None = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        options = (
            d_model,
            nhead,
            dim_feedforward,
            dropout,
            activation,
            layer_norm_eps,
            batch_first,
            norm_first,
            bias,
            device,
            dtype,
        )

        def norm() -> LayerNorm:
            return LayerNorm(d_model, layer_norm_eps, bias=bias, device=device, dtype=dtype)

        encoder, decoder = custom_encoder, custom_decoder
        if encoder is None:
            encoder = TransformerEncoder(
                TransformerEncoderLayer(*options), num_encoder_layers, norm()
            )
        if decoder is None:
            decoder = TransformerDecoder(
                TransformerDecoderLayer(*options), num_decoder_layers, norm()
            )
        self.encoder, self.decoder = encoder, decoder
        self.d_model = d_model
        self.nhead = nhead
        self.batch_first = batch_first
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for parameter in self.parameters():
            if parameter.ndim > 1:
                init.xavier_uniform_(parameter)

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        src_is_causal: bool | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor:
        """Masks are as in `MultiheadAttention`. `memory` is the encoder's output."""
        batch = 0 if self.batch_first else 1
        is_one_batch = src.ndim != 3 or src.size(batch) == tgt.size(batch)
        if not is_one_batch or not src.size(-1) == tgt.size(-1) == self.d_model:
            raise RuntimeError(
                f"Transformer: src {src._shape} and tgt {tgt._shape} need one batch size and a "
                f"width of {self.d_model}, with batch_first={self.batch_first}"
            )
        memory = self.encoder(
            src, mask=src_mask, src_key_padding_mask=src_key_padding_mask, is_causal=src_is_causal
        )
        output: Tensor = self.decoder(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=tgt_is_causal,
            memory_is_causal=memory_is_causal,
        )
        return output

    @staticmethod
    def generate_square_subsequent_mask(
        sz: int, device: DeviceLike = None, dtype: DType | None = None
    ) -> Tensor:
        """The causal mask for length `sz`: `-inf` above the diagonal, and zeros elsewhere."""
        return factories.full((sz, sz), -math.inf, dtype=dtype, device=device).triu(1)
