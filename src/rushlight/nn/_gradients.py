"""What `zero_grad` does, for a module and for an optimizer."""

from collections.abc import Iterable

from rushlight.tensor import Tensor


def clear_gradients(parameters: Iterable[Tensor], set_to_none: bool) -> None:
    for parameter in parameters:
        if set_to_none:
            parameter.grad = None
        elif (grad := parameter.grad) is not None:
            # History from `create_graph` would become part of the next gradient's.
            parameter.grad = (grad.detach() if grad.requires_grad else grad).zero_()
