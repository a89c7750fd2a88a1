"""The options of the optimizers that keep running means of the gradient and of its size."""

import math
from collections.abc import Sequence

from rushlight.optim.optimizer import Group

#: Stands for the logarithm of zero: its exponential is zero too, and it leaves products finite.
_LEAST_LOG = -800.0


def check_betas(name: str, betas: Sequence[float]) -> tuple[float, ...]:
    if len(betas) != 2 or not all(0 <= beta < 1 for beta in betas):
        raise ValueError(f"{name}: betas must be two numbers in [0, 1), got {betas}")
    return tuple(betas)


def moment_numbers(group: Group) -> tuple[float, ...]:
    """The scalars that all of Adam's family take. The last is the logarithm of the second beta."""
    (beta1, beta2), decay = group["betas"], group.get("weight_decay", 0)
    decay = 1 - group["lr"] * decay if group.get("decoupled_weight_decay") else decay
    logs = [math.log(beta) if beta else _LEAST_LOG for beta in (beta1, beta2)]
    return decay, 1 - beta1, beta2, 1 - beta2, group["eps"], group["lr"], *logs
