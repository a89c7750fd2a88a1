"""Embedding layers whose weights are on sparse servers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from rushlight.autograd.tape import Entry
from rushlight.distributed._servers.state import MODEL
from rushlight.engine.node import Failure, Node, _node, constant, local
from rushlight.graph.primitive import Array, Shape, TensorType
from rushlight.graph.program import row_major
from rushlight.nn import Embedding, EmbeddingBag, Module, functional as F
from rushlight.tensor import Tensor, dispatch, selecting
from rushlight.tensor.row_sparse import SPARSE_EMBEDDING

Layer: TypeAlias = Embedding | EmbeddingBag
#: From distinct ids to their rows.
Pull: TypeAlias = Callable[[Array], Array]


def layers_in(model: Module) -> list[Layer]:
    """The sparse layers whose weights nothing is known to use but their own look-ups."""
    layers: list[Layer] = []
    used_otherwise: set[int] = set()
    for name, each in model.named_modules():
        own = dict(each.named_parameters(recurse=False))
        is_plain = type(each).forward in (Embedding.forward, EmbeddingBag.forward)
        if not (isinstance(each, Layer) and is_plain and each.sparse and "weight" in own):
            used_otherwise.update(map(id, own.values()))
        elif each.max_norm is not None or each.scale_grad_by_freq:
            option = "scale_grad_by_freq" if each.scale_grad_by_freq else "max_norm"
            raise NotImplementedError(
                f"{name or 'the model'}: {option} is not supported for a table on sparse servers"
            )
        else:
            layers.append(each)
    return [x for x in layers if id(x.weight) not in used_otherwise and x.weight.numel()]


class _Elsewhere(Failure):
    def __init__(self, name: str) -> None:
        self._type = RuntimeError
        self._message = (
            f"{name} is on the sparse servers, so it can be used only by calling its layer; "
            "to keep it in the trainers, pass sparse=False or run without --ports-num-for-sparse"
        )


@contextmanager
def hollowed(tables: Mapping[str, Tensor]) -> Iterator[None]:
    """Take the values of tables away for good, so that whatever would read them raises.

    Within the block they have no rows either, so an optimizer that is made there has no state to
    make for them.
    """
    shapes = {key: each._shape for key, each in tables.items()}
    for key, each in tables.items():
        _hollow(each, key, (0, shapes[key][1]))
    yield
    for key, each in tables.items():
        _hollow(each, key, shapes[key])


def _hollow(table: Tensor, key: str, shape: Shape) -> None:
    signature = row_major(TensorType(shape, table.dtype), str(table._storage.device))
    node = _node(signature, (), None)
    node.owner = _Elsewhere(key.removeprefix(MODEL))
    table.data = dispatch.wrap(node)


def redirect(layer: Layer, pull: Pull) -> None:
    """Have a layer look its ids up in a small table of the rows that it pulls for them."""

    def embedding(input: Tensor) -> Tensor:
        return F.embedding(*_small("embedding", layer, pull, input), padding_idx=padding)

    def bag(
        input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        assert isinstance(layer, EmbeddingBag)
        if layer.mode == "max":
            raise ValueError("embedding_bag: mode 'max' does not take sparse")
        return F.embedding_bag(
            *_small("embedding_bag", layer, pull, input),
            offsets,
            mode=layer.mode,
            per_sample_weights=per_sample_weights,
            include_last_offset=layer.include_last_offset,
            padding_idx=padding,
        )

    padding = None if layer.padding_idx is None else 0
    vars(layer)["forward"] = embedding if isinstance(layer, Embedding) else bag


def _small(name: str, layer: Layer, pull: Pull, input: Tensor) -> tuple[Tensor, Tensor]:
    """New ids, and a table for them that has any padding in row 0.

    Its height does not depend on how many ids repeat, so that the same graph comes again. Its
    history is that of a sparse look-up in the real one, which therefore gets the usual gradient.
    """
    table, padding = layer.weight, layer.padding_idx
    ids = dispatch.peek(selecting.checked(name, input, 0, len(table), IndexError))
    dispatch.require_same_device(name, table, input)
    leading = np.array([] if padding is None else [padding], np.int64)
    distinct, places = np.unique(np.concatenate([leading, ids.reshape(-1)]), return_inverse=True)
    if padding is not None:
        order = np.arange(len(distinct))
        order[[0, places[0]]] = places[0], 0
        distinct, places = distinct[order], order[places]

    rows = np.zeros((len(places), table._shape[1]), table.dtype.numpy)
    rows[: len(distinct)] = pull(distinct)
    small = dispatch.wrap(_beside(table, rows))
    if table.requires_grad and local.recording.grad_enabled:
        # The spare rows' zeros go to rows that are touched anyway.
        owners = _beside(table, np.resize(distinct, len(rows)))
        types = TensorType(table._shape, table.dtype), owners.type
        small._edge = Entry(SPARSE_EMBEDDING, padding, types, (table, None), [owners])
    return dispatch.wrap(_beside(table, places[len(leading) :].reshape(ids.shape))), small


def _beside(table: Tensor, array: Any) -> Node:
    return constant(array, str(table._storage.device))
