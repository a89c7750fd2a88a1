"""RMSprop."""

from collections.abc import Sequence

from rushlight.graph import updates
from rushlight.graph.updates import Options
from rushlight.optim._fused import FusedOptimizer, check_options, switches
from rushlight.optim.optimizer import Group, Params

__all__ = ["RMSprop"]


class RMSprop(FusedOptimizer):
    """`p -= lr * grad / (sqrt(v) + eps)`, for a running mean `v` of the squared gradient.

    With `centered`, `v` is the variance. With `momentum`, the quotients are summed as they fade.
    """

    _primitive = updates.RMSPROP

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        check_options(
            "RMSprop",
            differentiable,
            lr=lr,
            alpha=alpha,
            eps=eps,
            weight_decay=weight_decay,
            momentum=momentum,
        )
        defaults = {
            "lr": lr,
            "momentum": momentum,
            "alpha": alpha,
            "eps": eps,
            "centered": centered,
            "weight_decay": weight_decay,
            "capturable": capturable,
            "foreach": foreach,
            "maximize": maximize,
            "differentiable": differentiable,
        }
        super().__init__(params, defaults)

    def _switches(self, group: Group) -> Options:
        velocity = ["momentum_buffer"] if group["momentum"] > 0 else []
        mean = ["grad_avg"] if group["centered"] else []
        return switches(group, "step", "square_avg", *velocity, *mean)

    def _numbers(self, group: Group) -> Sequence[float]:
        alpha, momentum = group["alpha"], group["momentum"]
        return group["weight_decay"], group["lr"], group["eps"], alpha, 1 - alpha, momentum
