"""Settle a command's flags from the job's defaults, a checkpoint's memory and what was given."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from rushlight.train import _options
from rushlight.train._checkpoint import Checkpoint
from rushlight.train._errors import JobError
from rushlight.train._finding import RECIPES, Found
from rushlight.train._options import FLAGS, Options, Scope

_DEVICE_FLAGS = ("device", "use_gpu", "gpu_id")


def settled(
    found: Found, given: Mapping[str, Any], origin: Checkpoint | None, *scopes: Scope
) -> Options:
    """The flags of these scopes are those of `origin`, unless they are given."""
    flags = origin.state.get("flags", {}) if origin else {}
    names = [name for name, flag in FLAGS.items() if flag.scope in scopes]
    old = _options.checked({k: v for k, v in flags.items() if k in names})
    if any(given[name] != old.get(name) for name in _DEVICE_FLAGS if name in given):
        # On the CPU the count is of threads, and on GPUs of processes.
        old = {k: v for k, v in old.items() if k not in (*_DEVICE_FLAGS, "trainer_count")}
    layers = _options.checked(found.job.defaults), old, given
    arguments = {k: v for each in layers for k, v in each.get("config_args", {}).items()}
    return Options(**{**layers[0], **old, **given, "config_args": arguments})


def require_same_job(found: Found, origin: Checkpoint, place: object) -> None:
    if (name := origin.state["job name"]) != found.name and (
        name in RECIPES or found.name in RECIPES
    ):
        raise JobError(f"{place} was trained by the job {name}, not by {found.name}")


def changes(options: Options, origin: Checkpoint) -> Iterator[str]:
    """A line for each flag that makes a resumed run differ from an unbroken one."""
    old, new = origin.state["flags"], _options.stored(options)
    is_scheduled = options.learning_rate_schedule != "constant" or options.warmup > 0
    for name, value in new.items():
        matters = FLAGS[name].scope != "habit" or (name == "num_passes" and is_scheduled)
        if matters and (was := old.get(name, value)) != value:
            yield f"This changes the run: {_options.spelt(name)} was {was}, and is now {value}."
