"""Choose the device that the flags ask for, and spread a model's layers over several."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from rushlight import accelerator, trees
from rushlight.backends import registry
from rushlight.distributed._plan import launched
from rushlight.errors import suggestion
from rushlight.nn import Module
from rushlight.settings import settings
from rushlight.tensor import Tensor, placing
from rushlight.train._errors import JobError, ReplicasError
from rushlight.train._options import Options
from rushlight.train._team import Team


def chosen(options: Options, team: Team) -> placing.device:
    """A machine's trainers take its GPUs in turn, unless `--device` names one for them all."""
    first = _named(options)
    if first.type == "cpu" or team.world is None:
        return _opened(str(first))
    machines = team.world.machines[: team.size]
    local, place = (each.count(team.world.machine) for each in (machines, machines[: team.rank]))
    count = options.trainer_count
    if count is None and options.device and ":" in options.device:
        return _opened(str(first))
    wanted = [f"{first.type}:{(first.index or 0) + n}" for n in range(count or local)]
    if len(wanted) > 1 and wanted[-1] not in registry.entry(first.type).devices():
        _opened(wanted[0])  # for its reason, if none works
        raise JobError(f"{len(wanted)} trainers need a GPU each, and there is no {wanted[-1]}")
    if len(wanted) != local and not launched():
        raise ReplicasError(len(wanted))
    if len(wanted) != local:
        raise JobError(f"--trainer-count is {count}, but {team.world.machine} was given {local}")
    return _opened(wanted[place])


def _named(options: Options) -> placing.device:
    if options.use_gpu or options.gpu_id is not None:
        if options.device is not None:
            raise JobError("--device names the device already; leave out --use-gpu and --gpu-id")
        if (kind := accelerator.current_accelerator()) is None:
            raise JobError("--use-gpu: no GPU works here; `rushlight info` says why")
        return placing.device(kind.type, options.gpu_id or 0)
    if options.device is None:
        return _opened(None)
    try:
        return placing.device(options.device)
    except RuntimeError as error:
        raise JobError(str(error)) from None


def _opened(name: str | None) -> placing.device:
    try:
        return placing.named(placing.located(name))
    except RuntimeError as error:
        raise JobError(str(error)) from None


def configured(options: Options, device: placing.device) -> AbstractContextManager[None]:
    """The settings for a command. Data is loaded on the CPU, wherever the model is."""
    threads = options.trainer_count if device.type == "cpu" else None
    given = {"threads": threads, "parallel_from": options.enable_parallel_vector}
    return settings.override(default_device="cpu", **{k: v for k, v in given.items() if v})


def moved(tree: Any, device: placing.device) -> Any:
    return trees.mapped(lambda x: x.to(device) if isinstance(x, Tensor) else x, tree)


def spread(model: Module, devices: Mapping[str, str], home: placing.device) -> None:
    """A layer takes its inputs to its device, and gives its outputs back on its caller's."""
    if not devices:
        raise JobError("--parallel-nn: the job's layer_devices gives no layer a device")
    layers = dict(model.named_modules())
    for pattern in devices:
        if not any(fnmatchcase(name, pattern) for name in layers):
            raise JobError(f"layer_devices: no layer is {pattern!r}{suggestion(pattern, layers)}")
    places = {"": home}
    for name, layer in layers.items():
        outer = places[name.rpartition(".")[0]]
        given = [each for pattern, each in devices.items() if fnmatchcase(name, pattern)]
        places[name] = own = _opened(given[-1]) if given else outer
        if own != outer:
            layer.to(own)
            # A list of layers is never called itself.
            for each in _callable_within(layer):
                each.register_forward_pre_hook(partial(_arrive, own), with_kwargs=True)
                each.register_forward_hook(partial(_leave, outer))


def _callable_within(layer: Module) -> list[Module]:
    if type(layer).forward is not Module.forward:
        return [layer]
    return [each for child in layer.children() for each in _callable_within(child)]


def _arrive(device: placing.device, _: Module, args: Any, kwargs: Any) -> Any:
    return moved((args, kwargs), device)


def _leave(device: placing.device, _: Module, __: Any, output: Any) -> Any:
    return moved(output, device)
