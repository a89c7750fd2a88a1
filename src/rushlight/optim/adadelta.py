"""Adadelta."""

from collections.abc import Sequence

from rushlight.graph import updates
from rushlight.graph.updates import Options
from rushlight.optim._fused import FusedOptimizer, check_options, switches
from rushlight.optim.optimizer import Group, Params

__all__ = ["Adadelta"]


class Adadelta(FusedOptimizer):
    """`p -= lr * d`, where `d = grad * sqrt(u + eps) / sqrt(v + eps)`.

    `u` and `v` are running means of the squares of earlier `d` and of the gradient.
    """

    _primitive = updates.ADADELTA

    def __init__(
        self,
        params: Params,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        check_options("Adadelta", differentiable, lr=lr, eps=eps, weight_decay=weight_decay)
        if not 0 <= rho <= 1:
            raise ValueError(f"Adadelta: rho must be in [0, 1], got {rho}")
        defaults = {
            "lr": lr,
            "rho": rho,
            "eps": eps,
            "weight_decay": weight_decay,
            "maximize": maximize,
            "capturable": capturable,
            "foreach": foreach,
            "differentiable": differentiable,
        }
        super().__init__(params, defaults)

    def _switches(self, group: Group) -> Options:
        return switches(group, "step", "square_avg", "acc_delta")

    def _numbers(self, group: Group) -> Sequence[float]:
        return group["weight_decay"], group["lr"], group["eps"], group["rho"], 1 - group["rho"]
