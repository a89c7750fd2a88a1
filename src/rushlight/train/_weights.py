"""Start a model from weights in a file, and choose which of them are trained."""

from __future__ import annotations

import pickle
from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from rushlight import io, serialization
from rushlight.errors import suggestion
from rushlight.nn import Module
from rushlight.nn.parameter import is_lazy
from rushlight.tensor import Tensor
from rushlight.train import _checkpoint
from rushlight.train._checkpoint import Checkpoint
from rushlight.train._errors import JobError
from rushlight.train._folder import Folder, Report
from rushlight.train._options import Options

#: Where training scripts keep the weights in a checkpoint, and what wrappers put before each name.
_USUAL_KEYS = ("state_dict", "model_state_dict", "model", "net")
_USUAL_PREFIXES = ("module.", "_orig_mod.", "model.")


def read(path: Path, report: Report) -> Checkpoint:
    """A file that is not ours gives a checkpoint with no state."""
    if path.name == _checkpoint.WEIGHTS and path.with_name(_checkpoint.INDEX).exists():
        path = path.parent
    if path.is_dir():
        return Folder(path, report).chosen()[1]
    if path.suffix in (".safetensors", ".npz"):
        return Checkpoint(io.read(path), {})
    try:
        found = serialization.load(path, map_location="cpu")
    except (RuntimeError, pickle.UnpicklingError, EOFError) as error:
        raise JobError(f"--init-model-path: {error}") from None
    if isinstance(found, Mapping):
        found = next((found[x] for x in _USUAL_KEYS if isinstance(found.get(x), Mapping)), found)
    if not isinstance(found, Mapping) or not any(isinstance(x, Tensor) for x in found.values()):
        raise JobError(f"{path} holds no state_dict; save model.state_dict()")
    return Checkpoint({str(name): each for name, each in found.items()}, {})


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Whether it matches a shell-style pattern, or lies inside a layer that does."""
    return any(fnmatchcase(each, pattern) for pattern in patterns for each in _path_to(name))


def _path_to(name: str) -> list[str]:
    return [name.rsplit(".", n)[0] for n in reversed(range(name.count(".") + 1))]


def matching(flag: str, patterns: Iterable[str], names: Collection[str]) -> set[str]:
    found: set[str] = set()
    for pattern in patterns:
        if not (own := {name for name in names if matches(name, [pattern])}):
            known = dict.fromkeys(each for name in names for each in _path_to(name))
            raise JobError(f"{flag}: nothing matches {pattern!r}{suggestion(pattern, known)}")
        found |= own
    return found


def load(model: Module, given: Mapping[str, Any], options: Options, report: Report) -> None:
    wanted = model.state_dict(keep_vars=True)
    given = _unwrapped(given, wanted)
    fresh = matching("--reinit", options.reinit, wanted)
    fresh_ids = {id(wanted[name]) for name in fresh}  # a tied weight goes with its twin
    taken = {x: given[x] for x in wanted if x in given and id(wanted[x]) not in fresh_ids}
    for name, new in taken.items():
        _require_shape(name, wanted[name], new)
    covered = fresh_ids | {id(wanted[name]) for name in taken}
    missing = [
        name
        for name, each in wanted.items()
        if id(each) not in covered and not name.endswith("num_batches_tracked")
    ]
    strategy = options.load_missing_parameter_strategy
    if missing and (strategy == "fail" or not taken):
        advice = "; pass --load-missing-parameter-strategy rand or zero"
        raise JobError(
            f"the weights lack {_listed(missing)}"
            + (advice if taken else f"; they have only other names, such as {_listed([*given])}")
        )
    model.load_state_dict(taken, strict=False)
    for name, parameter in model.named_parameters():
        if strategy == "zero" and name in missing:
            parameter.detach().zero_()
    if missing:
        report(f"Not in the file, so set by the strategy {strategy}: {_listed(missing)}")
    if unused := [name for name in given if name not in wanted]:
        report(f"In the file but not in the model, so left out: {_listed(unused)}")


def _unwrapped(given: Mapping[str, Any], wanted: Mapping[str, Any]) -> Mapping[str, Any]:
    for prefix in _USUAL_PREFIXES:
        if wanted.keys().isdisjoint(given) and all(name.startswith(prefix) for name in given):
            given = {name.removeprefix(prefix): each for name, each in given.items()}
    return given


def _require_shape(name: str, old: Any, new: Any) -> None:
    is_sized = isinstance(old, Tensor) and not is_lazy(old)
    if is_sized and isinstance(new, Tensor) and old.shape != new.shape:
        raise JobError(
            f"{name} has the shape {tuple(new.shape)} in the file and {tuple(old.shape)} in the "
            f"model; to train it from new values, pass --reinit {name.rpartition('.')[0] or name}"
        )


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")


def freeze(model: Module, patterns: Sequence[str]) -> None:
    """A frozen layer keeps its running statistics too."""
    members = model.state_dict(keep_vars=True)
    frozen = matching("--freeze", patterns, members)
    for name, parameter in model.named_parameters(remove_duplicate=False):
        if name in frozen:
            parameter.requires_grad_(False)
    for name, layer in model.named_modules():
        if f"{name}.running_mean".lstrip(".") in frozen:
            layer.eval()
    if frozen and not any(each.requires_grad for each in model.parameters()):
        raise JobError("--freeze: that leaves no parameter to train")
