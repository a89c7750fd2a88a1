"""Lay out a batch of images as one picture, and save it."""

import os
from collections.abc import Sequence
from typing import IO, Any

import rushlight as rl
from rushlight import _lazy
from rushlight.graph.shapes import ceil_div
from rushlight.tensor import Tensor
from rushlight.vision.transforms.functional import to_pil_image

__all__ = ["make_grid", "save_image"]
__getattr__ = _lazy.submodules(__name__)


def make_grid(
    tensor: Tensor | Sequence[Tensor],
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    value_range: tuple[float, float] | None = None,
    scale_each: bool = False,
    pad_value: float = 0.0,
) -> Tensor:
    """Images of shape (count, channels, height, width) in rows of `nrow`, with borders.

    Grey images get three channels, and a single image gets no border. `normalize` maps
    `value_range` to 0 to 1. The default is the batch's range, or with `scale_each` each image's.
    """
    if nrow < 1 or padding < 0:
        raise ValueError(f"make_grid: needs nrow > 0 and padding >= 0, not {nrow} and {padding}")
    with rl.no_grad():
        batch = _as_batch(tensor)
        if normalize:
            batch = _normalized(batch, value_range, scale_each)
        count, channels, height, width = batch.shape
        if count == 1:
            return batch[0]
        across = min(nrow, count)
        down, height, width = ceil_div(count, across), height + padding, width + padding
        cells = batch.new_full((down * across, channels, height, width), pad_value)
        cells[:count, :, padding:, padding:] = batch
        tiled = cells.view(down, across, channels, height, width).permute(2, 0, 3, 1, 4)
        height, width = down * height, across * width
        grid = batch.new_full((channels, height + padding, width + padding), pad_value)
        grid[:, :height, :width] = tiled.reshape(channels, height, width)
        return grid


def _as_batch(images: Tensor | Sequence[Tensor]) -> Tensor:
    if isinstance(images, list | tuple):
        images = rl.stack(images)
    if not isinstance(images, Tensor):
        raise TypeError(f"make_grid: needs a tensor or a list of them, not {type(images).__name__}")
    if not 2 <= images.ndim <= 4 or not images.numel():
        raise ValueError(
            "make_grid: needs shape (count, channels, height, width), or one image, not "
            f"{images._shape}"
        )
    batch = images.detach()[(None,) * (4 - images.ndim)]
    return batch.repeat(1, 3, 1, 1) if batch.shape[1] == 1 else batch


def _normalized(batch: Tensor, value_range: tuple[float, float] | None, each: bool) -> Tensor:
    if not batch.is_floating_point():
        raise RuntimeError(f"make_grid: normalize needs floats, not {batch.dtype}")
    if value_range is not None:
        least, most = value_range
        return (batch.clamp(least, most) - least) / max(most - least, 1e-5)
    over = (1, 2, 3) if each else (0, 1, 2, 3)
    low, high = batch.amin(over, keepdim=True), batch.amax(over, keepdim=True)
    return (batch - low) / (high - low).clamp(min=1e-5)


def save_image(
    tensor: Tensor | Sequence[Tensor],
    fp: str | os.PathLike[str] | IO[bytes],
    format: str | None = None,
    **kwargs: Any,
) -> None:
    """Save values from 0 to 1 in any format that Pillow writes. `kwargs` are `make_grid`'s."""
    grid = make_grid(tensor, **kwargs)
    if not grid.is_floating_point():
        raise RuntimeError(f"save_image: needs floats from 0 to 1, not {grid.dtype}; divide by 255")
    to_pil_image((grid * 255 + 0.5).clamp(0, 255).byte()).save(fp, format)
