"""Adagrad."""

from collections.abc import Mapping, Sequence

from rushlight.graph import updates
from rushlight.graph.updates import Options
from rushlight.optim._fused import FusedOptimizer, check_options, single_state, state_like, switches
from rushlight.optim.optimizer import Group, Params

__all__ = ["Adagrad"]


class Adagrad(FusedOptimizer):
    """`p -= lr * grad / (sqrt(sum of all squared gradients) + eps)`."""

    _primitive = updates.ADAGRAD

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        numbers = {
            "lr": lr,
            "lr_decay": lr_decay,
            "eps": eps,
            "weight_decay": weight_decay,
            "initial_accumulator_value": initial_accumulator_value,
        }
        check_options("Adagrad", differentiable, **numbers)
        flags = {"foreach": foreach, "maximize": maximize, "differentiable": differentiable}
        super().__init__(params, {**numbers, **flags, "fused": fused})

    def add_param_group(self, param_group: Group) -> None:
        super().add_param_group(param_group)
        for parameter in param_group["params"]:
            total = state_like(parameter, self.defaults["initial_accumulator_value"])
            self.state[parameter] = {"step": single_state(parameter), "sum": total}

    def _switches(self, group: Group) -> Options:
        return switches(group, "step", "sum")

    def _numbers(self, group: Group) -> Sequence[float]:
        return group["weight_decay"], group["eps"], group["lr"], group["lr_decay"]

    def _initial_values(self, group: Group) -> Mapping[str, float]:
        return {"sum": self.defaults["initial_accumulator_value"]}
