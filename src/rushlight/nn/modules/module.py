"""The base class of layers and models."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, ClassVar, Self, TypeVar

from rushlight.autograd import no_grad
from rushlight.backends.timing import listeners
from rushlight.engine import profiler
from rushlight.engine.flush import at_boundary
from rushlight.engine.node import local
from rushlight.engine.trace import traces
from rushlight.nn._gradients import clear_gradients
from rushlight.nn.modules import _hooks, _state
from rushlight.nn.modules._calling import call_with_hooks
from rushlight.nn.modules._conversion import Convertible
from rushlight.nn.modules._hooks import (
    Hook,
    Hooks,
    global_hooks,
    register_module_backward_hook as register_module_backward_hook,
    register_module_buffer_registration_hook as register_module_buffer_registration_hook,
    register_module_forward_hook as register_module_forward_hook,
    register_module_forward_pre_hook as register_module_forward_pre_hook,
    register_module_full_backward_hook as register_module_full_backward_hook,
    register_module_full_backward_pre_hook as register_module_full_backward_pre_hook,
    register_module_module_registration_hook as register_module_module_registration_hook,
    register_module_parameter_registration_hook as register_module_parameter_registration_hook,
    registered,
)
from rushlight.nn.modules._registry import Registry
from rushlight.nn.parameter import Buffer, Parameter, is_lazy
from rushlight.tensor import Tensor

__all__ = ["Module"]

_Member = TypeVar("_Member")

_REGISTRIES = ("_parameters", "_buffers", "_modules")
_NO_HOOKS: Mapping[int, Hook] = MappingProxyType({})
_IncompatibleKeys = _state.IncompatibleKeys


class Module(Convertible):
    """A function with state: subclass it, assign its parts in `__init__`, and define `forward`.

    An attribute that is a `Parameter`, a `Buffer` or another `Module` is registered on assignment.
    Other tensors that should be saved and converted with the module go through `register_buffer`.
    State that is no tensor is saved if a subclass defines `get_extra_state()` and
    `set_extra_state(state)`.
    """

    training: bool
    _parameters: Registry[Parameter | None]
    _buffers: Registry[Tensor | None]
    _modules: Registry[Module | None]

    _optional_state: ClassVar[tuple[str, ...]] = ()
    """Tensors that keep their value, without complaint, when a `state_dict` lacks them."""

    _version: ClassVar[int] = 1
    """Saved in a `state_dict`'s `_metadata`, for `_load_from_state_dict` to convert old ones."""

    call_super_init: ClassVar[bool] = False
    """Whether `__init__` goes on to the classes that follow `Module` among a subclass's bases."""

    _state_dict_pre_hooks = _state_dict_hooks = _NO_HOOKS
    _load_state_dict_pre_hooks = _load_state_dict_post_hooks = _NO_HOOKS

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if (args or kwargs) and not self.call_super_init:
            raise TypeError(f"{type(self).__name__}: Module.__init__ takes no arguments")
        vars(self).update({name: Registry(self) for name in _REGISTRIES})
        self.training = True
        self._non_persistent_buffers_set: set[str] = set()
        self._forward_pre_hooks: Hooks = {}
        self._forward_hooks: Hooks = {}
        self._backward_pre_hooks: Hooks = {}
        self._backward_hooks: Hooks = {}
        if self.call_super_init:
            super().__init__(*args, **kwargs)

    # Calling

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the output. Call the module itself instead, so that hooks run."""
        raise NotImplementedError(f"{type(self).__name__} does not define forward")

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        recording = local.recording
        depth = recording.module_depth
        recording.module_depth = depth + 1
        try:
            if (
                traces
                or listeners
                or global_hooks
                or self._forward_pre_hooks
                or self._forward_hooks
                or self._backward_pre_hooks
                or self._backward_hooks
            ):
                output = _call_watched(self, args, kwargs)
            else:
                output = self.forward(*args, **kwargs) if kwargs else self.forward(*args)
        finally:
            recording.module_depth = depth
        if not depth:
            # With history on, a backward pass is likely to follow, and its end is the better cut.
            at_boundary(recording, patience=4 if recording.grad_enabled else 1)
        return output

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Do nothing: every module is compiled."""

    register_forward_pre_hook = _hooks.register_forward_pre_hook
    register_forward_hook = _hooks.register_forward_hook
    register_full_backward_pre_hook = _hooks.register_full_backward_pre_hook
    register_full_backward_hook = _hooks.register_full_backward_hook
    register_backward_hook = _hooks.register_backward_hook

    # Registration

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter. None holds the name for one that this instance goes without."""
        self._check_member(name, param, Parameter)
        self._check_name(name, self._parameters)
        if param is not None and param.grad_fn is not None:
            raise ValueError(f"parameter {name!r} must be a leaf; compute it in forward instead")
        self._parameters[name] = (
            param if param is None else registered("parameter", self, name, param)
        )

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that is not trained. Only persistent buffers are in the `state_dict`."""
        self._check_member(name, tensor, Tensor)
        self._check_name(name, self._buffers)
        self._buffers[name] = registered("buffer", self, name, tensor)
        if persistent:
            self._non_persistent_buffers_set.discard(name)
        else:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a child."""
        self._check_member(name, module, Module)
        self._check_name(name, self._modules)
        self._modules[name] = registered("module", self, name, module)

    register_module = add_module

    def _check_member(self, name: str, member: object, kind: type) -> None:
        owner = type(self).__name__
        if "_modules" not in vars(self):
            raise AttributeError(f"{owner}: call super().__init__() before adding {name!r}")
        if member is not None and not isinstance(member, kind):
            raise TypeError(
                f"{owner}: {name!r} must be a {kind.__name__} or None, not {type(member).__name__}"
            )

    def _check_name(self, name: str, registry: Mapping[str, object]) -> None:
        owner = type(self).__name__
        if not isinstance(name, str):
            raise TypeError(f"{owner}: a member's name must be a string, not {name!r}")
        if not name or "." in name:
            raise KeyError(f"{owner}: a member's name cannot be empty or contain a dot: {name!r}")
        if name not in registry and hasattr(self, name):
            raise KeyError(f"{owner} already has an attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        attributes = vars(self)
        if name in _REGISTRIES:
            members = dict(value)
            for stale in attributes.get(name, ()):
                attributes.pop(stale, None)
            attributes[name] = Registry(self, members)
        elif isinstance(value, Parameter) or name in attributes.get("_parameters", ()):
            self._vacate(name, "_parameters")
            self.register_parameter(name, value)
        elif isinstance(value, Module) or name in attributes.get("_modules", ()):
            self._check_member(name, value, Module)
            self._vacate(name, "_modules")
            self._modules[name] = registered("module", self, name, value)
        elif isinstance(value, Tensor) and isinstance(value, Buffer):
            self._vacate(name, "_buffers")
            self.register_buffer(name, value, value.persistent)
        elif name in attributes.get("_buffers", ()):
            self.register_buffer(name, value, name not in self._non_persistent_buffers_set)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        for registry in _REGISTRIES:
            if name in vars(self).get(registry, ()):
                del vars(self)[registry][name]
                self._non_persistent_buffers_set.discard(name)
                return
        super().__delattr__(name)

    def _vacate(self, name: str, registry: str) -> None:
        """Make way for a member of `registry`. One that is replaced keeps its place in order."""
        if name in vars(self) and name not in vars(self).get(registry, ()):
            Module.__delattr__(self, name)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # `copy.copy` hands over the original's registries, which write to the original.
        vars(self).update({name: Registry(self, state[name]) for name in _REGISTRIES})
        self._non_persistent_buffers_set = set(self._non_persistent_buffers_set)

    # Traversal

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """Yield each direct child once, with its name."""
        seen = set()
        for name, child in self._modules.items():
            if child is not None and child not in seen:
                seen.add(child)
                yield name, child

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """Yield this module and its descendants, parents first, with their dotted paths."""
        memo = set() if memo is None else memo
        if self in memo:
            return
        if remove_duplicate:
            memo.add(self)
        yield prefix, self
        for name, child in self._modules.items():
            if child is not None:
                yield from child.named_modules(memo, _join(prefix, name), remove_duplicate)

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Yield parameters with their dotted paths. A tied one comes once, under its first."""
        return self._named_members(lambda m: m._parameters, prefix, recurse, remove_duplicate)

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Yield buffers, persistent or not, with their dotted paths."""
        return self._named_members(lambda m: m._buffers, prefix, recurse, remove_duplicate)

    def _named_members(
        self,
        registry_of: Callable[[Module], Mapping[str, _Member | None]],
        prefix: str,
        recurse: bool,
        remove_duplicate: bool,
    ) -> Iterator[tuple[str, _Member]]:
        seen = set()
        modules = (
            self.named_modules(None, prefix, remove_duplicate) if recurse else [(prefix, self)]
        )
        for path, module in modules:
            for name, member in registry_of(module).items():
                if member is not None and id(member) not in seen:
                    if remove_duplicate:
                        seen.add(id(member))
                    yield _join(path, name), member

    def children(self) -> Iterator[Module]:
        """Yield each direct child once."""
        return (child for _, child in self.named_children())

    def modules(self, remove_duplicate: bool = True) -> Iterator[Module]:
        """Yield this module and its descendants, parents first."""
        return (module for _, module in self.named_modules(remove_duplicate=remove_duplicate))

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """Yield each parameter once."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Yield each buffer once."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def get_submodule(self, target: str) -> Module:
        """Return the descendant at a dotted path such as `"blocks.0.norm"`."""
        module = self
        for name in target.split(".") if target else ():
            child = getattr(module, name, None)
            if not isinstance(child, Module):
                raise AttributeError(f"{type(module).__name__} has no submodule {name!r}")
            module = child
        return module

    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None:
        """Put a module at a dotted path. With `strict`, it must replace another."""
        if not target or not isinstance(module, Module):
            raise ValueError(
                f"set_submodule: needs a path and a Module, got {target!r} "
                f"and a {type(module).__name__}"
            )
        path, _, name = target.rpartition(".")
        parent = self.get_submodule(path)
        if strict or hasattr(parent, name):
            parent.get_submodule(name)
        setattr(parent, name, module)

    def get_parameter(self, target: str) -> Parameter:
        """Return the parameter at a dotted path."""
        path, _, name = target.rpartition(".")
        parameter = self.get_submodule(path)._parameters.get(name)
        if parameter is None:
            raise AttributeError(f"{type(self).__name__} has no parameter {target!r}")
        return parameter

    def get_buffer(self, target: str) -> Tensor | None:
        """Return the buffer at a dotted path."""
        path, _, name = target.rpartition(".")
        buffers = self.get_submodule(path)._buffers
        if name not in buffers:
            raise AttributeError(f"{type(self).__name__} has no buffer {target!r}")
        return buffers[name]

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` on every descendant, children first, and then on this module."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    # Saving and loading

    state_dict = _state.state_dict
    load_state_dict = _state.load_state_dict
    get_extra_state = _state.get_extra_state
    set_extra_state = _state.set_extra_state
    register_state_dict_pre_hook = _state.register_state_dict_pre_hook
    register_state_dict_post_hook = _state.register_state_dict_post_hook
    register_load_state_dict_pre_hook = _state.register_load_state_dict_pre_hook
    register_load_state_dict_post_hook = _state.register_load_state_dict_post_hook
    # Private in PyTorch too, but layers written for it override or call them.
    _save_to_state_dict = _state.save_own_state
    _load_from_state_dict = _state.load_own_state
    _register_state_dict_hook = _state.register_replacing_hook
    _register_load_state_dict_pre_hook = _state.register_loading_hook

    # Training

    def train(self, mode: bool = True) -> Self:
        """Set `training` throughout the tree. Dropout and batch normalisation depend on it."""
        if not isinstance(mode, bool):
            raise ValueError(f"train: mode must be True or False, not {mode!r}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """Leave training mode."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Unfreeze or freeze all parameters."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop all gradients, or keep them and fill them with zeros."""
        clear_gradients(self.parameters(), set_to_none)

    # Conversion

    def share_memory(self) -> Self:
        """Move all tensors to memory that other processes can be given."""
        if any(map(is_lazy, (*self.parameters(), *self.buffers()))):
            raise RuntimeError("share_memory: a lazy layer has no values yet; call it once first")
        return self._apply(lambda tensor: tensor.share_memory_())

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        for child in self.children() if recurse else ():
            child._apply(fn)
        with no_grad():
            for parameter in self.parameters(recurse=False):
                _convert_in_place(parameter, fn)
                _convert_in_place(parameter.grad, fn)
        for name, buffer in self._buffers.items():
            if is_lazy(buffer):
                _convert_in_place(buffer, fn)
            elif buffer is not None:
                self._buffers[name] = fn(buffer)
        return self

    # Printing

    def extra_repr(self) -> str:
        """Return the settings to show between the parentheses of `repr`."""
        return ""

    def _get_name(self) -> str:
        return type(self).__name__

    def _child_reprs(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        settings = self.extra_repr()
        body = "\n".join(filter(None, [settings, *self._child_reprs()]))
        if self._modules or "\n" in body:
            body = f"\n{body}".replace("\n", "\n  ") + "\n"
        return f"{self._get_name()}({body})"


def _call_watched(module: Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A call that hooks, a profile or `capture` take an interest in."""
    recording = local.recording
    if recording.trace is not None:
        recording.trace.calls(module)
        recording.trace.watches(global_hooks)
    outer = profiler.enter(module) if listeners else recording.scope
    try:
        return call_with_hooks(module, args, kwargs)
    finally:
        recording.scope = outer


def _convert_in_place(tensor: Tensor | None, fn: Callable[[Tensor], Tensor]) -> None:
    """Rebinding `data` keeps the object, which optimizers and tied layers refer to."""
    if tensor is not None:
        old = tensor.data if is_lazy(tensor) else tensor
        if (new := fn(old)) is not old:
            tensor.data = new


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
