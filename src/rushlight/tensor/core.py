"""The `Tensor` class. Its ops are plain functions in the modules beside this one, bound in `api`.

Those modules need the class only when they run, so they reach it as `core.Tensor`.
"""

from __future__ import annotations

import builtins
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rushlight import dtypes
from rushlight.autograd import backprop, hooks
from rushlight.autograd.tape import Entry
from rushlight.engine.node import local
from rushlight.engine.storage import Storage
from rushlight.engine.trace import traces
from rushlight.graph.primitive import Array, Shape
from rushlight.tensor import (
    arguments,
    assembling,
    conversion,
    copying,
    dispatch,
    exchange,
    factories,
    legacy,
    logic,
    placing,
    promotion,
    strides,
    subscripts,
    viewing,
)
from rushlight.tensor.api.algebra import _Methods as _Algebra
from rushlight.tensor.api.complex_numbers import _Methods as _ComplexNumbers
from rushlight.tensor.api.creation import _Methods as _Creation
from rushlight.tensor.api.elementwise import _Methods as _Elementwise
from rushlight.tensor.api.exchange import _Methods as _Exchange
from rushlight.tensor.api.fourier import _Methods as _Fourier
from rushlight.tensor.api.linalg import _Methods as _Linalg
from rushlight.tensor.api.reductions import _Methods as _Reductions
from rushlight.tensor.api.shapes import _Methods as _Shapes
from rushlight.tensor.api.sparse import _Methods as _Sparse
from rushlight.tensor.calling import public
from rushlight.tensor.metadata import Size, memory_format as Format
from rushlight.tensor.sparse import changes as sparse_changes, gradients as sparse_gradients
from rushlight.tensor.sparse.parts import Parts

_Integers = int | Sequence[int]


class Tensor(
    _ComplexNumbers,
    _Elementwise,
    _Reductions,
    _Shapes,
    _Algebra,
    _Linalg,
    _Fourier,
    _Creation,
    _Exchange,
    _Sparse,
):
    """An n-dimensional array that can take part in automatic differentiation.

    Ops check their arguments at the call, but run when a value is needed. Make tensors with
    `tensor`, `from_numpy`, `zeros`, `randn` and the like.
    """

    dtype: dtypes.dtype
    _shape: Shape
    _strides: strides.Strides
    _storage: Storage
    # Most tensors keep these defaults, which cost nothing to set.
    _view: dispatch.View | None = None
    _edge: Entry | None = None
    #: Whether it is a leaf that collects a gradient.
    _requires_grad = False
    _grad: Tensor | None = None
    _hooks: hooks.Hooks | None = None
    _sparse: Parts | None = None

    #: Makes NumPy's operators leave a mixed expression to ours.
    __array_priority__ = 1000

    def __init__(
        self,
        *data: Any,
        size: Sequence[builtins.int] | None = None,
        device: placing.DeviceLike = None,
    ) -> None:
        """`Tensor(2, 3)` has that shape and `Tensor([2, 3])` those values, in the default dtype."""
        vars(self).update(vars(legacy.of_default_type(data, size, device)))

    # Geometry

    @property
    def shape(self) -> Size:
        return Size(self._shape)

    @property
    def ndim(self) -> builtins.int:
        return len(self._shape)

    def dim(self) -> builtins.int:
        return len(self._shape)

    ndimension = dim

    def size(self, dim: builtins.int | None = None) -> Any:
        return Size(self._shape) if dim is None else self._shape[self._existing("size", dim)]

    def stride(self, dim: builtins.int | None = None) -> Any:
        spelt = (0,) * self.ndim if self._sparse else strides.spelt(self._shape, self._strides)
        return spelt if dim is None else spelt[self._existing("stride", dim)]

    def _existing(self, name: str, dim: builtins.int) -> builtins.int:
        if not self._shape:
            raise IndexError(f"{name}: asked for dimension {dim} of a tensor that has none")
        return arguments.axis(name, dim, len(self._shape))

    def storage_offset(self) -> builtins.int:
        return 0 if self._view is None else self._view.offset

    def data_ptr(self) -> builtins.int:
        """Equal for tensors that start at the same element. It is no address: values move."""
        dispatch.notice(self)
        return (id(self._storage) << 48) + self.storage_offset() * self.dtype.itemsize

    def numel(self) -> builtins.int:
        return math.prod(self._shape)

    nelement = numel

    def element_size(self) -> builtins.int:
        return self.dtype.itemsize

    itemsize = property(element_size)

    @property
    def nbytes(self) -> builtins.int:
        if self._sparse is not None:
            raise RuntimeError("nbytes: add up those of a sparse tensor's indices and values")
        return self.numel() * self.dtype.itemsize

    def is_floating_point(self) -> builtins.bool:
        return self.dtype.is_floating_point

    def is_signed(self) -> builtins.bool:
        return self.dtype.is_signed

    def is_nonzero(self) -> builtins.bool:
        return builtins.bool(self)

    def is_contiguous(self, memory_format: Format = Format.contiguous_format) -> builtins.bool:
        if self._sparse is not None:
            return False
        if memory_format is Format.channels_last:
            return strides.is_channels_last(self._shape, self._strides)
        return strides.is_contiguous(self._shape, self._strides)

    @property
    def _holder(self) -> Tensor:
        """The tensor that has this one's device and history: its values, if it is sparse."""
        return self if self._sparse is None else self._sparse.values

    # Device

    @property
    def device(self) -> placing.device:
        return placing.named(self._holder._storage.device)

    @property
    def is_cpu(self) -> builtins.bool:
        return self.device.type == "cpu"

    @property
    def is_cuda(self) -> builtins.bool:
        return self.device.type == "cuda"

    is_meta = is_mps = is_nested = is_quantized = is_xpu = False

    def get_device(self) -> builtins.int:
        """The device's index, or -1 on the CPU."""
        return -1 if (index := self.device.index) is None else index

    # History

    @property
    def requires_grad(self) -> builtins.bool:
        return dispatch.edge(self._holder) is not None

    @requires_grad.setter
    def requires_grad(self, value: builtins.bool) -> None:
        self.requires_grad_(value)

    def requires_grad_(self, requires_grad: builtins.bool = True) -> Tensor:
        if requires_grad and not self.dtype.is_inexact:
            raise RuntimeError(f"only float and complex tensors can require grad, not {self.dtype}")
        if self.is_leaf:
            self._holder._requires_grad = builtins.bool(requires_grad)
        elif not requires_grad:
            raise RuntimeError("requires_grad can be cleared only on a leaf; use detach()")
        return self

    @property
    def grad_fn(self) -> Entry | None:
        dispatch.edge(holder := self._holder)
        return holder._edge

    @property
    def is_leaf(self) -> builtins.bool:
        return self.grad_fn is None

    @property
    def grad(self) -> Tensor | None:
        if traces and (trace := local.recording.trace):
            trace.uses_grad(self, reads=True)
        if self._sparse is not None:
            sparse_gradients.collect(self)
        return self._grad

    @grad.setter
    def grad(self, value: Tensor | None) -> None:
        if value is not None:
            promotion.require_same_dtype("grad", self, value)
            if value._shape != self._shape or value is self:
                raise RuntimeError(f"grad: needs another tensor of shape {self._shape}")
            dispatch.require_same_device("grad", self._holder, value._holder)
        if traces and (trace := local.recording.trace):
            trace.uses_grad(self, reads=False)
        if self._sparse is not None:
            self._sparse.values.grad = None
        self._grad = value

    @property
    def data(self) -> Tensor:
        return viewing.detach(self)

    @data.setter
    def data(self, value: Tensor) -> None:
        """Point this tensor, and not its views, at another's storage."""
        promotion.require_tensors("data", value)
        if self.requires_grad and not value.dtype.is_inexact:
            raise RuntimeError(f"data: a tensor that requires grad cannot hold {value.dtype}")
        if self._sparse is not None:
            sparse_changes.set_data(self, value)
            return
        dispatch.notice(self)
        source = viewing.detach(value)
        self._storage, self._view, self.dtype = source._storage, source._view, source.dtype
        self._shape, self._strides = source._shape, source._strides

    register_hook = hooks.register_hook
    register_post_accumulate_grad_hook = hooks.register_post_accumulate_grad_hook
    retain_grad = hooks.retain_grad
    retains_grad = property(hooks.retains_grad)

    def detach_(self) -> Tensor:
        if self._sparse is not None:
            self._sparse = viewing.detach(self)._sparse
        if self._view is not None and self._view.base is not None:
            raise RuntimeError("detach_: a view cannot be detached in place; use detach()")
        self._edge, self._requires_grad = None, False
        return self

    def backward(
        self,
        gradient: Tensor | None = None,
        retain_graph: builtins.bool | None = None,
        create_graph: builtins.bool = False,
        inputs: Sequence[Tensor] | None = None,
    ) -> None:
        """Add this tensor's gradient to the `grad` of each leaf that it was computed from."""
        backprop.backward(self, gradient, retain_graph, create_graph, inputs=inputs)

    # Methods whose arguments differ from the function's

    def reshape(self, *sizes: _Integers, shape: Sequence[builtins.int] | None = None) -> Tensor:
        return viewing.reshape(self, arguments.sizes("reshape", sizes, shape))

    def permute(self, *order: _Integers, dims: Sequence[builtins.int] | None = None) -> Tensor:
        return viewing.permute(self, arguments.sizes("permute", order, dims))

    def expand(self, *sizes: _Integers, size: Sequence[builtins.int] | None = None) -> Tensor:
        return viewing.broadcast_to(self, arguments.sizes("expand", sizes, size))

    def flip(self, *chosen: _Integers, dims: Sequence[builtins.int] | None = None) -> Tensor:
        return assembling.flip(self, arguments.sizes("flip", chosen, dims))

    def split(self, split_size: _Integers, dim: builtins.int = 0) -> tuple[Tensor, ...]:
        return viewing.split(self, split_size, dim)

    def where(self, condition: Tensor, other: promotion.TensorOrNumber) -> Tensor:
        return logic.where(condition, self, other)

    @public
    def view_as(self, other: Tensor) -> Tensor:
        return viewing.view(self, other._shape)

    @public
    def reshape_as(self, other: Tensor) -> Tensor:
        return viewing.reshape(self, other._shape)

    @public
    def expand_as(self, other: Tensor) -> Tensor:
        return viewing.broadcast_to(self, other._shape)

    @property
    def T(self) -> Tensor:
        return viewing.permute(self, range(self.ndim)[::-1])

    @property
    def mT(self) -> Tensor:
        if self.ndim == 1:
            raise RuntimeError("mT: needs a matrix or a batch of them, not a vector")
        return viewing.transpose(self, -2 if self._shape else 0, -1)

    @public
    def type_as(self, other: Tensor) -> Tensor:
        return conversion.to(self, other)

    def float(self, *, memory_format: Format | None = None) -> Tensor:
        return conversion.converted(self, dtypes.float32, memory_format)

    def double(self, *, memory_format: Format | None = None) -> Tensor:
        return conversion.converted(self, dtypes.float64, memory_format)

    def half(self, *, memory_format: Format | None = None) -> Tensor:
        return conversion.converted(self, dtypes.float16, memory_format)

    def bfloat16(self, *, memory_format: Format | None = None) -> Tensor:
        return conversion.converted(self, dtypes.bfloat16, memory_format)

    def cfloat(self, *, memory_format: Format | None = None) -> Tensor:
        return conversion.converted(self, dtypes.complex64, memory_format)

    def cdouble(self, *, memory_format: Format | None = None) -> Tensor:
        return conversion.converted(self, dtypes.complex128, memory_format)

    def short(self, *, memory_format: Format | None = None) -> Tensor:
        return conversion.converted(self, dtypes.int16, memory_format)

    def char(self, *, memory_format: Format | None = None) -> Tensor:
        return conversion.converted(self, dtypes.int8, memory_format)

    def long(self, *, memory_format: Format | None = None) -> Tensor:
        return conversion.converted(self, dtypes.int64, memory_format)

    def int(self, *, memory_format: Format | None = None) -> Tensor:
        return conversion.converted(self, dtypes.int32, memory_format)

    def byte(self, *, memory_format: Format | None = None) -> Tensor:
        return conversion.converted(self, dtypes.uint8, memory_format)

    def bool(self, *, memory_format: Format | None = None) -> Tensor:
        return conversion.converted(self, dtypes.bool, memory_format)

    # Python's protocols

    def __len__(self) -> builtins.int:
        if not self._shape:
            raise TypeError("a tensor without dimensions has no length")
        return self._shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (viewing.select(self, 0, i) for i in range(len(self)))

    def __contains__(self, element: Any) -> builtins.bool:
        if not promotion.is_operand(element):
            raise RuntimeError(f"a tensor cannot contain a {type(element).__name__}")
        return builtins.bool((self == element).any())

    def __bool__(self) -> builtins.bool:
        return builtins.bool(self.item())

    def __complex__(self) -> builtins.complex:
        return builtins.complex(factories.only_element(self, "complex"))

    def __float__(self) -> builtins.float:
        return builtins.float(self._only_real("float"))

    def __int__(self) -> builtins.int:
        return builtins.int(self._only_real("int"))

    def _only_real(self, kind: str) -> Any:
        number = factories.only_element(self, kind)
        if number.imag:
            raise RuntimeError(f"{number} cannot be converted to {kind} without loss")
        return number.real

    def __index__(self) -> builtins.int:
        if self.dtype.is_inexact or self.numel() != 1:
            raise TypeError("only an integer tensor of one element can be used as an index")
        return builtins.int(self.item())

    def __format__(self, spec: str) -> str:
        return object.__format__(self, spec) if self._shape else format(self.item(), spec)

    def __array__(self, dtype: Any = None, copy: builtins.bool | None = None) -> Array:
        return np.array(self.numpy(), dtype, copy=copy)

    __hash__ = object.__hash__
    __repr__ = exchange.describe
    __getitem__ = subscripts.getitem
    __setitem__ = subscripts.setitem
    __copy__ = copying.shallow
    __deepcopy__ = copying.deepcopy
    __getstate__ = copying.state
    __setstate__ = copying.restore

    to = conversion.to
    cpu = conversion.cpu
    cuda = conversion.cuda
    pin_memory = conversion.pin_memory

    def is_pinned(self) -> builtins.bool:
        return False

    def record_stream(self, stream: object) -> None:
        """A hint: memory is never reused before the work that reads it has finished."""

    def __pos__(self) -> Tensor:
        if self.dtype is dtypes.bool:
            raise RuntimeError("positive: not defined on truth values")
        return self
