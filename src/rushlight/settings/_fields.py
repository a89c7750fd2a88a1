"""Which settings there are, and what each of them accepts."""

import os
import re
import reprlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from rushlight import dtypes

_MOST_THREADS = 1024
_BACKEND = "[a-z][a-z0-9_]*"

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 200


def _flag(value: object) -> bool:
    text = str(value).strip().lower()
    if text not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise ValueError("expected true or false")
    return text in ("1", "true", "yes", "on")


def _one_of(**choices: object) -> Callable[[object], object]:
    """Accepts a choice, or its name in any case."""
    *others, last = map(repr, choices)

    def check(value: object) -> object:
        for name, choice in choices.items():
            if value is choice or str(value).strip().lower() == name.lower():
                return choice
        raise ValueError(f"expected {', '.join(others)} or {last}")

    return check


def _panic(value: object) -> object:
    is_off = value is None or value is False
    return _one_of(nan="nan", inf="inf", any="any", off=None)(None if is_off else value)


def _threads(value: object) -> int:
    text = str(value).strip()
    if not text.isdecimal() or float(text) > _MOST_THREADS:
        raise ValueError(f"expected a whole number from 1 to {_MOST_THREADS}, or 0 for all cores")
    return int(text)


def _count(value: object) -> int:
    if not (text := str(value).strip()).isdecimal() or len(text) > 18:
        raise ValueError("expected a whole number of elements, or 0 to go by the work in each")
    return int(text)


def _names(value: object) -> tuple[str, ...]:
    parts = value if isinstance(value, tuple | list) else [value]
    if not all(isinstance(part, str) for part in parts):
        raise ValueError("expected a list of names, or names separated by commas")
    names = (name.strip().lower() for part in parts for name in str(part).split(","))
    return tuple(dict.fromkeys(filter(None, names)))


def _backends(value: object) -> tuple[str, ...]:
    names = _names(value)
    if "auto" in names or not all(re.fullmatch(_BACKEND, name) for name in names):
        raise ValueError("expected names of back ends without indices, such as 'opencl, cpu'")
    return names


def _device(value: object) -> str:
    # The class `device` is defined in a later layer, so it is known by its `type`.
    text = str(value).strip() if isinstance(value, str) or hasattr(value, "type") else ""
    if not re.fullmatch(f"(?!auto:){_BACKEND}(:(0|[1-9][0-9]{{0,3}}))?", text):
        raise ValueError("expected a device such as 'cpu', 'cuda', 'opencl:1' or 'auto'")
    return text


def _folder(value: object) -> Path | None:
    if value is None or value == "off":
        return None
    if not isinstance(value, str | Path) or value == "":
        raise ValueError("expected a folder, or 'off' for no disk cache")
    if re.search("[\0-\x1f]", str(value)):
        raise ValueError("a backslash has made a control character; write the path with /")
    return Path(os.path.expanduser(value))  # noqa: PTH111 (Path's version raises without a home)


class Field(NamedTuple):
    #: From a value or its text to what is stored. Raises `ValueError`, saying what it expected.
    check: Callable[[object], object]
    default: object


_FLOATS = {
    name: each
    for name, each in vars(dtypes).items()
    if isinstance(each, dtypes.dtype) and each.is_floating_point
}

FIELDS = {
    "default_device": Field(_device, "cpu"),
    "default_dtype": Field(_one_of(**_FLOATS), dtypes.float32),
    "memory_order": Field(_one_of(C="C", F="F"), "C"),
    "backend_priority": Field(_backends, ()),
    "threads": Field(_threads, 0),
    "parallel_from": Field(_count, 0),
    "engine": Field(_one_of(auto="auto", compiled="compiled", interpreted="interpreted"), "auto"),
    "eager": Field(_flag, False),
    "panic": Field(_panic, None),
    "flush_denormals": Field(_flag, False),
    "cache_dir": Field(_folder, Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "rushlight"),
    "disabled_cpu_features": Field(_names, ()),
    "debug": Field(_flag, False),
}


def checked(name: str, value: object, source: str) -> object:
    """What a setting stores for `value`. An error calls the setting `source`."""
    try:
        return FIELDS[name].check(value)
    except ValueError as error:
        raise ValueError(f"{source} cannot be {_brief.repr(value)}: {error}") from None


def nearest(name: str, known: Iterable[str], likeness: float = 0) -> str | None:
    """The known name that `name` most resembles, unless the two share less than `likeness`."""
    import difflib

    name, known = name.lower(), list(known)
    shortened = [each for each in known if name in each.split("_")]
    found = shortened or difflib.get_close_matches(name, known, n=1, cutoff=likeness)
    return found[0] if found else None


def no_such_setting(name: str, known: Iterable[str] = FIELDS) -> str:
    return f"there is no setting {_brief.repr(name)}; did you mean {nearest(name, known)!r}?"
