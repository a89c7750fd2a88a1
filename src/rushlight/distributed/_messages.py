"""PyTorch's calls from one rank to another."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence

from rushlight.distributed._calls import Work, entered, fill, peer, room, staged
from rushlight.distributed._group import TAGS, Group
from rushlight.distributed._process_groups import ProcessGroup
from rushlight.tensor import Tensor


def isend(
    tensor: Tensor,
    dst: int | None = None,
    group: ProcessGroup | None = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> Work | None:
    if (ranks := entered("send", group)) is None:
        return None
    _check("send", ranks, tag)
    target = peer("send", group, dst, group_dst)
    return Work(ranks.start_send(staged("send", tensor), target, tag), lambda: None)


def send(
    tensor: Tensor,
    dst: int | None = None,
    group: ProcessGroup | None = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> None:
    if (work := isend(tensor, dst, group, tag, group_dst)) is not None:
        work.wait()


def irecv(
    tensor: Tensor,
    src: int | None = None,
    group: ProcessGroup | None = None,
    tag: int = 0,
    group_src: int | None = None,
) -> Work | None:
    """From any rank, unless one is named."""
    return _receiving(tensor, src, group, tag, group_src)[0]


def recv(
    tensor: Tensor,
    src: int | None = None,
    group: ProcessGroup | None = None,
    tag: int = 0,
    group_src: int | None = None,
) -> int:
    """The sender's global rank."""
    work, sender = _receiving(tensor, src, group, tag, group_src)
    return sender() if work is not None and work.wait() else -1


@dataclasses.dataclass
class P2POp:
    op: Callable[..., Work | None]
    tensor: Tensor
    peer: int | None = None
    group: ProcessGroup | None = None
    tag: int = 0
    group_peer: int | None = None

    def __post_init__(self) -> None:
        if self.op not in (isend, irecv):
            raise ValueError("P2POp: op must be isend or irecv")


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> list[Work]:
    started = (x.op(x.tensor, x.peer, x.group, x.tag, x.group_peer) for x in p2p_op_list)
    return [each for each in started if each is not None]


def _receiving(
    tensor: Tensor, src: int | None, group: ProcessGroup | None, tag: int, group_src: int | None
) -> tuple[Work | None, Callable[[], int]]:
    if (ranks := entered("recv", group)) is None:
        return None, int
    _check("recv", ranks, tag)
    source = None if src is None and group_src is None else peer("recv", group, src, group_src)
    request, message = ranks.start_recv(array := room("recv", tensor), source, tag)

    def finish() -> None:
        if message().nbytes != array.nbytes:
            raise RuntimeError(f"recv: {message().nbytes} bytes came for {array.nbytes}")
        fill(tensor, array)

    return Work(request, finish), lambda: ranks.members[message().source]


def _check(name: str, ranks: Group, tag: int) -> None:
    if ranks.size == 1:
        raise ValueError(f"{name}: there is no other rank in the group")
    if not 0 <= tag < TAGS:
        raise ValueError(f"{name}: a tag must be from 0 to {TAGS - 1}, not {tag}")
