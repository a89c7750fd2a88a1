"""Look-up tables."""

from __future__ import annotations

from typing import Self

from rushlight.autograd import no_grad
from rushlight.dtypes import dtype as DType
from rushlight.nn import functional as F, init
from rushlight.nn._arguments import DeviceLike, changed_settings
from rushlight.nn.modules.module import Module
from rushlight.nn.parameter import Parameter
from rushlight.tensor import Tensor, empty

__all__ = ["Embedding"]


class Embedding(Module):
    """`y = weight[ids]`, from integers of shape `(*)` to `(*, embedding_dim)`.

    `weight` is `(num_embeddings, embedding_dim)` and starts standard normal. Row `padding_idx`
    starts at zero and gets no gradient. With `sparse` the gradient holds only the rows that were
    looked up, so the cost of a step does not grow with the table.
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        shape = (num_embeddings, embedding_dim)
        # AssertionError, here and in `from_pretrained`, is the type that PyTorch raises.
        if padding_idx is not None and not -num_embeddings <= padding_idx < num_embeddings:
            raise AssertionError(
                f"Embedding: padding_idx={padding_idx} is out of range for {num_embeddings} rows"
            )
        if _weight is not None and tuple(_weight.shape) != shape:
            raise AssertionError(f"Embedding: the weight is {tuple(_weight.shape)}, not {shape}")

        self.num_embeddings = num_embeddings
        self.embedding_dim = embedding_dim
        self.padding_idx = None if padding_idx is None else padding_idx % num_embeddings
        self.max_norm = max_norm
        self.norm_type = norm_type
        self.scale_grad_by_freq = scale_grad_by_freq
        self.sparse = sparse
        table = empty(shape, device=device, dtype=dtype) if _weight is None else _weight
        self.weight = Parameter(table, requires_grad=not _freeze)
        if _weight is None:
            self.reset_parameters()

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
    ) -> Self:
        """Use `embeddings` as the table, without copying it or clearing its padding row."""
        if embeddings.ndim != 2:
            raise AssertionError(
                f"Embedding.from_pretrained: expected a matrix, not shape {tuple(embeddings.shape)}"
            )
        return cls(
            num_embeddings=embeddings.shape[0],
            embedding_dim=embeddings.shape[1],
            padding_idx=padding_idx,
            max_norm=max_norm,
            norm_type=norm_type,
            scale_grad_by_freq=scale_grad_by_freq,
            sparse=sparse,
            _weight=embeddings,
            _freeze=freeze,
        )

    def reset_parameters(self) -> None:
        """Draw new initial values."""
        init.normal_(self.weight)
        if self.padding_idx is not None:
            with no_grad():
                self.weight[self.padding_idx].fill_(0)

    def forward(self, input: Tensor) -> Tensor:
        return F.embedding(
            input,
            self.weight,
            self.padding_idx,
            self.max_norm,
            self.norm_type,
            self.scale_grad_by_freq,
            self.sparse,
        )

    def extra_repr(self) -> str:
        changed = changed_settings(
            self,
            padding_idx=None,
            max_norm=None,
            norm_type=2,
            scale_grad_by_freq=False,
            sparse=False,
        )
        return ", ".join([f"{self.num_embeddings}, {self.embedding_dim}", *changed])
