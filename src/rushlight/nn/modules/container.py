"""Modules that hold a collection of other modules or of parameters."""

from __future__ import annotations

import itertools
import operator
from collections import OrderedDict
from collections.abc import (
    Callable,
    ItemsView,
    Iterable,
    Iterator,
    KeysView,
    Mapping,
    Sized,
    ValuesView,
)
from typing import Any, Self, TypeAlias, overload

from rushlight.nn.modules._registry import Registry
from rushlight.nn.modules.module import Module
from rushlight.nn.parameter import Parameter
from rushlight.tensor import Tensor

__all__ = ["ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Sequential"]


def _position(container: Sized, index: int) -> int:
    """Check `index`, and count it from the start if it is negative."""
    index, length = operator.index(index), len(container)
    if not -length <= index < length:
        name = type(container).__name__
        raise IndexError(f"{name}: index {index} is out of range for length {length}")
    return index % length


class _ModuleSequence(Module):
    """Children that are reached by position and, unless named otherwise, named after it."""

    _modules: Registry[Module]  # type: ignore[assignment]

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[Module]:
        return iter(self._modules.values())

    @overload
    def __getitem__(self, index: int) -> Module: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Module:
        if isinstance(index, slice):
            return self._slice(index)
        return list(self._modules.values())[index]

    def __setitem__(self, index: int, module: Module) -> None:
        self.add_module(list(self._modules)[_position(self, index)], module)

    def __delitem__(self, index: int | slice) -> None:
        modules = list(self)
        del modules[index]
        self._renumber(modules)

    def __iadd__(self, modules: Iterable[Module]) -> Self:
        return self.extend(modules)

    def append(self, module: Module) -> Self:
        """Add a module at the end."""
        self.add_module(str(len(self)), module)
        return self

    def extend(self, modules: Iterable[Module]) -> Self:
        """Add modules at the end."""
        for module in list(modules):
            self.append(module)
        return self

    def insert(self, index: int, module: Module) -> Self:
        """Add a module before position `index`."""
        position = index if index == len(self) else _position(self, index)
        self._check_member(str(position), module, Module)
        modules = list(self)
        modules.insert(position, module)
        self._renumber(modules)
        return self

    def pop(self, key: int | slice) -> Module:
        """Remove and return the module at a position, or those in a slice."""
        removed = self[key]
        del self[key]
        return removed

    def _renumber(self, modules: list[Module]) -> None:
        self._modules.clear()
        self.extend(modules)

    def _slice(self, span: slice) -> Self:
        raise NotImplementedError


class Sequential(_ModuleSequence):
    """Feeds each module's output to the next: `Sequential(f, g)(x) = g(f(x))`.

    Takes the modules themselves, or one `OrderedDict` that names them.
    """

    def __init__(self, *args: Module | OrderedDict[str, Module]) -> None:
        super().__init__()
        named: Mapping[str, Any]
        if len(args) == 1 and isinstance(args[0], OrderedDict):
            named = args[0]
        else:
            named = {str(position): module for position, module in enumerate(args)}
        for name, module in named.items():
            self.add_module(name, module)

    def forward(self, input: Any) -> Any:
        for module in self._modules.values():
            input = module(input)
        return input

    def __add__(self, other: Sequential) -> Sequential:
        if not isinstance(other, Sequential):
            raise ValueError(f"Sequential: can add only a Sequential, not {type(other).__name__}")
        return Sequential(*self, *other)

    def __mul__(self, count: int) -> Sequential:
        """Repeat the same modules, which therefore share their parameters."""
        if operator.index(count) <= 0:
            raise ValueError(f"Sequential: can repeat only a positive number of times, not {count}")
        return Sequential(*list(self) * count)

    __rmul__ = __mul__

    def __imul__(self, count: int) -> Self:
        return self.extend((self * count)[len(self) :])

    def _slice(self, span: slice) -> Self:
        # The names stay, so that a slice's `state_dict` keys are among those of the whole.
        return type(self)(OrderedDict(list(self._modules.items())[span]))


class ModuleList(_ModuleSequence):
    """A list whose modules are registered as children. It has no `forward`."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        if modules is not None:
            self.extend(modules)

    def __add__(self, other: Iterable[Module]) -> ModuleList:
        return ModuleList([*self, *other])

    def _slice(self, span: slice) -> Self:
        return type(self)(list(self)[span])

    def _child_reprs(self) -> list[str]:
        lines = []
        first = 0
        for text, run in itertools.groupby(map(repr, self)):
            count = len(list(run))
            label = f"({first}):" if count == 1 else f"({first}-{first + count - 1}): {count} x"
            lines.append(f"{label} {text}")
            first += count
        return lines


class ModuleDict(Module):
    """A dictionary whose modules are registered as children. It has no `forward`."""

    _modules: Registry[Module]  # type: ignore[assignment]

    def __init__(
        self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]] | None = None
    ) -> None:
        super().__init__()
        if modules is not None:
            self.update(modules)

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __contains__(self, key: object) -> bool:
        return key in self._modules

    def __getitem__(self, key: str) -> Module:
        return self._modules[key]

    def __setitem__(self, key: str, module: Module) -> None:
        self.add_module(key, module)

    def __delitem__(self, key: str) -> None:
        del self._modules[key]

    def keys(self) -> KeysView[str]:
        """Return the names."""
        return self._modules.keys()

    def values(self) -> ValuesView[Module]:
        """Return the modules."""
        return self._modules.values()

    def items(self) -> ItemsView[str, Module]:
        """Return pairs of name and module."""
        return self._modules.items()

    def update(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]]) -> None:
        """Add or replace modules."""
        for key, module in dict(modules).items():
            self[key] = module

    def pop(self, key: str) -> Module:
        """Remove and return a module."""
        module = self[key]
        del self[key]
        return module

    def clear(self) -> None:
        """Remove all modules."""
        self._modules.clear()


class ParameterList(Module):
    """A list whose tensors become registered parameters. Other items are held as they are."""

    def __init__(self, values: Iterable[Any] | None = None) -> None:
        super().__init__()
        self._length = 0
        if values is not None:
            self.extend(values)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Any]:
        return (getattr(self, str(position)) for position in range(self._length))

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return type(self)(list(self)[index])
        return getattr(self, str(_position(self, index)))

    def __setitem__(self, index: int, value: Any) -> None:
        self._store(_position(self, index), value)

    def __iadd__(self, values: Iterable[Any]) -> Self:
        return self.extend(values)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError("ParameterList cannot be called; index it or iterate over it")

    def append(self, value: Any) -> Self:
        """Add an item at the end."""
        self._store(self._length, value)
        self._length += 1
        return self

    def extend(self, values: Iterable[Any]) -> Self:
        """Add items at the end."""
        if isinstance(values, Tensor):
            raise TypeError("ParameterList: expected several tensors, not one; put it in a list")
        for value in list(values):
            self.append(value)
        return self

    def _store(self, position: int, value: Any) -> None:
        setattr(self, str(position), _as_parameter(value))

    def extra_repr(self) -> str:
        return "\n".join(f"  ({position}): {_summary(item)}" for position, item in enumerate(self))


class ParameterDict(Module):
    """A dictionary whose tensors become registered parameters. Other items are held as they are.

    A plain `dict` is taken in the order of its sorted keys, as PyTorch takes it.
    """

    def __init__(self, parameters: _Items | None = None) -> None:
        super().__init__()
        self._keys: dict[str, None] = {}
        if parameters is not None:
            self.update(parameters)

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._keys)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __getitem__(self, key: str) -> Any:
        return getattr(self, key)

    def __setitem__(self, key: str, value: Any) -> None:
        if not isinstance(key, str):
            raise TypeError(f"ParameterDict: a key must be a string, not {key!r}")
        setattr(self, key, _as_parameter(value))
        self._keys[key] = None

    def __delitem__(self, key: str) -> None:
        del self._keys[key]
        delattr(self, key)

    def __or__(self, other: _Items) -> ParameterDict:
        return self.copy().__ior__(other)

    def __ror__(self, other: _Items) -> ParameterDict:
        return ParameterDict(other).__ior__(self)

    def __ior__(self, other: _Items) -> Self:
        self.update(other)
        return self

    def keys(self) -> KeysView[str]:
        """Return the names."""
        return self._keys.keys()

    def values(self) -> Iterator[Any]:
        """Yield the items."""
        return (self[key] for key in self)

    def items(self) -> Iterator[tuple[str, Any]]:
        """Yield pairs of name and item."""
        return ((key, self[key]) for key in self)

    def get(self, key: str, default: Any = None) -> Any:
        """Return an item, or `default` if there is none."""
        return self[key] if key in self else default  # noqa: SIM401

    def setdefault(self, key: str, default: Any = None) -> Any:
        """Return an item, first adding `default` if there is none."""
        if key not in self:
            self[key] = default
        return self[key]

    def update(self, parameters: _Items) -> None:
        """Add or replace items."""
        if isinstance(parameters, OrderedDict | ParameterDict):
            parameters = list(parameters.items())
        elif isinstance(parameters, Mapping):
            parameters = sorted(parameters.items(), key=operator.itemgetter(0))
        for key, value in parameters:
            self[key] = value

    def pop(self, key: str) -> Any:
        """Remove and return an item."""
        value = self[key]
        del self[key]
        return value

    def popitem(self) -> tuple[str, Any]:
        """Remove the last item, and return it with its name."""
        if not self._keys:
            raise KeyError("popitem: the ParameterDict is empty")
        key = next(reversed(self))
        return key, self.pop(key)

    def clear(self) -> None:
        """Remove all items."""
        for key in list(self):
            del self[key]

    def copy(self) -> ParameterDict:
        """Return another dictionary of the same items."""
        return ParameterDict(self)

    def fromkeys(self, keys: Iterable[str], default: Any = None) -> ParameterDict:
        """Return a new dictionary that has `default` under each key."""
        return ParameterDict((key, default) for key in keys)

    def extra_repr(self) -> str:
        return "\n".join(f"  ({key}): {_summary(x, Tensor.type)}" for key, x in self.items())


_Items: TypeAlias = Mapping[str, Any] | Iterable[tuple[str, Any]] | ParameterDict


def _as_parameter(value: Any) -> Any:
    is_plain = isinstance(value, Tensor) and not isinstance(value, Parameter)
    return Parameter(value) if is_plain else value


def _summary(item: object, kind: Callable[[Tensor], object] = lambda x: x.dtype) -> str:
    if not isinstance(item, Tensor):
        return f"Object of type: {type(item).__name__}"
    size, place = "x".join(map(str, item.shape)), "" if item.is_cpu else f" ({item.device})"
    return f"Parameter containing: [{kind(item)} of size {size}{place}]"
