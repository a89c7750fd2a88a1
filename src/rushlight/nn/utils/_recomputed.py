"""The older way to derive a weight from other parameters: a hook that sets it before each call."""

from __future__ import annotations

from typing import Any, ClassVar

from rushlight.nn.modules.module import Module
from rushlight.nn.parameter import Parameter, is_lazy
from rushlight.tensor import Tensor


class Recomputed:
    """The hook. It keeps `name` as a plain attribute of the module."""

    #: The name that errors give, and the endings of the tensors that the weight is derived from.
    _function: ClassVar[str]
    _suffixes: ClassVar[tuple[str, ...]]

    def __init__(self, name: str) -> None:
        self.name = name

    def compute_weight(self, module: Module) -> Tensor:
        raise NotImplementedError

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self.name, self.compute_weight(module))

    def _sources(self, module: Module) -> list[Tensor]:
        return [getattr(module, self.name + suffix) for suffix in self._suffixes]

    @classmethod
    def _keys_in(cls, module: Module, name: str) -> list[int]:
        hooks = module._forward_pre_hooks.items()
        return [key for key, hook in hooks if isinstance(hook, cls) and hook.name == name]

    @classmethod
    def _weight_of(cls, module: Module, name: str) -> Parameter:
        if cls._keys_in(module, name):
            raise RuntimeError(f"{cls._function}: {name!r} has been given one already")
        weight = module.get_parameter(name)
        if is_lazy(weight):
            raise ValueError(f"{cls._function}: {name!r} has no shape yet; call the layer first")
        return weight

    @classmethod
    def _remove_from(cls, module: Module, name: str) -> None:
        """Make the weight a parameter again, with the value that it has now."""
        if not (keys := cls._keys_in(module, name)):
            raise ValueError(
                f"remove_{cls._function}: {name!r} of {type(module).__name__} has none"
            )
        hook: Any = module._forward_pre_hooks.pop(keys[0])
        weight = hook.compute_weight(module)
        for suffix in ("", *cls._suffixes):
            delattr(module, name + suffix)
        module.register_parameter(name, Parameter(weight))
