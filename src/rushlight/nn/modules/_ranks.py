"""The check that a layer's input has a number of dimensions that it takes."""

from rushlight.tensor import Tensor


def require_rank(layer: object, input: Tensor, ranks: tuple[int, ...]) -> None:
    if input.ndim not in ranks:
        expected = " or ".join(f"{rank}D" for rank in ranks)
        raise ValueError(
            f"{type(layer).__name__}: expected {expected} input, but the shape is {input._shape}"
        )
