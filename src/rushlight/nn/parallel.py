"""PyTorch's wrapper for several GPUs in one process. Here the whole batch runs on the first."""

from __future__ import annotations

import importlib
import warnings
from collections.abc import Sequence
from typing import Any

from rushlight import _lazy, trees
from rushlight.backends import registry
from rushlight.errors import user_stack_level
from rushlight.nn._arguments import DeviceLike
from rushlight.nn.modules.module import Module
from rushlight.tensor import Tensor, placing

__all__ = ["DataParallel", "data_parallel"]


def __getattr__(name: str) -> Any:
    if name == "DistributedDataParallel":  # which is built on this package, and slow to import
        return importlib.import_module("rushlight.distributed._parallel").DistributedDataParallel
    return _lazy.submodules(__name__)(name)


class DataParallel(Module):
    """Moves the inputs to the first of `device_ids`, calls `module`, and moves the outputs.

    The default is all CUDA devices. Where there is none, nothing is moved. Keys in the
    `state_dict` start with `module.`.
    """

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[DeviceLike] | None = None,
        output_device: DeviceLike = None,
        dim: int = 0,
    ) -> None:
        super().__init__()
        devices = _usable("DataParallel", device_ids)
        self.module = module.to(devices[0]) if len(devices) == 1 else module
        self.device_ids = [each.index for each in devices]
        self.src_device_obj = devices[0] if devices else None
        self.output_device = output_device
        self.dim = dim

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return _run(self.module, inputs, kwargs, self.src_device_obj, self.output_device)


def data_parallel(
    module: Module,
    inputs: Any,
    device_ids: Sequence[DeviceLike] | None = None,
    output_device: DeviceLike = None,
    dim: int = 0,
    module_kwargs: dict[str, Any] | None = None,
) -> Any:
    """One call of a `DataParallel`. `inputs` is an argument or a tuple of them."""
    args = inputs if isinstance(inputs, tuple) else () if inputs is None else (inputs,)
    first = next(iter(_usable("data_parallel", device_ids)), None)
    return _run(module, args, module_kwargs or {}, first, output_device)


def _usable(name: str, device_ids: Sequence[DeviceLike] | None) -> list[placing.device]:
    present = list(registry.entry("cuda").devices())
    wanted = [
        placing.device(x) for x in (present if device_ids is None else device_ids) if x is not None
    ]
    devices = [placing.named(placing.located(x)) for x in wanted if present or x.type != "cuda"]
    if len(devices) > 1:
        # Python shows it once for each line that asks, however often that line runs.
        warnings.warn(
            f"{name}: the batch is not split among devices; all of it runs on {devices[0]}",
            stacklevel=user_stack_level(),
        )
    return devices


def _run(
    module: Module,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    device: DeviceLike,
    output_device: DeviceLike,
) -> Any:
    if device is None:
        return module(*args, **kwargs)
    args, kwargs = _moved((args, kwargs), device)
    output = module(*args, **kwargs)
    return output if output_device is None else _moved(output, output_device)


def _moved(tree: Any, device: DeviceLike) -> Any:
    leaves: list[Any] = []
    nesting = trees.flatten(tree, leaves)
    return trees.rebuild(nesting, (x.to(device) if isinstance(x, Tensor) else x for x in leaves))
