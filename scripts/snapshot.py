"""Keep tests/compatibility/snapshot.txt: the names, signatures, flags and routes that must last.

`python -m scripts.snapshot` adds what is new, and refuses to drop or change anything.
"""

import enum
import inspect
import pkgutil
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import typer

import rushlight
from rushlight.cli._app import app
from rushlight.dashboard._access import Door
from rushlight.dashboard._server import application
from rushlight.settings._fields import FIELDS
from rushlight.train._finding import RECIPES
from scripts import surface

FILE = Path(__file__).parents[1] / "tests" / "compatibility" / "snapshot.txt"

#: For each name, the parameters that it takes, or None if they are not ours to promise.
Promises = dict[str, list[str] | None]
_Entries = Iterator[tuple[str, list[str] | None]]
_GONE = ["gone"]


def current() -> Promises:
    return dict(sorted(dict([*_names(), *_commands(), *_routes()]).items()))


def _names() -> _Entries:
    for module in surface.modules():
        yield module.__name__, None
        yield from ((f"{module.__name__}.{name}", None) for name in surface.exports(module))
        for name, value in surface.own_exports(module).items():
            yield from _described(f"{module.__name__}.{name}", value)
    for name, result in surface.results().items():
        yield from _members(f"result {name}", result)
    yield from _members("rushlight.settings", type(rushlight.settings))
    yield from ((f"variable RUSHLIGHT_{name.upper()}", None) for name in FIELDS)


def _described(name: str, value: object) -> _Entries:
    yield name, _parameters(value)
    if inspect.isclass(value):
        yield from _members(name, value)


def _members(name: str, owner: type) -> _Entries:
    for each in surface.members(owner):
        yield f"{name}.{each}", _parameters(getattr(owner, each, None))


def _parameters(value: object) -> list[str] | None:
    """Without annotations, which no caller depends on."""
    is_plain = inspect.isclass(value) or inspect.isfunction(value) or inspect.ismethod(value)
    if not is_plain or not surface.is_ours(value) or isinstance(value, enum.EnumType):
        return None
    try:
        parameters = inspect.signature(value).parameters.values()
    except ValueError:  # it has a built-in class's constructor
        return None
    plain = [each.replace(annotation=each.empty, default=_default(each)) for each in parameters]
    return _split(str(inspect.Signature(plain))[1:-1])


class _Text(str):
    __repr__ = str.__str__


def _default(parameter: inspect.Parameter) -> object:
    """Text that is the same in every process, and has no comma followed by a space."""
    if (value := parameter.default) is parameter.empty:
        return value
    if isinstance(value, enum.Enum):
        return _Text(f"{type(value).__name__}.{value.name}")
    text = value.__name__ if inspect.isroutine(value) or inspect.ismodule(value) else repr(value)
    return _Text("..." if " at 0x" in text else text.replace(", ", ","))


def _split(text: str) -> list[str]:
    return text.split(", ") if text else []


def _commands() -> _Entries:
    root = typer.main.get_command(app)
    for name, command in {"rushlight": root, **root.commands}.items():
        yield f"command {name}", None
        for parameter in command.params:
            spellings = (*parameter.opts, *parameter.secondary_opts)
            yield from ((f"command {name} {x}", None) for x in spellings if x.startswith("-"))
    yield from ((f"recipe {name}", None) for name in RECIPES)


def _routes() -> _Entries:
    door = Door.open(port=0)
    with door.listener, tempfile.TemporaryDirectory() as folder:
        paths = [each.canonical for each in application(Path(folder), door).router.resources()]
    yield from ((f"route {path}", None) for path in paths if not path.startswith("/static/"))


def recorded() -> Promises:
    lines = FILE.read_text("utf-8").splitlines()
    parts = (re.fullmatch(r"([^(]+)(?:\((.*)\))?", line).groups() for line in lines)
    return {name: None if text is None else _split(text) for name, text in parts}


def _line(name: str, parameters: list[str] | None) -> str:
    return name if parameters is None else f"{name}({', '.join(parameters)})"


def accepts_the_same_calls(old: list[str], new: list[str]) -> bool:
    """Only optional parameters may come in: at the end of the positional ones, or as keywords."""
    (old_positional, old_keywords), (positional, keywords) = _by_kind(old), _by_kind(new)
    added = [*positional[len(old_positional) :], *(keywords - old_keywords)]
    return (
        positional[: len(old_positional)] == old_positional
        and old_keywords <= keywords.union(added)
        and all("=" in each or "*" in each or each in old_keywords for each in added)
    )


def _by_kind(parameters: list[str]) -> tuple[list[str], set[str]]:
    """The positional ones in order, with any `*args`, and the others."""
    for position, each in enumerate(parameters):
        if each.startswith("*"):
            end = position + (each != "*" and not each.startswith("**"))
            return parameters[:end], set(parameters[end:]) - {"*"}
    return parameters, set()


def broken(old: Promises, new: Promises) -> list[str]:
    """A line for each promise that no longer holds."""
    faults = []
    for name, before in old.items():
        after = new[name] if name in new else _inherited(name)
        if after is _GONE:
            faults.append(f"{name} is gone")
        elif before is not None and (after is None or not accepts_the_same_calls(before, after)):
            faults.append(f"{_line(name, before)} has become {_line(name, after)}")
    return faults


def _inherited(name: str) -> list[str] | None:
    """A member that has moved to a public base class is still there."""
    owner, _, member = name.rpartition(".")
    try:
        found = pkgutil.resolve_name(owner)
    except (AttributeError, ImportError, ValueError):
        return _GONE
    is_there = inspect.isclass(found) and hasattr(found, member)
    return _parameters(getattr(found, member)) if is_there else _GONE


def added(old: Promises, new: Promises) -> list[str]:
    return [_line(name, each) for name, each in new.items() if old.get(name, _GONE) != each]


def main() -> None:
    old, new = recorded(), current()
    if faults := broken(old, new):
        sys.exit("\n".join(["These would break users' code:", *faults]))
    FILE.write_text("".join(f"{_line(*each)}\n" for each in sorted((old | new).items())), "utf-8")
    print(*added(old, new), sep="\n")


if __name__ == "__main__":
    main()
