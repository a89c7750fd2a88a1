"""A list of parameters as one vector."""

from __future__ import annotations

from collections.abc import Iterable

from rushlight.tensor import Tensor, assembling

__all__ = ["parameters_to_vector", "vector_to_parameters"]


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """The parameters' elements, one after another. Gradients flow back through it."""
    listed = _on_one_device("parameters_to_vector", parameters)
    return assembling.cat([each.reshape(-1) for each in listed])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Make each parameter a view of its part of `vec`."""
    if not isinstance(vec, Tensor):
        raise TypeError(f"vector_to_parameters: expected a tensor, not {type(vec).__name__}")
    listed = _on_one_device("vector_to_parameters", parameters)
    if vec.numel() < (needed := sum(each.numel() for each in listed)):
        raise RuntimeError(
            f"vector_to_parameters: the parameters have {needed} elements, and vec {vec.numel()}"
        )
    start = 0
    for each in listed:
        each.data = vec[start : start + each.numel()].view_as(each)
        start += each.numel()


def _on_one_device(name: str, parameters: Iterable[Tensor]) -> list[Tensor]:
    listed = list(parameters)
    if len(devices := {str(each.device) for each in listed}) > 1:
        raise TypeError(f"{name}: the parameters must be on one device, not on {sorted(devices)}")
    return listed
