"""Call a module that has hooks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rushlight.autograd import is_grad_enabled
from rushlight.nn.modules._backward import HookedCall
from rushlight.nn.modules._hooks import Hook, has_option, hooks_for

if TYPE_CHECKING:
    from rushlight.nn.modules.module import Module


def call_with_hooks(module: Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run the pre-hooks, `forward`, then the forward hooks, any of which may remove itself."""
    output = None
    waiting: list[Hook] | None = None
    try:
        for hook in hooks_for("_forward_pre_hooks", module):
            args, kwargs = _run_before(hook, module, args, kwargs)
        backward = HookedCall.of(module) if is_grad_enabled() else None
        tapped = args if backward is None else backward.tap_inputs(args)
        output = module.forward(*tapped, **kwargs)
        waiting = hooks_for("_forward_hooks", module)
        while waiting:
            output = _run_after(waiting.pop(0), module, tapped, kwargs, output)
    except Exception as error:
        for hook in hooks_for("_forward_hooks", module) if waiting is None else waiting:
            if has_option(hook, "always_call"):
                try:
                    output = _run_after(hook, module, args, kwargs, output)
                except Exception as later:  # The first failure is the one to report.
                    error.add_note(f"An always_call hook then failed too: {later!r}")
        raise
    return output if backward is None else backward.tap_output(output)


def _run_before(
    hook: Hook, module: Module, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    with_kwargs = has_option(hook, "with_kwargs")
    result = hook(module, args, kwargs) if with_kwargs else hook(module, args)
    if result is None:
        return args, kwargs
    if not with_kwargs:
        return (result if isinstance(result, tuple) else (result,)), kwargs
    if not (isinstance(result, tuple) and len(result) == 2):
        raise RuntimeError(
            f"a forward pre-hook with_kwargs must return None or (args, kwargs), not {result!r}"
        )
    return result


def _run_after(
    hook: Hook, module: Module, args: tuple[Any, ...], kwargs: dict[str, Any], output: Any
) -> Any:
    inputs = (args, kwargs) if has_option(hook, "with_kwargs") else (args,)
    result = hook(module, *inputs, output)
    return output if result is None else result
