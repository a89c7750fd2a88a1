"""What a script may do, beside its model and its loop, to make a framework faster."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import ModuleType
from typing import Any


@dataclass(frozen=True)
class Plain:
    """The script as a tutorial has it. A training loop builds its parts through one of these."""

    framework: ModuleType
    device: str = "cpu"

    def place(self, model: Any) -> Any:
        return model.to(self.device)

    def parameters(self, model: Any) -> Iterable[Any]:
        """What to hand to an optimizer."""
        return model.parameters()

    def forward(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """The function to call for a forward pass."""
        return function

    def images(self, batch: Any) -> Any:
        return batch


class Tuned(Plain):
    """PyTorch with channels last, fused optimizers and denormals flushed."""

    def place(self, model: Any) -> Any:
        return model.to(self.device, memory_format=self.framework.channels_last)

    def parameters(self, model: Any) -> Iterable[Any]:
        # PyTorch has no fused update for sparse gradients.
        dense, sparse = [], []
        for module in model.modules():
            group = sparse if getattr(module, "sparse", False) else dense
            group.extend(module.parameters(recurse=False))
        groups = [{"params": dense, "fused": True}, {"params": sparse}]
        return [group for group in groups if group["params"]]

    def images(self, batch: Any) -> Any:
        return batch.contiguous(memory_format=self.framework.channels_last)


class Compiled(Tuned):
    """Tuned, and under `torch.compile`."""

    def forward(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return self.framework.compile(function)


class Bfloat16(Plain):
    """Plain, with the forward pass under `autocast`."""

    def forward(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return self.framework.autocast(self.device, dtype=self.framework.bfloat16)(function)
