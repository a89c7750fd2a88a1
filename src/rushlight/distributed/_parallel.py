"""`nn.parallel.DistributedDataParallel`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rushlight.autograd import is_grad_enabled
from rushlight.distributed._arrivals import Trigger
from rushlight.distributed._process_groups import ProcessGroup, resolved
from rushlight.distributed._reducer import BUCKET_BYTES, Reducer
from rushlight.engine.flush import synchronize
from rushlight.nn import Embedding, EmbeddingBag, Module, parallel
from rushlight.nn._arguments import DeviceLike
from rushlight.tensor import Tensor, arguments


class DistributedDataParallel(Module):
    """Starts every rank from rank 0's weights, and has `backward` average their gradients.

    Unused parameters are always found. Keys in the `state_dict` start with `module.`.
    """

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[DeviceLike] | None = None,
        output_device: DeviceLike = None,
        dim: int = 0,
        broadcast_buffers: bool = True,
        init_sync: bool = True,
        process_group: ProcessGroup | None = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        check_reduction: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
        delay_all_reduce_named_params: Any = None,
        param_to_hook_all_reduce: Any = None,
        mixed_precision: None = None,
        device_mesh: None = None,
    ) -> None:
        super().__init__()
        name = type(self).__name__
        arguments.not_built(name, mixed_precision=mixed_precision, device_mesh=device_mesh)
        if device_ids is not None and len(device_ids) > 1:
            raise ValueError(f"{name}: device_ids can only be None or contain a single element")
        ignored = set(getattr(module, "_ddp_params_and_buffers_to_ignore", ()))
        parameters = [each for key, each in module.named_parameters() if key not in ignored]
        if not any(each.requires_grad for each in parameters):
            raise RuntimeError(f"{name}: the module has no parameter that requires a gradient")
        self.module, self.process_group = module, resolved(process_group)
        self.device, self.device_ids = parameters[0].device, device_ids
        self.output_device, self.dim = output_device, dim
        self.broadcast_buffers = broadcast_buffers
        self.find_unused_parameters, self.static_graph = find_unused_parameters, static_graph
        self.require_backward_grad_sync = self.require_forward_param_sync = True
        self._ignored = ignored

        ranks = self.process_group._ranks
        shared = [*parameters, *(self._shared_buffers() if broadcast_buffers else ())]
        synchronize()
        forms = ranks.all_gather_json([(x._shape, x.dtype.name, x.requires_grad) for x in shared])
        if others := [rank for rank, each in enumerate(forms) if each != forms[0]]:
            raise RuntimeError(
                f"{name}: rank {others[0]}'s parameters and buffers differ from rank 0's in "
                "number, shape, dtype or requires_grad"
            )
        size = BUCKET_BYTES if bucket_cap_mb is None else int(bucket_cap_mb * 2**20)
        self._reducer = Reducer(parameters, ranks, size, sparse_parameters(module))
        self._trigger = Trigger(self._reducer.reduce, parameters)
        if init_sync:
            self._reducer.broadcast(shared)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if self.broadcast_buffers and self.require_forward_param_sync:
            self._reducer.broadcast(self._shared_buffers(), is_deferred=True)
        if is_grad_enabled():
            self._trigger.is_on = self.require_backward_grad_sync
        self.require_forward_param_sync = is_grad_enabled() and self.require_backward_grad_sync
        device = self.device if self.device_ids else None
        return parallel._run(self.module, inputs, kwargs, device, None)

    @contextmanager
    def no_sync(self) -> Iterator[None]:
        """The gradients of forward passes in this block stay local, until a later one's are not."""
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before

    def __getstate__(self) -> Any:
        raise TypeError("a DistributedDataParallel cannot be copied or pickled; use its .module")

    def _shared_buffers(self) -> list[Tensor]:
        return [each for key, each in self.module.named_buffers() if key not in self._ignored]


def sparse_parameters(module: Module) -> list[Tensor]:
    tables = (each for each in module.modules() if isinstance(each, Embedding | EmbeddingBag))
    return [each.weight for each in tables if each.sparse]
