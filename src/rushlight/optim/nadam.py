"""Adam with Nesterov's momentum."""

import math
from collections.abc import Mapping, Sequence

from rushlight.graph import updates
from rushlight.graph.updates import Options
from rushlight.optim._fused import FusedOptimizer, check_options, switches
from rushlight.optim._moments import check_betas, moment_numbers
from rushlight.optim.optimizer import Group, Params

__all__ = ["NAdam"]


class NAdam(FusedOptimizer):
    """Adam that looks one step ahead along its running mean of the gradient.

    At step `t` that mean has the weight `betas[0] * (1 - 0.96 ** (t * momentum_decay) / 2)`.
    """

    _primitive = updates.NADAM

    def __init__(
        self,
        params: Params,
        lr: float = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        check_options(
            "NAdam",
            differentiable,
            lr=lr,
            eps=eps,
            weight_decay=weight_decay,
            momentum_decay=momentum_decay,
        )
        defaults = {
            "lr": lr,
            "betas": check_betas("NAdam", betas),
            "eps": eps,
            "weight_decay": weight_decay,
            "momentum_decay": momentum_decay,
            "decoupled_weight_decay": decoupled_weight_decay,
            "maximize": maximize,
            "foreach": foreach,
            "capturable": capturable,
            "differentiable": differentiable,
        }
        super().__init__(params, defaults)

    def _switches(self, group: Group) -> Options:
        return switches(group, "step", "mu_product", "exp_avg", "exp_avg_sq")

    def _numbers(self, group: Group) -> Sequence[float]:
        return *moment_numbers(group), group["betas"][0], group["momentum_decay"] * math.log(0.96)

    def _initial_values(self, group: Group) -> Mapping[str, float]:
        return {"mu_product": 1}
