"""A parameter group as the Python of a captured step sees it."""

from collections.abc import Iterator, MutableMapping
from typing import Any, NoReturn

from rushlight.engine.trace import assumed
from rushlight.errors import CaptureError, user_line

_ABSENT = object()


class TracedGroup(MutableMapping[str, Any]):
    """Reading an option makes the recording depend on it. Changing one raises."""

    def __init__(self, group: dict[str, Any]) -> None:
        self._group = group

    def __getitem__(self, name: str) -> Any:
        group = self._group
        value = group.get(name, _ABSENT)
        assumed(lambda: _is_same(group.get(name, _ABSENT), value))
        return group[name]

    def __setitem__(self, name: str, value: Any) -> None:
        _refuse(name)

    def __delitem__(self, name: str) -> None:
        _refuse(name)

    # The inherited forms of these would be blamed for the change, in place of their caller.

    def update(self, other: Any = (), /, **options: Any) -> None:
        for name in dict(other, **options):
            _refuse(name)

    def setdefault(self, name: str, default: Any = None, /) -> Any:
        return self[name] if name in self else _refuse(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._group)

    def __len__(self) -> int:
        return len(self._group)


def _is_same(a: object, b: object) -> bool:
    # A scheduler assigns a new float at every step, even while the rate stays as it is.
    return a is b or (type(a) is type(b) is float and a == b)


def _refuse(name: str) -> NoReturn:
    raise CaptureError(
        f"capture: {user_line()} changes an optimizer's {name!r}, which a replay would not; "
        "change it, or step its scheduler, outside the captured step"
    )
