"""An optimizer that belongs to one tensor."""

from rushlight.autograd.hooks import RemovableHandle, register_post_accumulate_grad_hook
from rushlight.optim.optimizer import Optimizer
from rushlight.tensor import Tensor


def attach(tensor: Tensor, optimizer: Optimizer) -> RemovableHandle:
    """Have each `backward` that reaches `tensor` step its optimizer, and drop the gradient.

    The optimizer must have no other parameter. `remove()` on the result ends this.
    """
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"attach: needs an optimizer such as SGD([tensor]), not {optimizer!r}")
    params = [each for group in optimizer.param_groups for each in group["params"]]
    if len(params) != 1 or params[0] is not tensor:
        others = sum(each is not tensor for each in params)
        raise ValueError(
            f"attach: the optimizer must hold this tensor alone, but it has {others} other "
            f"among {len(params)}; make one optimizer for each tensor"
        )

    def update(leaf: Tensor) -> None:
        optimizer.step()
        leaf.grad = None

    return register_post_accumulate_grad_hook(tensor, update)
