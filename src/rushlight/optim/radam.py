"""Rectified Adam."""

from collections.abc import Sequence

from rushlight.graph import updates
from rushlight.graph.updates import Options
from rushlight.optim._fused import FusedOptimizer, check_options, switches
from rushlight.optim._moments import check_betas, moment_numbers
from rushlight.optim.optimizer import Group, Params

__all__ = ["RAdam"]


class RAdam(FusedOptimizer):
    """Adam with a warm-up of its own, which follows how well the second moment is known.

    Until that rests on more than five gradients, a step is `lr` times the unbiased first moment.
    """

    _primitive = updates.RADAM

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        check_options("RAdam", differentiable, lr=lr, eps=eps, weight_decay=weight_decay)
        defaults = {
            "lr": lr,
            "betas": check_betas("RAdam", betas),
            "eps": eps,
            "weight_decay": weight_decay,
            "maximize": maximize,
            "foreach": foreach,
            "capturable": capturable,
            "decoupled_weight_decay": decoupled_weight_decay,
            "differentiable": differentiable,
        }
        super().__init__(params, defaults)

    def _switches(self, group: Group) -> Options:
        return switches(group, "step", "exp_avg", "exp_avg_sq")

    def _numbers(self, group: Group) -> Sequence[float]:
        *numbers, log_beta2 = moment_numbers(group)
        longest = 2 / (1 - group["betas"][1]) - 1
        return *numbers, log_beta2, longest, longest + 2 / log_beta2
