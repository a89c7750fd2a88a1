"""Stochastic gradient descent."""

from collections.abc import Sequence
from typing import cast

from rushlight.autograd import no_grad
from rushlight.engine.node import Node
from rushlight.graph import updates
from rushlight.graph.updates import Options
from rushlight.optim._fused import FusedOptimizer, check_options, state_like, switches
from rushlight.optim.optimizer import Group, Params
from rushlight.tensor import Tensor, dispatch, row_sparse
from rushlight.tensor.sparse import layouts

__all__ = ["SGD"]

#: Once a sparse velocity has this share of the elements, a pass over all of them is cheaper.
_DENSEST = 1 / 32


class SGD(FusedOptimizer):
    """`p -= lr * v`, where `v = momentum * v + (1 - dampening) * (grad + weight_decay * p)`.

    The first `v` is the undamped gradient. A sparse gradient decays only its own rows, while
    momentum goes on moving every row that has ever had a gradient.
    """

    _primitive = updates.SGD

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        check_options("SGD", differentiable, lr=lr, momentum=momentum, weight_decay=weight_decay)
        if nesterov and (momentum <= 0 or dampening != 0):
            raise ValueError("SGD: nesterov needs a momentum and no dampening")
        defaults = {
            "lr": lr,
            "momentum": momentum,
            "dampening": dampening,
            "weight_decay": weight_decay,
            "nesterov": nesterov,
            "maximize": maximize,
            "foreach": foreach,
            "differentiable": differentiable,
            "fused": fused,
        }
        super().__init__(params, defaults)

    def _switches(self, group: Group) -> Options:
        velocity = ["momentum_buffer"] if group["momentum"] else []
        return switches(group, *velocity)._replace(nesterov=group["nesterov"])

    def _numbers(self, group: Group) -> Sequence[float]:
        return group["weight_decay"], group["lr"], group["momentum"], 1 - group["dampening"]

    def _update(
        self, parameter: Tensor, grad: Tensor, group: Group, options: Options, scalars: list[Node]
    ) -> None:
        is_sparse = grad._sparse is not None
        if options.state:
            velocity, kept = self.state[parameter].get("momentum_buffer"), scalars[-1]
            # Without dampening, the first step records the same graph as later ones.
            if velocity is None and kept.data != 1:
                scalars = [*scalars[:-1], cast(Node, kept.literal(1))]
            self._prepare_velocity(parameter, grad, velocity)
        if not is_sparse:
            super()._update(parameter, grad, group, options, scalars)
        elif options.state or options.decay != "none" or not row_sparse.has_rows(grad):
            with no_grad():
                self._update_sparsely(parameter, grad, options, *map(dispatch.wrap, scalars))
        else:  # the common case, with as little Python as it can have
            sparse, lr = row_sparse.rows_of(grad), scalars[1]
            rows = sparse.rows * (lr if options.maximize else -lr).cast(grad.dtype)
            moved = row_sparse.add(dispatch.read(parameter), sparse._replace(rows=rows))
            dispatch.store(parameter, moved)

    def _prepare_velocity(self, parameter: Tensor, grad: Tensor, velocity: Tensor | None) -> None:
        """Make it dense unless it may stay sparse. Its growing shape rules that out in a replay."""
        if velocity is not None and velocity._sparse is None:
            return
        stored = sum(x._values().numel() for x in (grad, velocity) if x is not None and x.is_sparse)
        if grad.is_sparse and stored < _DENSEST * parameter.numel() and not dispatch.is_tracing():
            return
        dense = state_like(parameter)
        if velocity is not None:
            self._watch_state()  # so that no replay converts it again
            dense.add_(velocity)
        self.state[parameter]["momentum_buffer"] = dense

    def _update_sparsely(
        self, parameter: Tensor, grad: Tensor, options: Options, *scalars: Tensor
    ) -> None:
        decay, lr, momentum, kept = scalars
        grad = -grad if options.maximize else grad
        if options.decay != "none":
            grad = grad + row_sparse.masked_once(parameter, grad) * decay
        if options.state:
            state = self.state[parameter]
            if (velocity := state.get("momentum_buffer")) is not None and not velocity.is_sparse:
                velocity.mul_(momentum).add_(grad * kept)
            else:
                total = grad if velocity is None else velocity * momentum + grad * kept
                velocity = state["momentum_buffer"] = layouts.coalesced(total)
            if options.nesterov:
                parameter.add_(grad * -lr)
            grad, lr = velocity, lr * momentum if options.nesterov else lr
        parameter.add_(grad * -lr)
