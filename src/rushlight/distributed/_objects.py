"""PyTorch's calls on objects, without pickle: they carry plain data, arrays and tensors."""

from __future__ import annotations

from typing import Any

from rushlight.distributed._calls import entered, peer, root
from rushlight.distributed._group import Group
from rushlight.distributed._process_groups import ProcessGroup
from rushlight.utils.data import _plain


def all_gather_object(object_list: list[Any], obj: Any, group: ProcessGroup | None = None) -> None:
    if (ranks := entered(name := "all_gather_object", group)) is not None:
        _require_places(name, object_list, ranks)
        object_list[:] = _plain.decode(ranks.all_gather_json(_encoded(name, obj)))


def gather_object(
    obj: Any,
    object_gather_list: list[Any] | None = None,
    dst: int | None = None,
    group: ProcessGroup | None = None,
    group_dst: int | None = None,
) -> None:
    if (ranks := entered(name := "gather_object", group)) is not None:
        if ranks.rank == (target := root(name, group, dst, group_dst)):
            _require_places(name, object_gather_list, ranks)
        found = ranks.gather_json(_encoded(name, obj), target)
        if found is not None and object_gather_list is not None:
            object_gather_list[:] = _plain.decode(found)


def broadcast_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: ProcessGroup | None = None,
    device: Any = None,
    group_src: int | None = None,
) -> None:
    if (ranks := entered(name := "broadcast_object_list", group)) is not None:
        if ranks.rank == (source := root(name, group, src, group_src)):
            ranks.broadcast_json(_encoded(name, list(object_list)), source)
        else:
            object_list[:] = _plain.decode(ranks.broadcast_json(None, source))


def scatter_object_list(
    scatter_object_output_list: list[Any],
    scatter_object_input_list: list[Any] | None = None,
    src: int | None = None,
    group: ProcessGroup | None = None,
    group_src: int | None = None,
) -> None:
    if (ranks := entered(name := "scatter_object_list", group)) is not None:
        given = None
        if ranks.rank == (source := root(name, group, src, group_src)):
            _require_places(name, scatter_object_input_list, ranks)
            given = _encoded(name, list(scatter_object_input_list or ()))
        own = ranks.broadcast_json(given, source)[ranks.rank]
        scatter_object_output_list[0] = _plain.decode(own)


def send_object_list(
    object_list: list[Any],
    dst: int | None = None,
    group: ProcessGroup | None = None,
    device: Any = None,
    group_dst: int | None = None,
) -> None:
    if (ranks := entered(name := "send_object_list", group)) is not None:
        ranks.send_json(_encoded(name, list(object_list)), peer(name, group, dst, group_dst)).wait()


def recv_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: ProcessGroup | None = None,
    device: Any = None,
    group_src: int | None = None,
) -> int:
    """The sender's global rank."""
    if (ranks := entered(name := "recv_object_list", group)) is None:
        return -1
    named = None if src is None and group_src is None else peer(name, group, src, group_src)
    source = ranks.next_message(0, named).source
    object_list[:] = _plain.decode(ranks.recv_json(source))
    return ranks.members[source]


def _require_places(name: str, given: list[Any] | None, ranks: Group) -> None:
    if given is None or len(given) != ranks.size:
        raise ValueError(f"{name}: needs a list of {ranks.size}, with a place for each rank")


def _encoded(name: str, value: Any) -> Any:
    try:
        return _plain.encode(value)
    except TypeError as error:
        reason = str(error).replace("saved; a state", "sent, since nothing is pickled; a message")
        raise TypeError(f"{name}: {reason}") from None
