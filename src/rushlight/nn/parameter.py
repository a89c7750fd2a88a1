"""The kinds of tensor that a module registers when they are assigned to it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, NoReturn, Self, TypeGuard

from rushlight.dtypes import dtype as DType
from rushlight.errors import CaptureError
from rushlight.tensor import Tensor, dispatch, empty, placing

__all__ = ["Buffer", "Parameter", "UninitializedBuffer", "UninitializedParameter", "is_lazy"]


def _detached(name: str, data: Tensor | None) -> Tensor:
    if data is not None and not isinstance(data, Tensor):
        raise TypeError(f"{name}: expected a tensor, got {type(data).__name__}")
    return empty(0) if data is None else data.detach()


class Parameter(Tensor):
    """A leaf on the storage of `data`, which requires grad unless told otherwise."""

    # Subclasses written for PyTorch pass their data to `__new__`, so the work is done there.
    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        self = super().__new__(cls)
        vars(self).update(vars(_detached("Parameter", data)))
        self.requires_grad_(requires_grad)
        return self

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


class _BufferType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor) and getattr(instance, "_is_buffer", False)


class Buffer(Tensor, metaclass=_BufferType):
    """A plain tensor on the storage of `data`, marked so that assigning it registers a buffer."""

    persistent: bool

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Any:
        tensor = _detached("Buffer", data).requires_grad_(data is not None and data.requires_grad)
        vars(tensor).update(_is_buffer=True, persistent=persistent)
        return tensor


class UninitializedTensorMixin(Tensor):
    """A tensor that has a dtype and a device, but no shape or values until `materialize`."""

    cls_to_become: ClassVar[type[Tensor]]
    _blank: Tensor

    def materialize(
        self,
        shape: int | Sequence[int],
        device: placing.DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        """Become an ordinary tensor, in place, so that optimizers and tied layers follow."""
        if dispatch.is_tracing():
            raise CaptureError(f"capture: {self._remedy()}, outside the step")
        place = self.device if device is None else device
        values = empty(shape, device=place, dtype=dtype or self.dtype)
        del self._blank
        self.__class__ = self.cls_to_become  # type: ignore[assignment]
        vars(self).update(vars(values))

    @property
    def data(self) -> Tensor:
        return self._blank

    @data.setter
    def data(self, value: Tensor) -> None:
        if value.numel():
            self._refuse()
        self._blank, self.dtype = value, value.dtype

    @property
    def device(self) -> placing.device:
        return self._blank.device

    @property
    def shape(self) -> NoReturn:
        raise RuntimeError(f"shape: {self._remedy()}")

    def share_memory_(self) -> NoReturn:
        raise RuntimeError(f"share_memory_: {self._remedy()}")

    def _remedy(self) -> str:
        return (
            f"an {type(self).__name__} has no shape or values yet; "
            "call its lazy module on a batch first"
        )

    def _refuse(self) -> NoReturn:
        raise ValueError(self._remedy())

    # Every op starts from one of these.
    _shape = _strides = _storage = property(_refuse)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return type(self), self._arguments()

    def __copy__(self) -> Self:
        return type(self)(*self._arguments())

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.__copy__()

    def _arguments(self) -> tuple[Any, ...]:
        return self.requires_grad, self.device, self.dtype


def _uninitialized(
    cls: type[Any], requires_grad: bool, device: placing.DeviceLike, dtype: DType | None
) -> Any:
    tensor = object.__new__(cls)
    tensor.data = empty(0, device=device, dtype=dtype)
    return tensor.requires_grad_(requires_grad)


class UninitializedParameter(UninitializedTensorMixin, Parameter):
    """A parameter whose shape a lazy module will take from its first input."""

    cls_to_become = Parameter

    def __new__(
        cls,
        requires_grad: bool = True,
        device: placing.DeviceLike = None,
        dtype: DType | None = None,
    ) -> Any:
        return _uninitialized(cls, requires_grad, device, dtype)


class UninitializedBuffer(UninitializedTensorMixin):
    """A buffer whose shape a lazy module will take from its first input."""

    cls_to_become = Tensor

    def __new__(
        cls,
        requires_grad: bool = False,
        device: placing.DeviceLike = None,
        dtype: DType | None = None,
        persistent: bool = True,
    ) -> Any:
        return _uninitialized(cls, requires_grad, device, dtype)

    def __init__(
        self,
        requires_grad: bool = False,
        device: placing.DeviceLike = None,
        dtype: DType | None = None,
        persistent: bool = True,
    ) -> None:
        self._is_buffer, self.persistent = True, persistent

    def _arguments(self) -> tuple[Any, ...]:
        return *super()._arguments(), self.persistent


def is_lazy(param: object) -> TypeGuard[UninitializedTensorMixin]:
    """Whether a parameter or buffer is still waiting for its shape."""
    return isinstance(param, UninitializedTensorMixin)
