"""What all calls on tensors share: finding the group, staging on the host, and finishing later."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from datetime import timedelta

import numpy as np

from rushlight.distributed import _process_groups
from rushlight.distributed._group import Array, Group
from rushlight.distributed._process_groups import GroupMember, ProcessGroup
from rushlight.distributed._requests import Request
from rushlight.engine.flush import after_op, synchronize
from rushlight.engine.node import constant, local
from rushlight.errors import user_stack_level
from rushlight.tensor import Tensor, dispatch, promotion


class Work:
    """A call under way. Its tensors have their new values once it is seen to be complete."""

    def __init__(self, request: Request, finish: Callable[[], None]) -> None:
        self._request = request
        self._finish: Callable[[], None] | None = finish

    def wait(self, timeout: timedelta | None = None) -> bool:
        self._request.wait(timeout.total_seconds() if timeout else None)
        finish, self._finish = self._finish, None
        if finish is not None:
            finish()
        return True

    def is_completed(self) -> bool:
        return self._request.test() and self.wait()


def concluded(request: Request, finish: Callable[[], None], async_op: bool) -> Work | None:
    work = Work(request, finish)
    if not async_op:
        work.wait()
    return work if async_op else None


def entered(name: str, group: ProcessGroup | None) -> Group | None:
    """The group's ranks, or None if this is not one of them."""
    if group == GroupMember.NON_GROUP_MEMBER:
        warnings.warn(f"{name}: this rank is not in the group", stacklevel=user_stack_level())
        return None
    synchronize()  # another rank may be waiting for gradients that are still pending here
    return _process_groups.resolved(group)._ranks


def peer(name: str, group: ProcessGroup | None, rank: int | None, in_group: int | None) -> int:
    """Its rank in the group, from that or from its global one."""
    if rank is not None and in_group is None:
        return _process_groups.get_group_rank(group, rank)
    if rank is not None or in_group is None:
        raise ValueError(f"{name}: give either a global rank or a rank in the group")
    _process_groups.get_global_rank(group, in_group)
    return in_group


def root(name: str, group: ProcessGroup | None, rank: int | None, in_group: int | None) -> int:
    """`peer`, which is global rank 0 by default."""
    return peer(name, group, 0 if rank is None and in_group is None else rank, in_group)


def staged(name: str, tensor: Tensor) -> Array:
    """A contiguous copy on the host."""
    _require_dense(name, tensor)
    return np.array(dispatch.peek(tensor), order="C")


def room(name: str, tensor: Tensor) -> Array:
    _require_dense(name, tensor)
    return np.empty(tensor._shape, tensor.dtype.numpy)


def fill(tensor: Tensor, array: Array) -> None:
    """Autograd does not see this, as in PyTorch."""
    dispatch.store(tensor, constant(array.reshape(tensor._shape), str(tensor.device)))
    after_op(local.recording)


def require_list(name: str, tensors: Sequence[Tensor] | None, ranks: Group, like: Tensor) -> None:
    if tensors is None or len(tensors) != ranks.size:
        raise ValueError(f"{name}: needs a list of {ranks.size} tensors, one for each rank")
    promotion.require_tensors(name, like, *tensors)
    if any(each.dtype is not like.dtype for each in tensors):
        raise ValueError(f"{name}: all tensors must be {like.dtype}")


def _require_dense(name: str, tensor: Tensor) -> None:
    promotion.require_tensors(name, tensor)
    if tensor._sparse is not None:
        raise NotImplementedError(f"{name}: sparse tensors are not built; use to_dense()")
