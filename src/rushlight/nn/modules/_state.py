"""Saving a tree of modules as a `state_dict`, and loading one. These are methods of `Module`."""

from __future__ import annotations

from collections import OrderedDict, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from rushlight.autograd import no_grad
from rushlight.nn.modules._hooks import Hook, RemovableHandle, add_hook
from rushlight.nn.parameter import Parameter, is_lazy
from rushlight.tensor import Tensor

if TYPE_CHECKING:
    from rushlight.nn.modules.module import Module

EXTRA_STATE = "_extra_state"
"""The key under which the result of `get_extra_state` is saved."""

_ASSIGN = "assign_to_params_buffers"


class IncompatibleKeys(NamedTuple):
    """The keys that only the module has, and those that only the `state_dict` has."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        missing, unexpected = self
        if not missing and not unexpected:
            return "<All keys matched successfully>"
        return f"_IncompatibleKeys(missing_keys={missing}, unexpected_keys={unexpected})"


# Saving


def state_dict(
    self: Module,
    destination: dict[str, Any] | None = None,
    prefix: str = "",
    keep_vars: bool = False,
) -> dict[str, Any]:
    """Return parameters and persistent buffers by dotted path, tied ones under every path.

    They are not copies. They are detached from autograd unless `keep_vars` is set.
    """
    state: Any = destination
    if state is None:
        state = OrderedDict()
        state._metadata = OrderedDict()
    metadata = {"version": self._version}
    if hasattr(state, "_metadata"):
        state._metadata[prefix[:-1]] = metadata
    for hook in list(self._state_dict_pre_hooks.values()):
        hook(self, prefix, keep_vars)
    self._save_to_state_dict(state, prefix, keep_vars)
    for name, child in self._modules.items():
        if child is not None:
            child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
    for hook in list(self._state_dict_hooks.values()):
        if (result := hook(self, state, prefix, metadata)) is not None:
            state = result
    saved: dict[str, Any] = state
    return saved


def save_own_state(self: Module, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
    """Add this module's entries, without its children's. A subclass may override it."""
    for name, tensor in _persistent_tensors(self).items():
        destination[prefix + name] = tensor if keep_vars or is_lazy(tensor) else tensor.detach()
    if _overrides(self, "get_extra_state"):
        destination[prefix + EXTRA_STATE] = self.get_extra_state()


def get_extra_state(self: Module) -> Any:
    """Define this and `set_extra_state` to save state that is no tensor."""
    raise RuntimeError(f"{type(self).__name__} does not define get_extra_state")


def set_extra_state(self: Module, state: Any) -> None:
    """Take back what `get_extra_state` gave."""
    raise RuntimeError(f"{type(self).__name__} does not define set_extra_state")


def _overrides(module: Module, method: str) -> bool:
    return getattr(type(module), method) not in (get_extra_state, set_extra_state)


def _persistent_tensors(module: Module) -> dict[str, Tensor]:
    return {
        name: tensor
        for name, tensor in [*module._parameters.items(), *module._buffers.items()]
        if tensor is not None and name not in module._non_persistent_buffers_set
    }


# Loading


def load_state_dict(
    self: Module, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
) -> IncompatibleKeys:
    """Copy saved values into the module's tensors or, with `assign`, replace those tensors.

    A wrong shape raises RuntimeError. So does a missing or unexpected key if `strict`;
    otherwise such keys are returned. Every entry that fits is loaded first.
    """
    if not isinstance(state_dict, Mapping):
        raise TypeError(f"load_state_dict: expected a mapping, not {type(state_dict).__name__}")
    metadata = getattr(state_dict, "_metadata", None) or {}
    keys, misfits = IncompatibleKeys([], []), list[str]()

    def load(module: Module, state: dict[str, Any], prefix: str) -> None:
        own_metadata = {**metadata.get(prefix[:-1], {}), **({_ASSIGN: True} if assign else {})}
        module._load_from_state_dict(state, prefix, own_metadata, True, *keys, misfits)
        # Only now, since hooks and overrides may have renamed the children's entries.
        of_child: dict[str, dict[str, Any]] = defaultdict(dict)
        for key, value in state.items():
            if child_name := _child_named_in(key, prefix):
                of_child[child_name][key] = value
        for name, child in module._modules.items():
            if child is not None:
                load(child, of_child[name], f"{prefix}{name}.")
        for hook in list(module._load_state_dict_post_hooks.values()):
            if hook(module, keys) is not None:
                raise AssertionError("a load_state_dict post-hook must return None")

    load(self, OrderedDict(state_dict), "")
    # Scripts search these messages for their opening words, so those are PyTorch's.
    problems = [
        f"{kind} key(s) in state_dict: " + ", ".join(f'"{key}"' for key in listed) + "."
        for kind, listed in zip(("Missing", "Unexpected"), keys, strict=True)
        if strict and listed
    ]
    if problems or misfits:
        heading = f"Error(s) in loading state_dict for {type(self).__name__}:"
        raise RuntimeError("\n\t".join([heading, *problems, *misfits]))
    return keys


def load_own_state(
    self: Module,
    state_dict: dict[str, Any],
    prefix: str,
    local_metadata: dict[str, Any],
    strict: bool,
    missing_keys: list[str],
    unexpected_keys: list[str],
    error_msgs: list[str],
) -> None:
    """Load this module's entries, without its children's. A subclass may override it."""
    reports = missing_keys, unexpected_keys, error_msgs
    for hook in list(self._load_state_dict_pre_hooks.values()):
        hook(self, state_dict, prefix, local_metadata, strict, *reports)
    expected = set()
    for name, tensor in _persistent_tensors(self).items():
        expected.add(key := prefix + name)
        if key not in state_dict:
            if strict and name not in self._optional_state:
                missing_keys.append(key)
        elif misfit := _misfit(key, tensor, state_dict[key]):
            error_msgs.append(misfit)
        else:
            _load_tensor(self, name, tensor, state_dict[key], local_metadata.get(_ASSIGN, False))
    if _overrides(self, "set_extra_state"):
        expected.add(key := prefix + EXTRA_STATE)
        if key in state_dict:
            self.set_extra_state(state_dict[key])
        elif strict:
            missing_keys.append(key)
    if strict:
        own = (key for key in state_dict if key.startswith(prefix) and key not in expected)
        unexpected_keys += [key for key in own if _child_named_in(key, prefix) not in self._modules]


def _child_named_in(key: str, prefix: str) -> str | None:
    name, dot, _ = key[len(prefix) :].partition(".")
    return name if dot and key.startswith(prefix) else None


def _misfit(key: str, old: Tensor, new: object) -> str | None:
    if not isinstance(new, Tensor):
        return f'"{key}" must be a Tensor, not {type(new).__name__}.'
    if is_lazy(new):
        return None if is_lazy(old) else f'"{key}" was saved before it was initialised.'
    # Checkpoints from before there were tensors without dimensions hold a number as a vector.
    if is_lazy(old) or new.shape == old.shape or (new.shape, old.shape) == ((1,), ()):
        return None
    return (
        f"size mismatch for {key}: the state_dict has shape {tuple(new.shape)} "
        f"and the module has {tuple(old.shape)}."
    )


def _load_tensor(module: Module, name: str, old: Tensor, new: Tensor, assign: bool) -> None:
    if is_lazy(new):
        return
    if is_lazy(old):
        old.materialize(new.shape)
    new = new if new.shape == old.shape else new[0]
    if not assign:
        with no_grad():
            old.copy_(new)
    elif name in module._parameters:
        parameter = new if isinstance(new, Parameter) else Parameter(new, requires_grad=False)
        setattr(module, name, parameter.requires_grad_(old.requires_grad))
    else:
        setattr(module, name, new)


# Hooks


@dataclass(frozen=True)
class _WithoutModule:
    function: Hook

    def __call__(self, module: Module, *args: Any) -> None:
        self.function(*args)


@dataclass(frozen=True)
class _WithoutResult:
    function: Hook

    def __call__(self, *args: Any) -> None:
        if self.function(*args) is not None:
            raise RuntimeError("a state_dict post-hook must change it in place and return None")


def _add(module: Module, kind: str, hook: Hook) -> RemovableHandle:
    # Made only when needed, since a captured step checks all of a module's dictionaries each time.
    return add_hook(vars(module).setdefault(kind, {}), hook)


def register_state_dict_pre_hook(self: Module, hook: Hook) -> RemovableHandle:
    """Call `hook(module, prefix, keep_vars)` before the module's entries are saved."""
    return _add(self, "_state_dict_pre_hooks", hook)


def register_state_dict_post_hook(self: Module, hook: Hook) -> RemovableHandle:
    """Call `hook(module, state_dict, prefix, local_metadata)`, which may change the entries."""
    return _add(self, "_state_dict_hooks", _WithoutResult(hook))


def register_replacing_hook(self: Module, hook: Hook) -> RemovableHandle:
    """`register_state_dict_post_hook`, except that a result replaces the `state_dict`."""
    return _add(self, "_state_dict_hooks", hook)


def register_load_state_dict_pre_hook(self: Module, hook: Hook) -> RemovableHandle:
    """Call `hook` before loading, with the module and the arguments of `_load_from_state_dict`."""
    return _add(self, "_load_state_dict_pre_hooks", hook)


def register_loading_hook(self: Module, hook: Hook, with_module: bool = False) -> RemovableHandle:
    """`register_load_state_dict_pre_hook`, except that passing the module is optional."""
    return register_load_state_dict_pre_hook(self, hook if with_module else _WithoutModule(hook))


def register_load_state_dict_post_hook(self: Module, hook: Hook) -> RemovableHandle:
    """Call `hook(module, incompatible_keys)` after loading. It may edit the two lists."""
    return _add(self, "_load_state_dict_post_hooks", hook)
