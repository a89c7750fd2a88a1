"""Compute a module's parameter or buffer from others, each time that it is read.

The module gets a class of its own, on which each such tensor is a property. What is trained and
saved lies under `module.parametrizations[name]`.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from rushlight.autograd import no_grad
from rushlight.nn.modules.container import ModuleDict, ModuleList
from rushlight.nn.modules.module import Module
from rushlight.nn.parameter import Parameter
from rushlight.tensor import Tensor

__all__ = [
    "ParametrizationList",
    "cached",
    "is_parametrized",
    "register_parametrization",
    "remove_parametrizations",
    "type_before_parametrizations",
]

_Module = TypeVar("_Module", bound=Module)


class _Cache(threading.local):
    tensors: dict[ParametrizationList, Tensor] | None = None


_cache = _Cache()


@contextlib.contextmanager
def cached() -> Iterator[None]:
    """A block in which each parametrized tensor is computed only once."""
    outer = _cache.tensors
    _cache.tensors = {} if outer is None else outer
    try:
        yield
    finally:
        _cache.tensors = outer


class ParametrizationList(ModuleList):
    """The chain of functions for one tensor, and what it starts from.

    That is `original`, or `original0`, `original1` and so on if the first function takes several.
    """

    def __init__(self, modules: Sequence[Module], original: Tensor, unsafe: bool = False) -> None:
        if not modules:
            raise ValueError("ParametrizationList: needs at least one module")
        super().__init__(modules)
        self.unsafe = unsafe
        form = original.shape, original.dtype
        with no_grad():
            start = original
            for module in reversed(modules):
                with contextlib.suppress(NotImplementedError):
                    start = getattr(module, "right_inverse", _unchanged)(start)
        parts = _parts(start)
        self.is_tensor, self.ntensors = isinstance(start, Tensor), len(parts)
        if self.is_tensor:
            _register(self, "original", original)  # the same object, which an optimizer may hold
            self._store(start)
        else:
            for name, part in zip(self._names(), parts, strict=True):
                leaf = Parameter(part, False) if isinstance(original, Parameter) else part.detach()
                _register(self, name, leaf.requires_grad_(original.requires_grad))
        if not unsafe:
            _check_form("the parametrization", self(), *form)

    def forward(self) -> Tensor:
        first, *others = self
        tensor: Tensor = first(*(getattr(self, name) for name in self._names()))
        for module in others:
            tensor = module(tensor)
        return tensor

    def right_inverse(self, value: Tensor) -> None:
        """Set the originals so that the chain gives `value`, or as near to it as it can."""
        with no_grad():
            for module in reversed(self):
                if not hasattr(module, "right_inverse"):
                    raise RuntimeError(
                        f"a parametrized tensor cannot be assigned to, since "
                        f"{type(module).__name__} does not define right_inverse"
                    )
                value = module.right_inverse(value)
        self._store(value)

    def _names(self) -> list[str]:
        return ["original"] if self.is_tensor else [f"original{n}" for n in range(self.ntensors)]

    def _store(self, value: Tensor | Sequence[Tensor]) -> None:
        originals, parts = [getattr(self, name) for name in self._names()], _parts(value)
        expected, found = ([x.dtype for x in each] for each in (originals, parts))
        if found != expected:
            raise ValueError(f"right_inverse must give tensors of {expected}, not of {found}")
        for original, part in zip(originals, parts, strict=True):
            original.data = part


def _register(module: Module, name: str, tensor: Tensor) -> None:
    if isinstance(tensor, Parameter):
        module.register_parameter(name, tensor)
    else:
        module.register_buffer(name, tensor)


def _unchanged(value: Any) -> Any:
    return value


def _parts(value: object) -> list[Tensor]:
    parts: list[Any] = list(value) if isinstance(value, Sequence) else [value]
    if not all(isinstance(each, Tensor) for each in parts):
        raise ValueError(f"right_inverse must give a tensor or a sequence of them, not {value!r}")
    return parts


def _check_form(source: str, result: object, shape: Sequence[int], dtype: object) -> None:
    if not isinstance(result, Tensor):
        raise ValueError(f"{source} must give a tensor, not a {type(result).__name__}")
    if (result.shape, result.dtype) != (shape, dtype):
        raise ValueError(
            f"{source} gives {result.dtype} of shape {result._shape} for {dtype} of shape "
            f"{tuple(shape)}; pass unsafe=True if that is as it should be"
        )


class _Computed:
    """The property that stands for a parametrized tensor."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, module: Any, owner: type | None = None) -> Any:
        if module is None:
            return self
        chain, known = module.parametrizations[self._name], _cache.tensors
        if known is None:
            return chain()
        if chain not in known:
            known[chain] = chain()
        return known[chain]

    def __set__(self, module: Any, value: Tensor) -> None:
        module.parametrizations[self._name].right_inverse(value)


def _class_for(base: type[Module], names: Sequence[str]) -> type[Module]:
    """A subclass with a property for each name, or `base` itself if there is none."""

    def reduce(module: Module, protocol: int) -> tuple[Any, ...]:
        return _blank, (base, names), module.__getstate__()

    members = {name: _Computed(name) for name in names} | {"__reduce_ex__": reduce}
    return type(f"Parametrized{base.__name__}", (base,), members) if names else base


def _blank(base: type[Module], names: Sequence[str]) -> Module:
    """What a copy or a pickle fills in, since the class cannot be imported by its name."""
    return object.__new__(_class_for(base, names))


def _chains(module: Module) -> ModuleDict:
    chains = module._modules.get("parametrizations")
    return chains if isinstance(chains, ModuleDict) else ModuleDict()


def register_parametrization(
    module: _Module, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> _Module:
    """Make `module.<tensor_name>` the result of `parametrization`, after any that it has already.

    If that defines `right_inverse`, the tensor keeps its value and can be assigned to. Unless
    `unsafe`, the result must keep the tensor's shape and dtype.
    """
    parametrization.train(module.training)
    chains, base = _chains(module), type_before_parametrizations(module)
    if tensor_name in chains:
        chain: Any = chains[tensor_name]
        if not unsafe:
            now = chain()
            _check_form("the parametrization", parametrization(now), now.shape, now.dtype)
            with contextlib.suppress(NotImplementedError):
                inverse = getattr(parametrization, "right_inverse", _unchanged)(now)
                _check_form("right_inverse", inverse, now.shape, now.dtype)
        chain.append(parametrization).unsafe |= unsafe
        return module
    original = module._parameters.get(tensor_name, module._buffers.get(tensor_name))
    if original is None:
        raise ValueError(
            f"{base.__name__} has no parameter or buffer {tensor_name!r} to parametrize"
        )
    chains[tensor_name] = ParametrizationList([parametrization], original, unsafe)
    delattr(module, tensor_name)
    module.add_module("parametrizations", chains)
    module.__class__ = _class_for(base, list(chains))  # type: ignore[assignment]
    return module


def remove_parametrizations(
    module: _Module, tensor_name: str, leave_parametrized: bool = True
) -> _Module:
    """Make the tensor a plain one again, with its present value or else that of `original`."""
    chains, base = _chains(module), type_before_parametrizations(module)
    if tensor_name not in chains:
        raise ValueError(f"{tensor_name!r} of {base.__name__} is not parametrized")
    chain: Any = chains[tensor_name]
    if chain.is_tensor:
        tensor = chain.original
        if leave_parametrized:
            tensor.data = chain()
    elif leave_parametrized:
        tensor = chain()
        tensor = Parameter(tensor) if tensor.requires_grad else tensor
    else:
        raise ValueError(f"{tensor_name!r} has several originals, so it needs leave_parametrized")
    del chains[tensor_name]
    if not chains:
        delattr(module, "parametrizations")
    module.__class__ = _class_for(base, list(chains))  # type: ignore[assignment]
    _register(module, tensor_name, tensor)
    return module


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Whether the named tensor has a parametrization or, without a name, any tensor has."""
    return bool(_chains(module)) if tensor_name is None else tensor_name in _chains(module)


def type_before_parametrizations(module: Module) -> type[Module]:
    """The class that the module was made as."""
    return type(module).__bases__[0] if is_parametrized(module) else type(module)
