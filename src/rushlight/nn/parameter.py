"""The kind of tensor that a module registers and an optimizer trains."""

from rushlight.tensor import Tensor, empty


class Parameter(Tensor):
    """A leaf on the storage of `data`, which requires grad unless told otherwise."""

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        if data is not None and not isinstance(data, Tensor):
            raise TypeError(f"Parameter: expected a tensor, got {type(data).__name__}")
        vars(self).update(vars(empty(0) if data is None else data.detach()))
        self.requires_grad_(requires_grad)

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"
