"""Describe a model's layers, and how they are connected."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from rushlight import nn
from rushlight.autograd import no_grad
from rushlight.engine.flush import synchronize
from rushlight.nn.modules._hooks import register_module_forward_hook
from rushlight.nn.parameter import is_lazy
from rushlight.runs._calls import Calls
from rushlight.runs._results import Layer
from rushlight.tensor import Tensor


def parameters_of(model: nn.Module) -> dict[str, nn.Parameter]:
    """Those that exist, and hold floats."""
    return {
        name: each
        for name, each in model.named_parameters()
        if not is_lazy(each) and each._sparse is None and each.dtype.is_inexact and each.numel()
    }


def described(
    calls: Calls, group_of: Mapping[Tensor, int], rates: Sequence[float | None]
) -> dict[str, Any]:
    """The stored form of a `Graph`."""
    owned: dict[str, dict[str, Tensor]] = {name: {} for name in calls.layers}
    for name, each in parameters_of(calls.modules[""]).items():
        owned.setdefault(calls.layer_of(name), {})[name] = each
    layers = []
    for name, parameters in owned.items():
        module, output = calls.modules[name], calls.layers.get(name)
        group = next((group_of[x] for x in parameters.values() if x in group_of), None)
        layer = Layer(
            name=name,
            type=module._get_name(),
            settings=module.extra_repr(),
            parameters={key: tuple(x._shape) for key, x in parameters.items()},
            parameter_count=sum(x.numel() for x in parameters.values()),
            output_shape=output and tuple(output.value.shape),
            group=group,
            learning_rate=None if group is None else rates[group],
        )
        layers.append(vars(layer))
    return {"layers": layers, "edges": [edge for edge in calls.edges if edge[0] in owned]}


def traced(model: nn.Module, arguments: Sequence[Any]) -> dict[str, Any]:
    """The same from one call in evaluation mode, which draws and updates nothing."""
    calls, modes = Calls(model), [(each, each.training) for each in model.modules()]
    synchronize()
    hook = register_module_forward_hook(calls)
    try:
        with no_grad():
            model.eval()(*arguments)
    finally:
        hook.remove()
        for each, mode in modes:
            each.training = mode
    return described(calls, {}, ())
