"""Move values between tensors and NumPy, Python numbers and text."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from rushlight import dtypes
from rushlight.backends.memory import Block
from rushlight.engine import segments
from rushlight.engine.node import leaf, local, placed
from rushlight.engine.storage import Storage
from rushlight.errors import CaptureError, user_line
from rushlight.graph.placement import HOST
from rushlight.graph.primitive import Array, Shape
from rushlight.tensor import _printing, core, dispatch, metadata, strides
from rushlight.tensor.sparse import exchange as sparse_exchange

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor


def from_numpy(ndarray: Array) -> Tensor:
    """A tensor on an array's memory: a change to either shows in the other."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"from_numpy: expected a NumPy array, got {type(ndarray).__name__}")
    result = object.__new__(core.Tensor)
    result.dtype, result._shape = dtypes.from_numpy(ndarray.dtype), ndarray.shape
    result._strides = _in_elements(ndarray.shape, ndarray.strides, ndarray.itemsize)
    result._storage = Storage.on(ndarray.view(np.ndarray), result._strides)
    return result


@functools.lru_cache(maxsize=1024)
def _in_elements(shape: Shape, in_bytes: Shape, itemsize: int) -> strides.Strides:
    if any(stride < 0 or stride % itemsize for stride in in_bytes):
        raise ValueError(
            f"from_numpy: strides {in_bytes} are negative or no multiple of the element size; "
            "pass array.copy()"
        )
    return strides.abridged(shape, tuple([stride // itemsize for stride in in_bytes]))


def frombuffer(
    buffer: Any,
    *,
    dtype: dtypes.dtype,
    count: int = -1,
    offset: int = 0,
    requires_grad: bool = False,
) -> Tensor:
    """A vector on a buffer's memory: `count` elements, or all, starting `offset` bytes in."""
    if not isinstance(dtype, dtypes.dtype):
        raise TypeError(f"frombuffer: dtype must be one of rushlight's, not {dtype!r}")
    try:
        size = memoryview(buffer).nbytes
    except TypeError:
        raise ValueError(f"frombuffer: a {type(buffer).__name__} is not a buffer") from None
    left = size - offset
    fits = left % dtype.itemsize == 0 if count < 0 else 0 < count * dtype.itemsize <= left
    if not 0 <= offset < size or not fits:
        wanted = "a whole number of" if count < 0 else count
        raise ValueError(
            f"frombuffer: cannot take {wanted} elements of {dtype} from {size} bytes at offset "
            f"{offset}; there must be at least one, and all must fit"
        )
    result = from_numpy(np.frombuffer(buffer, dtype.numpy, max(count, -1), offset))
    return result.requires_grad_(requires_grad)


def wrapped(_: Tensor, array: Array, context: object = None, return_scalar: bool = False) -> Tensor:
    """What a NumPy function returns for a tensor. Truth values become uint8, as in PyTorch."""
    return from_numpy(array.astype(np.uint8) if array.dtype == np.bool_ else array)


def adopted(array: Array, layout: strides.Strides = None, device: str = HOST) -> Tensor:
    """A tensor that takes over an array, which nothing else may change afterwards."""
    return dispatch.wrap(placed(leaf(Block(array)), device), layout)


def numpy(input: Tensor, *, force: bool = False) -> Array:
    """An array on the tensor's memory: a change to either shows in the other."""
    if input.requires_grad and not force and local.recording.grad_enabled:
        raise RuntimeError("numpy: this tensor requires grad; use tensor.detach().numpy()")
    if not input._holder._storage.is_on_host:
        if not force:
            raise TypeError(f"numpy: this tensor is on {input.device}; use tensor.cpu().numpy()")
        input = input.detach().cpu()
    dispatch.notice(input)
    return input._storage.export(*dispatch.path_of(input))


def share_memory_(input: Tensor) -> Tensor:
    """Move the storage, with all its views, to memory that other processes can be given.

    Arrays that were on the old memory stay there.
    """
    if dispatch.is_tracing():
        raise CaptureError(f"capture: {user_line()} moves a tensor to shared memory; do it before")
    dispatch.notice(input)
    if not input.is_cpu:  # other processes would train copies, and nothing would say so
        raise NotImplementedError(
            f"share_memory_: processes cannot share a tensor on {input.device}; keep it on the CPU"
        )
    input._storage.open_to_processes()
    return input


def is_shared(input: Tensor) -> bool:
    """Whether the tensor lies in memory that other processes can be given."""
    return segments.place_of(input._storage.shared) is not None


def item(input: Tensor) -> Any:
    """The only element, as a Python number."""
    if input.numel() != 1:
        raise RuntimeError(
            f"a tensor of shape {input._shape} has {input.numel()} elements, "
            "so it cannot stand for one number or truth value"
        )
    return dispatch.peek(input).item()


def tolist(input: Tensor) -> Any:
    return dispatch.peek(input).tolist()


def describe(input: Tensor) -> str:
    if input._sparse is not None:
        return sparse_exchange.describe(input)
    implied = [metadata.get_default_dtype()]
    if input.numel():
        implied += [dtypes.int64, dtypes.bool, implied[0].to_complex()]
    suffixes = [] if input.is_cpu else [f"device='{input.device}'"]
    suffixes += [] if input.dtype in implied else [f"dtype={input.dtype}"]
    if input.grad_fn is not None:
        suffixes.append(f"grad_fn=<{input.grad_fn.name()}>")
    elif input.requires_grad:
        suffixes.append("requires_grad=True")
    return _printing.format_tensor(dispatch.peek(input), suffixes)
