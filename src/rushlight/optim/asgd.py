"""Averaged stochastic gradient descent."""

from collections.abc import Mapping, Sequence

from rushlight.graph import updates
from rushlight.graph.updates import Options
from rushlight.optim._fused import FusedOptimizer, check_options, switches
from rushlight.optim.optimizer import Group, Params

__all__ = ["ASGD"]


class ASGD(FusedOptimizer):
    """Gradient descent at the rate `lr / (1 + lambd * lr * t) ** alpha`, with decay by `lambd`.

    The state "ax" is the mean of the parameter over the steps after `t0`.
    """

    _primitive = updates.ASGD

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        check_options("ASGD", differentiable, lr=lr, weight_decay=weight_decay)
        defaults = {
            "lr": lr,
            "lambd": lambd,
            "alpha": alpha,
            "t0": t0,
            "weight_decay": weight_decay,
            "foreach": foreach,
            "maximize": maximize,
            "differentiable": differentiable,
            "capturable": capturable,
        }
        super().__init__(params, defaults)

    def _switches(self, group: Group) -> Options:
        return switches(group, "step", "eta", "mu", "ax")

    def _numbers(self, group: Group) -> Sequence[float]:
        return group["weight_decay"], group["lr"], group["lambd"], group["alpha"], group["t0"]

    def _initial_values(self, group: Group) -> Mapping[str, float]:
        return {"eta": group["lr"], "mu": 1}
