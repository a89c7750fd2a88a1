"""Adam."""

from collections.abc import Sequence

from rushlight.graph import updates
from rushlight.graph.updates import Options
from rushlight.optim._fused import FusedOptimizer, check_options, switches
from rushlight.optim._moments import check_betas, moment_numbers
from rushlight.optim.optimizer import Group, Params

__all__ = ["Adam"]


class Adam(FusedOptimizer):
    """`p -= lr * m / (sqrt(v) + eps)`, for unbiased running means of `grad` and its square."""

    _primitive = updates.ADAM

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        name = type(self).__name__
        check_options(name, differentiable, lr=lr, eps=eps, weight_decay=weight_decay)
        defaults = {
            "lr": lr,
            "betas": check_betas(name, betas),
            "eps": eps,
            "weight_decay": weight_decay,
            "amsgrad": amsgrad,
            "maximize": maximize,
            "foreach": foreach,
            "capturable": capturable,
            "differentiable": differentiable,
            "fused": fused,
            "decoupled_weight_decay": decoupled_weight_decay,
        }
        super().__init__(params, defaults)

    def _switches(self, group: Group) -> Options:
        highest = ["max_exp_avg_sq"] if group["amsgrad"] else []
        return switches(group, "step", "exp_avg", "exp_avg_sq", *highest)

    def _numbers(self, group: Group) -> Sequence[float]:
        return moment_numbers(group)
