"""The dictionaries in which a module lists its parameters, buffers and children."""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from typing import Any, Self, TypeVar

_Member = TypeVar("_Member")


class Registry(dict[str, _Member]):
    """A dictionary whose entries are also instance attributes of its owner.

    `self.weight` is read on every forward pass. Serving it from `__getattr__` would cost a failed
    lookup and a Python call each time, so the cost moves to writes, which are rare: every method
    that changes the dictionary makes the same change to the owner's `__dict__`.
    """

    __slots__ = ("_owner",)

    def __init__(self, owner: object, members: Mapping[str, _Member] | None = None) -> None:
        # Weak, so that dropping a model frees its weights without waiting for the cycle collector.
        self._owner = weakref.ref(owner)
        self.update(members or {})

    def __setitem__(self, name: str, member: _Member) -> None:
        super().__setitem__(name, member)
        owner = self._owner()
        # As in PyTorch, a member never hides a method or any other attribute of the class.
        if owner is not None and not hasattr(type(owner), name):
            vars(owner)[name] = member

    def __delitem__(self, name: str) -> None:
        member = super().pop(name)
        owner = self._owner()
        # The attribute may belong to another registry by now.
        if owner is not None and vars(owner).get(name) is member:
            vars(owner).pop(name, None)

    # The built-in versions of the remaining mutators would bypass the two methods above.

    def pop(self, name: str, /, *default: Any) -> Any:
        if name not in self:
            return super().pop(name, *default)
        member = self[name]
        del self[name]
        return member

    def popitem(self) -> tuple[str, _Member]:
        if not self:
            raise KeyError("popitem: the dictionary is empty")
        name = next(reversed(self))
        return name, self.pop(name)

    def clear(self) -> None:
        for name in list(self):
            del self[name]

    def setdefault(self, name: str, default: Any = None, /) -> Any:
        if name not in self:
            self[name] = default
        return self[name]

    def update(self, members: Any = (), /, **named: _Member) -> None:
        for name, member in dict(members, **named).items():
            self[name] = member

    def __ior__(self, members: Any) -> Self:  # type: ignore[override, misc]
        self.update(members)
        return self

    def __copy__(self) -> dict[str, _Member]:
        return dict(self)

    def __reduce__(self) -> tuple[Any, ...]:
        # Naming the owner ties a pickled or deep-copied registry to the owner's copy, even in a
        # subclass whose `__setstate__` does nothing but fill `__dict__`.
        owner = self._owner()
        if owner is None:
            return dict, (dict(self),)
        return type(self), (owner,), None, None, iter(self.items())
