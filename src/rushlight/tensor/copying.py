"""Copies, in which tensors that share a storage still do, and pickles, in which they do not."""

from __future__ import annotations

import copy
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from rushlight.engine.node import constant, placed
from rushlight.engine.storage import Storage
from rushlight.errors import user_stack_level
from rushlight.tensor import core, dispatch, placing
from rushlight.tensor.sparse import exchange as sparse_exchange

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor

#: The first item of every pickled tensor's state.
FORMAT_VERSION = 1
#: A tensor's other fields have defaults in its class.
OWN_FIELDS = ("dtype", "_shape", "_strides", "_storage")


def is_attachable(name: object) -> bool:
    """Whether an attribute of this name would be the user's, and not one of a tensor's fields."""
    if not isinstance(name, str) or name in OWN_FIELDS:
        return False
    return not (name.startswith("_") and hasattr(core.Tensor, name))


def attached(tensor: Tensor) -> dict[str, Any]:
    return {name: value for name, value in vars(tensor).items() if is_attachable(name)}


def shallow(tensor: Tensor) -> Tensor:
    """What `copy.copy` gives: a leaf on the same storage."""
    result = object.__new__(type(tensor))
    vars(result).update(vars(tensor.detach()), **attached(tensor))
    return result.requires_grad_(tensor.requires_grad)


def deepcopy(tensor: Tensor, memo: dict[int, Any]) -> Tensor:
    if not tensor.is_leaf:
        raise RuntimeError(
            "deepcopy: only a tensor without history can be copied; detach() it first"
        )
    result = memo[id(tensor)] = object.__new__(type(tensor))
    if tensor._sparse is not None:
        vars(result).update(vars(tensor.detach().clone()))
    else:
        vars(result).update(vars(tensor.detach()))
        storage = tensor._storage
        if id(storage) not in memo:
            value = storage.value or constant(storage.peek())  # values are immutable, so share it
            memo[id(storage)] = Storage(value, storage.strides)
        result._storage = memo[id(storage)]
    vars(result).update(copy.deepcopy(attached(tensor), memo))
    result.requires_grad_(tensor.requires_grad)
    result._grad = copy.deepcopy(tensor.grad, memo)
    return result


def state(tensor: Tensor) -> tuple[Any, ...]:
    """The version, values, strides, device and attributes. A view keeps only its own elements."""
    attributes = attached(tensor) | {"_requires_grad": tensor.requires_grad}
    if tensor._sparse is not None:
        return FORMAT_VERSION, sparse_exchange.state(tensor), attributes
    layout = dispatch.strides_like(tensor)
    return FORMAT_VERSION, np.array(dispatch.peek(tensor)), layout, str(tensor.device), attributes


def restore(tensor: Tensor, saved: tuple[Any, ...]) -> None:
    if saved[0] != FORMAT_VERSION:
        raise RuntimeError(
            f"this tensor was pickled in format {saved[0]}, and this Rushlight reads only format "
            f"{FORMAT_VERSION}; upgrade Rushlight"
        )
    if isinstance(saved[1], tuple):
        _, sparse, attributes = saved
        vars(tensor).update(vars(sparse_exchange.restored(*sparse)), **attributes)
        tensor.requires_grad_(vars(tensor).pop("_requires_grad"))
        return
    _, array, layout, device, attributes = saved
    try:
        value = placed(constant(array), placing.located(device))
    except (RuntimeError, TypeError) as error:
        message = f"a tensor that was pickled on {device} is loaded on the CPU: {error}"
        warnings.warn(message, RuntimeWarning, stacklevel=user_stack_level())
        value = constant(array)
    vars(tensor).update(vars(dispatch.wrap(value, layout)), **attributes)
