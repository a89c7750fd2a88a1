"""Find images and their classes, in IDX files or in a tree of folders, and load their pixels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from rushlight.graph.primitive import Array
from rushlight.io import _idx, _image
from rushlight.train._errors import JobError
from rushlight.train._recipes import _base
from rushlight.train._recipes._reading import reading, require_memory
from rushlight.train._recipes._wording import listed

SAMPLE_FOLDER = Path(__file__).parents[1] / "_sample"
FILE_NAMES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".ppm", ".pgm", ".tif", ".tiff", ".webp"}
)
_PARTS = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}

#: An array of shape (count, channels, height, width), or files that are yet to be read.
Images = Array | Sequence[Path]


class Part(NamedTuple):
    images: Images
    #: The name of each image's class.
    labels: Sequence[Any]


def labelled(folder: Path, notes: list[str]) -> dict[str, Part]:
    """Under "train", "validation" and "test". What was passed over is added to `notes`."""
    with reading(folder):
        if not folder.is_dir():
            raise JobError(f"{folder}: {'not a folder' if folder.exists() else 'no such folder'}")
        if _idx.holds_idx_files(folder, FILE_NAMES):
            return _idx_parts(folder)
        roots = _roots(folder)
        strays: list[Path] = []
        parts = {name: _classes(root, strays) for name, root in roots.items()}
        if folder not in roots.values():
            strays += [each for each in _visible(folder) if each not in roots.values()]
    if strays:
        names = listed([each.relative_to(folder).as_posix() for each in strays], 3)
        notes.append(f"Passed over what is not an image in a class's folder: {names}")
    if not parts.get("train", next(iter(parts.values()))).labels:
        raise JobError(
            f"{folder}: found neither a folder of images for each class, nor IDX files such as "
            f"{FILE_NAMES[0]}"
        )
    return {name: part for name, part in parts.items() if part.labels}


def unlabelled(path: Path) -> tuple[Images, _base.Columns]:
    """The images in a folder or a file, with the columns that tell which is which."""
    with reading(path):
        if path.is_dir():
            if files := [each for each in _walk(path) if _is_image(each)]:
                return files, {"file": [_printable(x.relative_to(path).as_posix()) for x in files]}
            if not _idx.holds_idx_files(path, FILE_NAMES[2:3]):
                raise JobError(f"{path}: it holds no images")
            (path,) = _idx.find_idx_files(path, FILE_NAMES[2:3])
        with path.open("rb") as file:
            is_idx = file.read(2) in (b"\0\0", b"\x1f\x8b") and not _is_image(path)
    if not is_idx:
        return [path], {"file": [_printable(path.name)]}
    images = _idx_images(path)
    return images, {"file": [_printable(path.name)] * len(images), "index": range(len(images))}


def common_size(images: Images) -> tuple[int, int] | None:
    """The height and width of all in a sample of the images, if they agree."""
    sample = images[:: -(-len(images) // 32)]
    sizes = {(_opened(x) if isinstance(x, Path) else x).shape[1:] for x in sample}
    return sizes.pop() if len(sizes) == 1 else None


def loaded(images: Images, channels: int, height: int, width: int) -> Array:
    """Bytes, of shape (count, channels, height, width)."""
    shape = len(images), channels, height, width
    if isinstance(images, np.ndarray) and images.shape == shape:
        return images
    require_memory(int(np.prod(shape)), "pass a smaller --config-args size=")
    result = np.empty(shape, np.uint8)
    for number, each in enumerate(images):
        planes = _opened(each) if isinstance(each, Path) else each
        picture = Image.fromarray(planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0))
        picture = picture.resize((width, height), Image.Resampling.BILINEAR)
        picture = picture.convert("L" if channels == 1 else "RGB")
        result[number] = np.atleast_3d(np.asarray(picture)).transpose(2, 0, 1)
    return result


def _opened(path: Path) -> Array:
    """Upright, in three colours, and on white where it is transparent."""
    with reading(path), path.open("rb") as file:
        planes = _image.read_any(file, "RGBA")
    colours, alpha = planes[:3], planes[3]
    if alpha.min() == 255:
        return colours
    return np.asarray(255 - (255 - colours).astype(np.uint16) * alpha // 255, np.uint8)


def _printable(name: str) -> str:
    """A file's name may hold bytes that are not text."""
    return name.encode(errors="backslashreplace").decode()


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def _visible(folder: Path) -> list[Path]:
    return sorted(x for x in folder.iterdir() if not x.name.startswith((".", "__MACOSX")))


def _walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Links are followed, except back into a folder that is being walked."""
    if (real := folder.resolve()) not in above:
        for each in _visible(folder):
            yield from _walk(each, above | {real}) if each.is_dir() else [each]


def _roots(folder: Path) -> dict[str, Path]:
    """The folder that holds the classes of each part."""
    inner = [each for each in _visible(folder) if each.is_dir()]
    named = [each for each in inner if each.name.lower() in _PARTS]
    # Among vehicles, "train" is a class: it has images of its own, and no folders.
    is_divided = any(x.is_dir() for each in named for x in _visible(each))
    if not is_divided and (len(named) < len(inner) or not named):
        return {"train": folder}
    roots: dict[str, Path] = {}
    for each in named:
        if (other := roots.setdefault(_PARTS[each.name.lower()], each)) != each:
            raise JobError(f"{folder}: it has both {other.name} and {each.name}; keep one")
    return roots


def _classes(root: Path, strays: list[Path]) -> Part:
    files, labels = [], []
    for child in _visible(root):
        for each in _walk(child) if child.is_dir() else [child]:
            if each != child and _is_image(each):
                files.append(each)
                labels.append(_printable(child.name))
            else:
                strays.append(each)
    return Part(files, labels)


def _idx_parts(folder: Path) -> dict[str, Part]:
    try:
        paths = _idx.find_idx_files(folder, FILE_NAMES)
    except _idx.IdxError as error:
        raise JobError(str(error)) from None
    return {"train": _idx_part(*paths[:2]), "test": _idx_part(*paths[2:])}


def _idx_part(images_path: Path, labels_path: Path) -> Part:
    images, labels = _idx_images(images_path), _idx_array(labels_path)
    if labels.ndim != 1:
        raise JobError(f"{labels_path}: expected labels of shape (count,), not {labels.shape}")
    if not np.issubdtype(labels.dtype, np.integer):
        raise JobError(f"{labels_path}: expected integer labels, not {labels.dtype}")
    if len(images) != len(labels):
        raise JobError(
            f"{images_path} holds {len(images)} images, "
            f"but {labels_path.name} holds {len(labels)} labels"
        )
    return Part(images, labels.tolist())


def _idx_images(path: Path) -> Array:
    images = _idx_array(path)
    if images.ndim != 3 and (images.ndim != 4 or images.shape[3] not in (1, 3)):
        raise JobError(
            f"{path}: expected images of shape (count, height, width), or with 3 colours after "
            f"that, not {images.shape}"
        )
    if images.dtype != np.uint8:
        raise JobError(f"{path}: expected pixels of type uint8, not {images.dtype}")
    if not images.size:
        raise JobError(f"{path}: holds no images")
    return images[:, None] if images.ndim == 3 else images.transpose(0, 3, 1, 2).copy()


def _idx_array(path: Path) -> Array:
    with reading(path), path.open("rb") as file:
        return _idx.read(file)
