"""Classify images. A recipe adds the network."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rushlight import nn
from rushlight.graph.primitive import Array
from rushlight.io._errors import shown
from rushlight.tensor import Tensor, factories, random
from rushlight.train._batches import split_indices
from rushlight.train._errors import JobError
from rushlight.train._job import Data, Source
from rushlight.train._recipes import _arguments, _base, _image_files
from rushlight.train._recipes._image_files import Images, Part
from rushlight.train._recipes._reading import path_of
from rushlight.train._recipes._wording import counted, listed, unknown_class

MOST_CLASSES = 100_000
_LEAST_SIDE, _MOST_SIDE = 8, 1024
#: Images of one size keep it up to this side. Others are scaled to the usual one.
_MOST_KEPT_SIDE, _USUAL_SIDE = 64, 32
_USUAL_SPLIT = 0.1
#: This many pixels fix the mean and deviation well enough, without a float copy of them all.
_PIXELS_FOR_STATISTICS = 1_500_000


class Form(NamedTuple):
    """How a network takes its images. There is a mean and a deviation for each channel."""

    height: int
    width: int
    mean: Sequence[float]
    deviation: Sequence[float]

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.mean), self.height, self.width


class ImageJob(_base.Labelling):
    """Batches hold bytes. The step standardises and augments them, compiled and on the device."""

    def __init__(self, size: int | None, dropout: float, augment: bool, mirror: bool) -> None:
        self._size = (
            None if size is None else _arguments.whole("size", size, _LEAST_SIDE, _MOST_SIDE)
        )
        self._augments = _arguments.switch("augment", augment)
        self._mirrors = _arguments.switch("mirror", mirror)
        self.dropout = _arguments.share("dropout", dropout)
        self.form: Form | None = None

    def network(self, form: Form, classes: int) -> nn.Module:
        """From standardised images to logits. It starts with `conv1`, and ends with `fc`."""
        raise NotImplementedError

    # Reading

    def data(self, source: Source) -> Data:
        folder, notes = source.path or _image_files.SAMPLE_FOLDER, list[str]()
        parts = _image_files.labelled(folder, notes)
        if "train" not in parts:
            raise JobError(f"{folder}: it has no folder named train")
        self.classes = classes = self.classes or _classes(parts, folder)
        labels = {name: self._numbered(part, folder) for name, part in parts.items()}
        images = {name: part.images for name, part in parts.items()}
        if "validation" not in parts and (source.validation_split or len(parts) == 1):
            share = source.validation_split or _USUAL_SPLIT
            kept, held = split_indices(len(labels["train"]), share, source.seed)
            for name, rows in ("validation", held), ("train", kept):
                images[name], labels[name] = _at(images["train"], rows), labels["train"][rows]
        if self.form is None:
            self.form, images["train"] = self._fitted(images["train"])
        found = {name: (self._pixels(images[name]), labels[name]) for name in images}

        words = {"train": "training", "validation": "validation", "test": "test"}
        *counts, last = (f"{len(labels[x]):,} {words[x]}" for x in words if x in labels)
        channels, height, width = self.form.shape
        source.report(
            f"Read {', '.join(counts)} and {last} images from "
            f"{source.path or 'the built-in sample of Fashion-MNIST'}"
        )
        kind = "grey" if channels == 1 else "colour"
        notes.append(
            f"Taken as {width}×{height} in {kind}, in {len(classes):,} classes: " + listed(classes)
        )
        part = "test" if "test" in labels else "validation"
        for line in *notes, _base.majority_baseline(labels["train"], labels[part], classes, part):
            source.report(line)
        return Data(**found)

    def examples(self, source: Source) -> Any:
        folder, notes = path_of(source, "a folder"), list[str]()
        parts = _image_files.labelled(folder, notes)
        name = next(each for each in ("test", "validation", "train") if each in parts)
        which = f"the {name} part of " if len(parts) > 1 else ""
        count = counted(len(parts[name].labels), "image")
        for line in f"Read {count} from {which}{folder}", *notes:
            source.report(line)
        labels = self._numbered(parts[name], folder)
        return self._pixels(parts[name].images), labels

    def inputs(self, source: Source) -> Any:
        images, names = _image_files.unlabelled(path_of(source, "images"))
        return self.labelled([self._pixels(images)], names)

    def _numbered(self, part: Part, folder: Path) -> Array:
        classes = self.classes or ()
        numbers = {str(name): number for number, name in enumerate(classes)}
        for name in dict.fromkeys(part.labels):
            if str(name) not in numbers:
                raise JobError(f"{folder}: {unknown_class(name, classes)}")
        return np.array([numbers[str(name)] for name in part.labels], np.int64)

    def _pixels(self, images: Images) -> Array:
        assert self.form is not None
        return _image_files.loaded(images, *self.form.shape)

    def _fitted(self, images: Images) -> tuple[Form, Array]:
        size = (self._size, self._size) if self._size else _image_files.common_size(images)
        is_fit = size and _LEAST_SIDE <= min(size) <= max(size) <= (self._size or _MOST_KEPT_SIDE)
        height, width = size if size and is_fit else (_USUAL_SIDE, _USUAL_SIDE)
        channels = images.shape[1] if isinstance(images, np.ndarray) else 3
        pixels = _image_files.loaded(images, channels, height, width)
        if channels == 3 and all((each == each[0]).all() for each in pixels):
            pixels = pixels[:, :1].copy()
        sample = pixels[:: max(1, len(pixels) * height * width // _PIXELS_FOR_STATISTICS)]
        deviations = [each or 1.0 for each in sample.std((0, 2, 3)).tolist()]
        return Form(height, width, sample.mean((0, 2, 3)).tolist(), deviations), pixels

    def state_dict(self) -> dict[str, Any]:
        assert self.form is not None
        return super().state_dict() | {"form": self.form._asdict()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        if state["form"] is not None:
            self.form = Form(**state["form"])
        if self.form and self._size:
            self.form = self.form._replace(height=self._size, width=self._size)

    def retained(self, state: Mapping[str, Any], renewed: Mapping[str, bool]) -> Mapping[str, Any]:
        return _base.without(state, classes=renewed["fc.weight"], form=renewed["conv1.weight"])

    # Learning

    def model(self) -> nn.Module:
        assert self.form is not None
        assert self.classes is not None
        network = self.network(self.form, len(self.classes))
        # Neither a layer nor saved, so that the weights keep the names that other programs use.
        for name in "mean", "deviation":
            values = factories.tensor(getattr(self.form, name)).reshape(-1, 1, 1)
            network.register_buffer(f"pixel_{name}", values, persistent=False)
        network.register_forward_pre_hook(_standardised)
        return network

    def forward(self, model: nn.Module, batch: Any) -> Mapping[str, Any]:
        pixels, labels = batch
        if self._augments and model.training:
            pixels = augmented(pixels, self._mirrors)
        return super().forward(model, (pixels, labels))

    def metrics(self, output: Any, target: Any) -> Mapping[str, Tensor]:
        return _base.accuracy(output, target)


def augmented(pixels: Tensor, mirrors: bool) -> Tensor:
    """Shift each image by up to an eighth of its sides, repeating its edges, and mirror half."""
    count, channels, height, width = pixels.shape
    device = pixels.device

    def shifted(size: int) -> Tensor:
        shifts = random.randint(-(size // 8), size // 8 + 1, (count, 1), device=device)
        return (factories.arange(size, device=device) + shifts).clamp(0, size - 1)

    rows, columns = shifted(height), shifted(width)
    if mirrors:
        columns = columns.where(random.rand(count, 1, device=device) < 0.5, width - 1 - columns)
    places = (rows[:, :, None] * width + columns[:, None, :]).reshape(count, 1, -1)
    return pixels.flatten(2).gather(2, places.expand(-1, channels, -1)).reshape(pixels.shape)


def _standardised(network: Any, inputs: tuple[Any, ...]) -> Any:
    mean = network.pixel_mean
    return (inputs[0].to(mean.dtype) - mean) / network.pixel_deviation


def _at(images: Images, rows: Array) -> Images:
    return images[rows] if isinstance(images, np.ndarray) else [images[row] for row in rows]


def _classes(parts: Mapping[str, Part], folder: Path) -> list[Any]:
    classes = sorted({name for part in parts.values() for name in part.labels})
    # A folder that only the held-out images have is more likely misnamed than a class.
    untrained = set(classes).difference(parts["train"].labels)
    if untrained and isinstance(name := min(untrained), str):
        raise JobError(f"{folder}: the class {shown(name)} has no training images")
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise JobError(
            f"{folder}: a classifier needs 2 to {MOST_CLASSES:,} classes, and it has "
            f"{len(classes):,}: {listed(classes, 3)}"
        )
    return classes
