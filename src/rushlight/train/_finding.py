"""From a recipe's name or a file's path to a job."""

from __future__ import annotations

import ast
import importlib
import inspect
import os
import sys
from collections.abc import Mapping
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from rushlight.errors import suggestion
from rushlight.train._errors import JobError
from rushlight.train._job import Job

RECIPES = ("mlp", "cnn", "resnet", "lstm", "gpt", "recommender")
JobLike = Job | type[Job] | str | os.PathLike[str]

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class Found(NamedTuple):
    name: str
    job: Job | type[Job]

    def made(self, arguments: Mapping[str, Any]) -> Job:
        if isinstance(self.job, Job):
            if arguments:
                raise JobError("--config-args: the job has been made already; pass its class")
            return self.job
        return self.job(**_converted(self.name, inspect.signature(self.job), arguments))


def find(given: JobLike) -> Found:
    if isinstance(given, Job):
        return Found(type(given).__name__, given)
    if isinstance(given, type) and issubclass(given, Job):
        return Found(given.__name__, given)
    if not isinstance(given, str | os.PathLike):
        raise TypeError(f"expected a Job, a recipe's name or a file's path, not {given!r:.100}")
    if given in RECIPES:
        module = importlib.import_module(f"rushlight.train._recipes.{given}")
        return Found(str(given), _only_job(module, str(given)))
    if not (path := Path(given)).is_file():
        advice = "" if path.suffix == ".py" else f" nor a recipe{suggestion(given, RECIPES)}"
        raise JobError(f"{given} is {'neither' if advice else 'not'} a file{advice}")
    if path.suffix != ".py":
        raise JobError(f"{given}: a job is a recipe or a .py file; data is given with --data")
    return Found(path.stem, _only_job(_imported(path.absolute()), str(given)))


def _imported(path: Path) -> ModuleType:
    """Under its own name where that is free, so that a spawned worker can import it too."""
    if (folder := str(path.parent)) not in sys.path:
        sys.path.insert(0, folder)
    taken = sys.modules.get(path.stem)
    is_free = taken is None or getattr(taken, "__file__", None) == str(path)
    name = path.stem if is_free else f"rushlight_job_{path.stem}"
    loader = SourceFileLoader(name, str(path))
    spec = spec_from_loader(name, loader)
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module


def _only_job(module: ModuleType, shown: str) -> type[Job]:
    own = [
        each
        for each in vars(module).values()
        if isinstance(each, type) and issubclass(each, Job) and each.__module__ == module.__name__
    ]
    final = {each for each in own if not any(each in other.__mro__[1:] for other in own)}
    if len(final) != 1:
        raise JobError(
            f"{shown} must define one subclass of rushlight.train.Job, and has {len(final)}; "
            "a script with its own loop runs with `rushlight run`"
        )
    return final.pop()


def _converted(job: str, signature: inspect.Signature, given: Mapping[str, Any]) -> dict[str, Any]:
    declared = signature.parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in declared.values())
    for name in given:
        if name not in declared and not takes_any:
            raise JobError(f"--config-args: {job} takes no {name!r}{suggestion(name, declared)}")
    try:
        signature.bind(**given)
    except TypeError as error:
        raise JobError(f"--config-args: {job} is {error}") from None
    defaults = {name: each.default for name, each in declared.items()}
    return {name: _like(defaults.get(name), name, value) for name, value in given.items()}


def _like(default: object, name: str, value: Any) -> Any:
    """Text takes the type of the argument's default. Without one, it is a literal if it can be."""
    if not isinstance(value, str) or isinstance(default, str):
        return value
    try:
        if isinstance(default, bool):
            return _TRUTH[value.lower()]
        if isinstance(default, int | float):
            return type(default)(value)
        literal = ast.literal_eval(value)
    except (KeyError, ValueError, SyntaxError, RecursionError, MemoryError):
        if isinstance(default, int | float | tuple | list):
            raise JobError(
                f"--config-args: {name} needs a value like {default!r}, not {value!r:.100}"
            ) from None
        return value
    if isinstance(default, tuple | list):
        return type(default)(literal if isinstance(literal, tuple | list) else [literal])
    return literal
