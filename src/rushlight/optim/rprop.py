"""Resilient backpropagation."""

from collections.abc import Mapping, Sequence

from rushlight.graph import updates
from rushlight.graph.updates import Options
from rushlight.optim._fused import FusedOptimizer, check_options, switches
from rushlight.optim.optimizer import Group, Params

__all__ = ["Rprop"]


class Rprop(FusedOptimizer):
    """`p -= size * sign(grad)`, with a size for each element that starts at `lr`.

    It is multiplied by `etas[0]` when the sign changes and by `etas[1]` when it stays, and is kept
    between the two `step_sizes`.
    """

    _primitive = updates.RPROP

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        check_options("Rprop", differentiable, lr=lr)
        if not 0 < etas[0] < 1 < etas[1]:
            raise ValueError(f"Rprop: etas must satisfy 0 < etas[0] < 1 < etas[1], got {etas}")
        defaults = {
            "lr": lr,
            "etas": etas,
            "step_sizes": step_sizes,
            "foreach": foreach,
            "maximize": maximize,
            "differentiable": differentiable,
            "capturable": capturable,
        }
        super().__init__(params, defaults)

    def _switches(self, group: Group) -> Options:
        return switches(group, "step", "prev", "step_size")

    def _numbers(self, group: Group) -> Sequence[float]:
        return 0, *group["etas"], *group["step_sizes"]

    def _initial_values(self, group: Group) -> Mapping[str, float]:
        return {"step_size": group["lr"]}
