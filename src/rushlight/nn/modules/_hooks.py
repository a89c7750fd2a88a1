"""Where hooks are kept: in a module's own dictionaries, or in the one for all modules.

A dictionary holds the user's function itself unless it has options, since scripts look through
`_forward_pre_hooks` for objects of their own.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from rushlight.autograd.hooks import RemovableHandle as RemovableHandle, add_hook as add_hook

if TYPE_CHECKING:
    from rushlight.nn.modules.module import Module

Hook: TypeAlias = Callable[..., Any]
Hooks: TypeAlias = dict[int, Hook]
#: The name of a module's dictionary of such hooks, or the kind of member that is being registered.
Event: TypeAlias = Literal[
    "_forward_pre_hooks",
    "_forward_hooks",
    "_backward_pre_hooks",
    "_backward_hooks",
    "parameter",
    "buffer",
    "module",
]

#: One dictionary for all events, so that a call needs one test to see that it is empty.
global_hooks: dict[int, tuple[Event, Hook]] = {}


@dataclass(frozen=True)
class WithOptions:
    """A user's function with the options that it was registered under."""

    function: Hook
    with_kwargs: bool = False
    always_call: bool = False
    #: It came through `register_backward_hook`.
    is_legacy: bool = False

    def __call__(self, *args: Any) -> Any:
        return self.function(*args)


def has_option(hook: Hook, option: str) -> bool:
    return isinstance(hook, WithOptions) and getattr(hook, option)


def _with_options(hook: Hook, **options: bool) -> Hook:
    return WithOptions(hook, **options) if any(options.values()) else hook


def hooks_for(event: Event, module: Module) -> list[Hook]:
    """The global hooks and then the module's, in a list that survives their removal."""
    shared = [hook for kind, hook in list(global_hooks.values()) if kind == event]
    return [*shared, *vars(module).get(event, {}).values()]


def registered(event: Event, module: Module, name: str, member: Any) -> Any:
    """What is to be registered in place of `member`, once the global hooks have seen it."""
    for kind, hook in list(global_hooks.values()):
        if kind == event and (result := hook(module, name, member)) is not None:
            member = result
    return member


# Methods of Module


def register_forward_pre_hook(
    self: Module, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
) -> RemovableHandle:
    """Call `hook(module, args)` before `forward`. A result other than None replaces `args`.

    With `with_kwargs` the call is `hook(module, args, kwargs)` and the result replaces both.
    """
    return add_hook(self._forward_pre_hooks, _with_options(hook, with_kwargs=with_kwargs), prepend)


def register_forward_hook(
    self: Module,
    hook: Hook,
    *,
    prepend: bool = False,
    with_kwargs: bool = False,
    always_call: bool = False,
) -> RemovableHandle:
    """Call `hook(module, args, output)` after `forward`. A result replaces `output`.

    `with_kwargs` passes `kwargs` after `args`; `always_call` runs it even if the call fails.
    """
    hook = _with_options(hook, with_kwargs=with_kwargs, always_call=always_call)
    return add_hook(self._forward_hooks, hook, prepend)


def register_full_backward_pre_hook(
    self: Module, hook: Hook, prepend: bool = False
) -> RemovableHandle:
    """Call `hook(module, grad_output)` when a backward pass reaches the module's outputs.

    A result other than None replaces that tuple.
    """
    return add_hook(self._backward_pre_hooks, hook, prepend)


def register_full_backward_hook(self: Module, hook: Hook, prepend: bool = False) -> RemovableHandle:
    """Call `hook(module, grad_input, grad_output)` when a backward pass has crossed the module.

    The tuples have an entry for each positional argument and each output. A result other than
    None replaces `grad_input`. Inputs and outputs may not be changed in place.
    """
    _require_one_kind(list(self._backward_hooks.values()), is_legacy=False)
    return add_hook(self._backward_hooks, hook, prepend)


def register_backward_hook(self: Module, hook: Hook) -> RemovableHandle:
    """`register_full_backward_hook`, but inputs and outputs may be changed in place."""
    _require_one_kind(list(self._backward_hooks.values()), is_legacy=True)
    return add_hook(self._backward_hooks, WithOptions(hook, is_legacy=True))


def _require_one_kind(hooks: list[Hook], *, is_legacy: bool) -> None:
    if any(has_option(hook, "is_legacy") != is_legacy for hook in hooks):
        raise RuntimeError(
            "full backward hooks and those of register_backward_hook cannot be mixed; "
            "register them all as full backward hooks"
        )


# Hooks for all modules, which run before a module's own


def register_module_forward_pre_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_forward_pre_hook` for every module."""
    return add_hook(global_hooks, ("_forward_pre_hooks", hook))


def register_module_forward_hook(
    hook: Hook, *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    """`Module.register_forward_hook` for every module."""
    hook = _with_options(hook, with_kwargs=with_kwargs, always_call=always_call)
    return add_hook(global_hooks, ("_forward_hooks", hook))


def register_module_full_backward_pre_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_full_backward_pre_hook` for every module."""
    return add_hook(global_hooks, ("_backward_pre_hooks", hook))


def register_module_full_backward_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_full_backward_hook` for every module."""
    return _add_global_backward_hook(hook, is_legacy=False)


def register_module_backward_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_backward_hook` for every module."""
    return _add_global_backward_hook(hook, is_legacy=True)


def _add_global_backward_hook(hook: Hook, *, is_legacy: bool) -> RemovableHandle:
    others = [other for kind, other in global_hooks.values() if kind == "_backward_hooks"]
    _require_one_kind(others, is_legacy=is_legacy)
    return add_hook(global_hooks, ("_backward_hooks", _with_options(hook, is_legacy=is_legacy)))


def register_module_parameter_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, parameter)` as one is added. A result replaces the parameter."""
    return add_hook(global_hooks, ("parameter", hook))


def register_module_buffer_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, buffer)` as one is added. A result replaces the buffer."""
    return add_hook(global_hooks, ("buffer", hook))


def register_module_module_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, child)` as one is added. A result replaces the child."""
    return add_hook(global_hooks, ("module", hook))
