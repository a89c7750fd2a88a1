"""The base class of layers and models."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, Self, TypeVar

from rushlight.autograd import no_grad
from rushlight.backends.timing import listeners
from rushlight.dtypes import bfloat16, dtype as DType, float16, float32, float64
from rushlight.engine import profiler
from rushlight.engine.flush import at_boundary
from rushlight.engine.node import local
from rushlight.nn._arguments import DeviceLike, MemoryFormatLike
from rushlight.nn.modules._hooks import Hook, RemovableHandle, add_hook, call_with_hooks
from rushlight.nn.modules._registry import Registry
from rushlight.nn.modules._state import EXTRA_STATE, IncompatibleKeys, load_state
from rushlight.nn.parameter import Parameter
from rushlight.tensor import Tensor

__all__ = ["Module"]

_Member = TypeVar("_Member")

_REGISTRIES = ("_parameters", "_buffers", "_modules")


class Module:
    """A function with state: subclass it, assign its parts in `__init__`, and define `forward`.

    An attribute that is a `Parameter` or another `Module` is registered on assignment. Other
    tensors that should be saved and converted with the module go through `register_buffer`.
    State that is no tensor is saved if a subclass defines `get_extra_state()` and
    `set_extra_state(state)`.
    """

    training: bool
    _parameters: Registry[Parameter | None]
    _buffers: Registry[Tensor | None]
    _modules: Registry[Module | None]

    _optional_state: ClassVar[tuple[str, ...]] = ()
    """Tensors that keep their value, without complaint, when a `state_dict` lacks them."""

    def __init__(self) -> None:
        vars(self).update({name: Registry(self) for name in _REGISTRIES})
        self.training = True
        self._non_persistent_buffers_set: set[str] = set()
        self._forward_pre_hooks: dict[int, Hook] = {}
        self._forward_hooks: dict[int, Hook] = {}

    # Calling

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the output. Call the module itself instead, so that hooks run."""
        raise NotImplementedError(f"{type(self).__name__} does not define forward")

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        recording = local.recording
        if recording.trace is not None:
            recording.trace.calls(self)
        recording.module_depth += 1
        outer = profiler.enter(self) if listeners else recording.scope
        try:
            if self._forward_pre_hooks or self._forward_hooks:
                output = call_with_hooks(self, args, kwargs)
            else:
                output = self.forward(*args, **kwargs)
        finally:
            recording.module_depth -= 1
            recording.scope = outer
        if not recording.module_depth:
            # With history on, a backward pass is likely to follow, and its end is the better cut.
            at_boundary(recording, patience=4 if recording.grad_enabled else 1)
        return output

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args)` before `forward`. A result other than None replaces `args`.

        With `with_kwargs` the call is `hook(module, args, kwargs)` and the result replaces both.
        """
        return add_hook(self._forward_pre_hooks, Hook(hook, with_kwargs), prepend)

    def register_forward_hook(
        self,
        hook: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Call `hook(module, args, output)` after `forward`. A result replaces `output`.

        `with_kwargs` passes `kwargs` after `args`; `always_call` runs it even if the call fails.
        """
        return add_hook(self._forward_hooks, Hook(hook, with_kwargs, always_call), prepend)

    # Registration

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter. None holds the name for one that this instance goes without."""
        self._check_member(name, param, Parameter)
        self._check_name(name, self._parameters)
        if param is not None and param.grad_fn is not None:
            raise ValueError(f"parameter {name!r} must be a leaf; compute it in forward instead")
        self._parameters[name] = param

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that is not trained. Only persistent buffers are in the `state_dict`."""
        self._check_member(name, tensor, Tensor)
        self._check_name(name, self._buffers)
        self._buffers[name] = tensor
        if persistent:
            self._non_persistent_buffers_set.discard(name)
        else:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a child."""
        self._check_member(name, module, Module)
        self._check_name(name, self._modules)
        self._modules[name] = module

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
            self._modules[name] = value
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

    def state_dict(
        self,
        *,
        destination: dict[str, Any] | None = None,
        prefix: str = "",
        keep_vars: bool = False,
    ) -> dict[str, Any]:
        """Return parameters and persistent buffers by dotted path, tied ones under every path.

        They are not copies. They are detached from autograd unless `keep_vars` is set.
        """
        state: dict[str, Any] = OrderedDict() if destination is None else destination
        for name, tensor in self._persistent_tensors().items():
            state[prefix + name] = tensor if keep_vars else tensor.detach()
        if hasattr(self, "get_extra_state"):
            state[prefix + EXTRA_STATE] = self.get_extra_state()
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        return state

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Copy saved values into the module's tensors or, with `assign`, replace those tensors.

        A wrong shape raises RuntimeError. So does a missing or unexpected key if `strict`;
        otherwise such keys are returned.
        """
        return load_state(self, state_dict, strict, assign)

    def _persistent_tensors(self) -> dict[str, Tensor]:
        return {
            name: tensor
            for name, tensor in [*self._parameters.items(), *self._buffers.items()]
            if tensor is not None and name not in self._non_persistent_buffers_set
        }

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
        for parameter in self.parameters():
            if set_to_none:
                parameter.grad = None
            elif (grad := parameter.grad) is not None:
                parameter.grad = (grad.detach() if grad.requires_grad else grad).zero_()

    # Conversion

    def to(
        self,
        device: DeviceLike | DType | Tensor = None,
        dtype: DType | None = None,
        non_blocking: bool = False,
        *,
        memory_format: MemoryFormatLike = None,
    ) -> Self:
        """Convert parameters, gradients and buffers in place.

        The first argument is a device, a dtype, or a tensor whose device and dtype to take.
        `dtype` applies only to floating-point tensors, and `memory_format` only to those of 4 or
        5 dimensions.
        """
        if isinstance(device, Tensor):
            dtype, device = device.dtype, device.device
        elif isinstance(device, DType):
            device, dtype = None, device
        if dtype is not None and not dtype.is_inexact:
            raise TypeError(f"to: a module takes only float and complex dtypes, not {dtype}")

        def convert(tensor: Tensor) -> Tensor:
            target = dtype if tensor.dtype.is_inexact else None
            tensor = tensor.to(device=device, dtype=target, non_blocking=non_blocking)
            if memory_format is not None and tensor.ndim in (4, 5):
                tensor = tensor.to(memory_format=memory_format)
            return tensor

        return self._apply(convert)

    def cpu(self) -> Self:
        """Move all tensors to the CPU."""
        return self.to("cpu")

    def cuda(self, device: DeviceLike = None) -> Self:
        """Move all tensors to a CUDA device, by default this thread's current one."""
        return self._apply(lambda tensor: tensor.cuda(device))

    def float(self) -> Self:
        """Convert floating-point tensors to float32."""
        return self._floats_to(float32)

    def half(self) -> Self:
        """Convert floating-point tensors to float16."""
        return self._floats_to(float16)

    def bfloat16(self) -> Self:
        """Convert floating-point tensors to bfloat16."""
        return self._floats_to(bfloat16)

    def double(self) -> Self:
        """Convert floating-point tensors to float64."""
        return self._floats_to(float64)

    def _floats_to(self, dtype: DType) -> Self:
        return self._apply(lambda x: x.to(dtype) if x.dtype.is_floating_point else x)

    def _apply(self, convert: Callable[[Tensor], Tensor]) -> Self:
        for child in self.children():
            child._apply(convert)
        with no_grad():
            for parameter in self.parameters(recurse=False):
                # Rebinding `data` keeps each object, which optimizers and tied layers refer to.
                for tensor in (parameter, parameter.grad):
                    if tensor is not None and (converted := convert(tensor)) is not tensor:
                        tensor.data = converted
        for name, buffer in self._buffers.items():
            if buffer is not None:
                self._buffers[name] = convert(buffer)
        return self

    # Printing

    def extra_repr(self) -> str:
        """Return the settings to show between the parentheses of `repr`."""
        return ""

    def _child_reprs(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        settings = self.extra_repr()
        body = "\n".join(filter(None, [settings, *self._child_reprs()]))
        if self._modules or "\n" in body:
            body = f"\n{body}".replace("\n", "\n  ") + "\n"
        return f"{type(self).__name__}({body})"


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
