"""Adam for sparse gradients."""

from collections.abc import Sequence
from typing import Any

from rushlight.graph import updates
from rushlight.graph.updates import Options
from rushlight.optim._fused import FusedOptimizer, check_options, switches
from rushlight.optim._moments import check_betas, moment_numbers
from rushlight.optim.optimizer import Group, Params

__all__ = ["SparseAdam"]


class SparseAdam(FusedOptimizer):
    """Adam on the entries that a sparse gradient has. It refuses a dense one."""

    _primitive = updates.SPARSE_ADAM

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        maximize: bool = False,
    ) -> None:
        check_options("SparseAdam", False, lr=lr, eps=eps)
        if not lr or not eps:
            raise ValueError(f"SparseAdam: lr and eps must be positive, got {lr} and {eps}")
        defaults = {
            "lr": lr,
            "betas": check_betas("SparseAdam", betas),
            "eps": eps,
            "maximize": maximize,
        }
        super().__init__(params, defaults)

    def add_param_group(self, param_group: Group) -> None:
        super().add_param_group(param_group)
        if any(each.is_sparse or each.is_complex() for each in param_group["params"]):
            raise ValueError("SparseAdam: the parameters themselves must be dense and real")

    def _saved_state(self, state: Any) -> Any:
        """PyTorch counts this optimizer's steps in Python."""
        return state | {"step": int(state["step"])} if state else state

    def _switches(self, group: Group) -> Options:
        return switches(group, "step", "exp_avg", "exp_avg_sq")

    def _numbers(self, group: Group) -> Sequence[float]:
        return moment_numbers(group)

    def _step_group(self, group: Group) -> None:
        if any(each.grad is not None and not each.grad.is_sparse for each in group["params"]):
            raise RuntimeError("SparseAdam: a gradient is dense; use Adam, which takes both kinds")
        super()._step_group(group)
