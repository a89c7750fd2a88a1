"""Private names and helper modules of PyTorch's that scripts use all the same.

They exist only under the alias, and are no part of Rushlight's own interface.
"""

import contextlib
import enum
import functools
from collections.abc import Callable, Iterator, Sequence
from types import GenericAlias, ModuleType
from typing import Any

import rushlight as rl
from rushlight import _lazy


def module_of(name: str, **names: Any) -> ModuleType:
    module = ModuleType(name)
    vars(module).update(names, __getattr__=_lazy.submodules(name), __path__=[])
    return module


def _assert(condition: object, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def _for_each(method: str, tensors: Sequence[rl.Tensor], *args: Any, **keywords: Any) -> Any:
    """Call a method of each tensor. An argument that is a list has an entry for each."""
    if method.startswith(("addcmul", "addcdiv")) and len(args) == 3:
        *operands, keywords["value"] = args
        args = tuple(operands)
    given = [*args, *keywords.values()]
    columns = [x if isinstance(x, list | tuple) else [x] * len(tensors) for x in given]
    if any(len(each) != len(tensors) for each in columns):
        raise RuntimeError(f"_foreach_{method}: each list needs {len(tensors)} entries")
    results = tuple(
        getattr(tensor, method)(
            *row[: len(args)], **dict(zip(keywords, row[len(args) :], strict=True))
        )
        for tensor, *row in zip(tensors, *columns, strict=True)
    )
    return tensors if method.endswith("_") else results


def function(name: str) -> Callable[..., Any] | None:
    """The private function of this name at PyTorch's top level, if we have it."""
    method = name.removeprefix("_foreach_")
    if method != name and hasattr(rl.Tensor, method := _FOREACH_SYNONYMS.get(method, method)):
        return functools.partial(_for_each, method)
    return _assert if name == "_assert" else None


#: These take numbers as well as tensors.
_FOREACH_SYNONYMS = {
    "maximum": "clamp_min",
    "maximum_": "clamp_min_",
    "minimum": "clamp_max",
    "minimum_": "clamp_max_",
}


@contextlib.contextmanager
def _label(name: str, args: str | None = None) -> Iterator[None]:
    """Names a stretch of code for PyTorch's profiler, which never runs."""
    yield


def _profile(enabled: bool = True, **options: Any) -> contextlib.nullcontext[None]:
    if enabled:
        raise NotImplementedError(f"PyTorch's profiler: {_lazy.NOT_BUILT}; use rushlight.profile")
    return contextlib.nullcontext()


def _sizes(stem: str, kind: Any) -> dict[str, Any]:
    fixed = {f"_{stem}_{n}_t": kind | GenericAlias(tuple, (kind,) * n) for n in range(1, 7)}
    return {**fixed, f"_{stem}_any_t": kind | tuple[kind, ...]}


MODULES = {
    module.__name__: module
    for module in (
        module_of(
            "torch.autograd.profiler", record_function=_label, profile=_profile, emit_nvtx=_profile
        ),
        module_of(
            "torch.functional",
            F=rl.nn.functional,
            Tensor=rl.Tensor,
            **{
                name: getattr(rl, name)
                for name in (
                    "cdist",
                    "einsum",
                    "meshgrid",
                    "norm",
                    "split",
                    "stft",
                    "tensordot",
                    "unique",
                )
            },
        ),
        module_of("torch.nn.common_types", **_sizes("size", int), **_sizes("ratio", float)),
        module_of(
            "torch.profiler",
            record_function=_label,
            profile=_profile,
            ProfilerActivity=enum.Enum("ProfilerActivity", "CPU CUDA"),
        ),
        module_of(
            "torch.types",
            Device=rl.device | str | int | None,
            Number=int | float | bool,
            Tensor=rl.Tensor,
            _size=Sequence[int],
            _dtype=rl.dtype,
            _device=rl.device,
        ),
    )
}
