"""A cache that cannot grow without limit."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar, cast

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")

#: A source file that changed after this may not be the one that is running.
IMPORTED_AT = time.time()


class BoundedCache(Generic[_Key, _Value]):
    """Holds entries up to a total weight, and drops the least recently used first."""

    def __init__(self, capacity: int) -> None:
        self._room = capacity
        self._entries: OrderedDict[_Key, tuple[_Value, int]] = OrderedDict()

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, key: _Key) -> _Value | None:
        entry = self._entries.get(key)
        if entry is None:
            return None
        self._entries.move_to_end(key)
        return entry[0]

    def get_all(
        self, keys: Iterable[_Key], make: Callable[[list[_Key]], Iterable[_Value]]
    ) -> list[_Value]:
        """A value for each distinct key. Those that are missing are made in one call, and kept."""
        values = {key: self.get(key) for key in keys}
        if missing := [key for key, value in values.items() if value is None]:
            for key, value in zip(missing, make(missing), strict=True):
                values[key] = value
                self.put(key, value)
        return cast(list[_Value], list(values.values()))

    def put(self, key: _Key, value: _Value, weight: int = 1) -> None:
        _, replaced = self._entries.pop(key, (None, 0))
        self._room += replaced - weight
        while self._room < 0 and self._entries:
            self._room += self._entries.popitem(last=False)[1][1]
        self._entries[key] = value, weight
