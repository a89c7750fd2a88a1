"""Loading a `state_dict` into a tree of modules."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from rushlight.autograd import no_grad
from rushlight.nn.parameter import Parameter
from rushlight.tensor import Tensor

if TYPE_CHECKING:
    from rushlight.nn.modules.module import Module

EXTRA_STATE = "_extra_state"
"""The key under which the result of `get_extra_state` is saved."""


class IncompatibleKeys(NamedTuple):
    """The keys that only the module has, and those that only the `state_dict` has."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        missing, unexpected = self
        if not missing and not unexpected:
            return "<All keys matched successfully>"
        return f"_IncompatibleKeys(missing_keys={missing}, unexpected_keys={unexpected})"


def load_state(
    module: Module, state: Mapping[str, Any], strict: bool, assign: bool
) -> IncompatibleKeys:
    """Load every entry that fits, then report all those that do not in one error."""
    if not isinstance(state, Mapping):
        raise TypeError(f"load_state_dict: expected a mapping, not {type(state).__name__}")
    loader = _Loader(assign)
    loader.load_module(module, state, prefix="")

    # Scripts search these messages for their opening words, so those are PyTorch's.
    problems = [
        f"{kind} key(s) in state_dict: " + ", ".join(f'"{key}"' for key in keys) + "."
        for kind, keys in [("Missing", loader.missing), ("Unexpected", loader.unexpected)]
        if strict and keys
    ]
    problems += loader.misfits
    if problems:
        heading = f"Error(s) in loading state_dict for {type(module).__name__}:"
        raise RuntimeError("\n\t".join([heading, *problems]))
    return IncompatibleKeys(loader.missing, loader.unexpected)


class _Loader:
    def __init__(self, assign: bool) -> None:
        self.assign = assign
        self.missing: list[str] = []
        self.unexpected: list[str] = []
        self.misfits: list[str] = []

    def load_module(self, module: Module, state: Mapping[str, Any], prefix: str) -> None:
        """Load `state`, whose keys have had `prefix` taken off."""
        own: dict[str, Any] = {}
        of_child: dict[str, dict[str, Any]] = defaultdict(dict)
        for key, value in state.items():
            child_name, dot, rest = key.partition(".")
            if dot and child_name in module._modules:
                of_child[child_name][rest] = value
            else:
                own[key] = value

        for name, tensor in module._persistent_tensors().items():
            if name in own:
                self.load_tensor(module, name, tensor, own.pop(name), key=prefix + name)
            elif name not in module._optional_state:
                self.missing.append(prefix + name)
        if hasattr(module, "set_extra_state"):
            if EXTRA_STATE in own:
                module.set_extra_state(own.pop(EXTRA_STATE))
            else:
                self.missing.append(prefix + EXTRA_STATE)
        self.unexpected += [prefix + name for name in own]

        for name, child in module._modules.items():
            if child is not None:
                self.load_module(child, of_child[name], f"{prefix}{name}.")

    def load_tensor(self, module: Module, name: str, old: Tensor, new: object, key: str) -> None:
        if not isinstance(new, Tensor):
            self.misfits.append(f'"{key}" must be a Tensor, not {type(new).__name__}.')
        elif new.shape != old.shape:
            self.misfits.append(
                f"size mismatch for {key}: the state_dict has shape {tuple(new.shape)} "
                f"and the module has {tuple(old.shape)}."
            )
        elif not self.assign:
            with no_grad():
                old.copy_(new)
        elif name in module._parameters:
            parameter = new if isinstance(new, Parameter) else Parameter(new, requires_grad=False)
            setattr(module, name, parameter.requires_grad_(old.requires_grad))
        else:
            setattr(module, name, new)
