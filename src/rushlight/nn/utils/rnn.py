"""Pad sequences of different lengths, and pack them for the recurrent layers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from rushlight.nn._packing import PackedSequence, Positions
from rushlight.tensor import Tensor, dispatch, factories
from rushlight.tensor.assembling import cat, stack

__all__ = [
    "PackedSequence",
    "pack_padded_sequence",
    "pack_sequence",
    "pad_packed_sequence",
    "pad_sequence",
    "unpack_sequence",
    "unpad_sequence",
]


def pack_padded_sequence(
    input: Tensor,
    lengths: Tensor | Sequence[int],
    batch_first: bool = False,
    enforce_sorted: bool = True,
) -> PackedSequence:
    """From `(T, B, *)` to the first `lengths[b]` rows of each sequence."""
    name, padded = "pack_padded_sequence", input.transpose(0, 1) if batch_first else input
    if isinstance(lengths, Tensor) and not lengths.is_cpu:
        raise RuntimeError(f"{name}: lengths must be on the CPU")
    given = dispatch.peek(lengths) if isinstance(lengths, Tensor) else list(map(int, lengths))
    counts = np.array(given, np.int64)
    if counts.shape != padded.shape[1:2] or not input.numel():
        raise RuntimeError(f"{name}: needs one length for each sequence of {tuple(padded.shape)}")
    if counts.min() < 1 or counts.max() > len(padded):
        raise RuntimeError(f"{name}: every length must be from 1 to {len(padded)}")
    if enforce_sorted and (np.diff(counts) > 0).any():
        raise RuntimeError(f"{name}: lengths must fall; pass enforce_sorted=False if they do not")
    order = None if enforce_sorted else np.argsort(-counts, kind="stable")
    sizes = (counts > np.arange(counts.max())[:, None]).sum(1, np.int64)
    orders = [] if order is None else [order, np.argsort(order)]
    return PackedSequence(
        Positions(sizes, order, input.device).collect(padded),
        factories.tensor(sizes, device="cpu"),
        *(factories.tensor(each, device=input.device) for each in orders),
    )


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The `(T, B, *)` sequences in their original order, and their lengths."""
    positions = Positions.of(sequence)
    grid = positions.spread(sequence.data)
    if total_length is not None and total_length < len(grid):
        raise ValueError(f"pad_packed_sequence: total_length is below the longest, {len(grid)}")
    active = positions.active().reshape(*grid.shape[:2], *[1] * (grid.ndim - 2))
    padded = grid.where(active, grid.new_full((), padding_value))
    padded = _extended(padded, total_length or len(grid), padding_value, "right")
    if batch_first:
        padded = padded.transpose(0, 1)
    return padded if sequence.sorted_indices is None else padded.contiguous(), positions.lengths()


def _extended(sequence: Tensor, length: int, value: float, side: str) -> Tensor:
    if len(sequence) == length:
        return sequence
    filler = sequence.new_full((length - len(sequence), *sequence.shape[1:]), value)
    return cat([sequence, filler] if side == "right" else [filler, sequence])


def pad_sequence(
    sequences: Iterable[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Stack sequences of `(L, *)` into `(T, B, *)`, where `T` is the greatest `L`."""
    if not isinstance(sequences, Iterable) or not (sequences := list(sequences)):
        raise RuntimeError("pad_sequence: needs one or more tensors")
    if padding_side not in ("left", "right"):
        raise RuntimeError(f"pad_sequence: padding_side is 'left' or 'right', not {padding_side!r}")
    first, longest = sequences[0], max(map(len, sequences))
    if any(each.shape[1:] != first.shape[1:] for each in sequences):
        raise RuntimeError("pad_sequence: the sequences may differ only in their first dimension")
    if dispatch.is_tracing() or not all(map(_is_plain_data, sequences)):
        rows = (each.to(first.dtype) for each in sequences)
        parts = [_extended(each, longest, padding_value, padding_side) for each in rows]
        return stack(parts, 0 if batch_first else 1)
    # A loader's batches would otherwise each bring a graph of a new structure.
    grid = np.empty((len(sequences), longest, *first.shape[1:]), first.dtype.numpy)
    grid[...] = np.asarray(padding_value).astype(grid.dtype)
    for row, each in zip(grid, sequences, strict=True):
        start = 0 if padding_side == "right" else longest - len(each)
        row[start : start + len(each)] = dispatch.peek(each)
    arranged = np.ascontiguousarray(grid if batch_first else grid.swapaxes(0, 1))
    return factories.tensor(arranged, device="cpu")


def _is_plain_data(tensor: Tensor) -> bool:
    return tensor.is_cpu and not tensor.requires_grad


def unpad_sequence(
    padded_sequences: Tensor, lengths: Tensor, batch_first: bool = False
) -> list[Tensor]:
    rows = padded_sequences.unbind(0 if batch_first else 1)
    return [cat([row[: int(length)]]) for row, length in zip(rows, lengths, strict=True)]


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    lengths = list(map(len, sequences))
    return pack_padded_sequence(pad_sequence(sequences), lengths, enforce_sorted=enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    return unpad_sequence(*pad_packed_sequence(packed_sequences))
