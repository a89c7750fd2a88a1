"""A softmax over clusters of a large vocabulary."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from rushlight.dtypes import dtype as DType
from rushlight.engine.checks import require_range
from rushlight.graph.control import Complaint
from rushlight.nn._arguments import DeviceLike
from rushlight.nn.modules.container import ModuleList, Sequential
from rushlight.nn.modules.linear import Linear
from rushlight.nn.modules.module import Module
from rushlight.tensor import Tensor, assembling, dispatch

__all__ = ["AdaptiveLogSoftmaxWithLoss"]

_NAME = "AdaptiveLogSoftmaxWithLoss"


class _ASMoutput(NamedTuple):
    #: The log-probability of each target.
    output: Tensor
    loss: Tensor


class AdaptiveLogSoftmaxWithLoss(Module):
    """The adaptive softmax of Grave et al. (2017), for classes numbered from the commonest.

    `cutoffs` cuts the classes into a shortlist and clusters. The head scores the shortlist and the
    clusters. Each cluster scores its own classes, from `div_value` times fewer features than the
    one before.
    """

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        div_value: float = 4.0,
        head_bias: bool = False,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        ends = [*cutoffs, n_classes]
        if len(ends) == 1 or any(b <= a or b != int(b) for a, b in pairwise([0, *ends])):
            raise ValueError(
                f"{_NAME}: cutoffs must be one or more rising integers between 0 and {n_classes}, "
                f"not {ends[:-1]}"
            )
        self.in_features = in_features
        self.n_classes = n_classes
        self.cutoffs = ends
        self.div_value = div_value
        self.head_bias = head_bias
        self.shortlist_size = ends[0]
        self.n_clusters = len(ends) - 1
        self.head_size = self.shortlist_size + self.n_clusters
        self.head = Linear(in_features, self.head_size, head_bias, device, dtype)
        self.tail = ModuleList()
        for depth, (start, stop) in enumerate(pairwise(ends), 1):
            width = int(in_features // div_value**depth)
            sizes = (in_features, width), (width, stop - start)
            self.tail.append(Sequential(*(Linear(a, b, False, device, dtype) for a, b in sizes)))

    def reset_parameters(self) -> None:
        """Draw new weights."""
        for layer in self.modules():
            if isinstance(layer, Linear):
                layer.reset_parameters()

    def forward(self, input_: Tensor, target_: Tensor) -> _ASMoutput:
        """For features `(N, in_features)` and classes `(N)`, or one of each."""
        if target_.ndim > 1 or input_.ndim == 0 or input_._shape[:-1] != target_._shape:
            raise RuntimeError(
                f"{_NAME}: needs an input (N, F) and a target (N), or (F) and (), not "
                f"{input_._shape} and {target_._shape}"
            )
        message = f"{_NAME}: target {{}} is not among the {self.n_classes} classes"
        require_range(dispatch.read(target_), 0, self.n_classes, Complaint(RuntimeError, message))
        target = target_.reshape(-1)
        input = input_.reshape(len(target), input_.size(-1))
        in_head, output = target, input.new_zeros(target._shape)
        for n, (start, stop) in enumerate(pairwise(self.cutoffs)):
            inside = (target >= start) & (target < stop)
            in_head = in_head.masked_fill(inside, self.shortlist_size + n)
            output = self._with_cluster(n, output, input, target - start, inside)
        output = output + _log_chance(self.head(input), in_head)
        return _ASMoutput(output.view(target_._shape), -output.mean())

    def _with_cluster(
        self, n: int, output: Tensor, input: Tensor, classes: Tensor, inside: Tensor
    ) -> Tensor:
        """`output`, with the log-probability within cluster `n` for the rows that are inside it."""
        if dispatch.is_tracing():
            # A replay needs shapes that do not depend on the targets, so it scores every row.
            return _log_chance(self.tail[n](input), classes.where(inside, 0)).where(inside, output)
        rows = inside.nonzero()[:, 0]
        if not len(rows):
            return output
        return output.index_copy(0, rows, _log_chance(self.tail[n](input[rows]), classes[rows]))

    def log_prob(self, input: Tensor) -> Tensor:
        """The log-probability of every class: `(N, n_classes)` from `(N, in_features)`."""
        head = self.head(input).log_softmax(1)
        clusters = [
            head[:, column, None] + tail(input).log_softmax(1)
            for column, tail in enumerate(self.tail, self.shortlist_size)
        ]
        return assembling.cat([head[:, : self.shortlist_size], *clusters], 1)

    def predict(self, input: Tensor) -> Tensor:
        """The likeliest class for each row."""
        return self.log_prob(input).argmax(1)


def _log_chance(scores: Tensor, classes: Tensor) -> Tensor:
    return scores.log_softmax(1).gather(1, classes[:, None])[:, 0]
