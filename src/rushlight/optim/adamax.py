"""Adamax."""

from collections.abc import Sequence

from rushlight.graph import updates
from rushlight.graph.updates import Options
from rushlight.optim._fused import FusedOptimizer, check_options, switches
from rushlight.optim._moments import check_betas, moment_numbers
from rushlight.optim.optimizer import Group, Params

__all__ = ["Adamax"]


class Adamax(FusedOptimizer):
    """Adam that divides by a fading maximum of `abs(grad)`, in place of its root mean square."""

    _primitive = updates.ADAMAX

    def __init__(
        self,
        params: Params,
        lr: float = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        check_options("Adamax", differentiable, lr=lr, eps=eps, weight_decay=weight_decay)
        defaults = {
            "lr": lr,
            "betas": check_betas("Adamax", betas),
            "eps": eps,
            "weight_decay": weight_decay,
            "foreach": foreach,
            "maximize": maximize,
            "differentiable": differentiable,
            "capturable": capturable,
        }
        super().__init__(params, defaults)

    def _switches(self, group: Group) -> Options:
        return switches(group, "step", "exp_avg", "exp_inf")

    def _numbers(self, group: Group) -> Sequence[float]:
        return moment_numbers(group)
