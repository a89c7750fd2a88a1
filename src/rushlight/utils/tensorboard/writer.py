"""`SummaryWriter`: TensorBoard's way of logging, into a `runs.Run`."""

from __future__ import annotations

import importlib
import io
import math
import os
import platform
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from rushlight import nn
from rushlight.runs import _layers
from rushlight.runs._reader import read
from rushlight.runs._run import Run, as_number, as_text

__all__ = ["SummaryWriter"]

#: The words by which a tag, at its start or its end, names a split.
_SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "eval"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_DEFAULT_BINS = 64


class _Reused(Run):
    """A run that adds to whatever its folder holds."""

    _always_appends = True


class SummaryWriter:
    """Logs to `log_dir/run.db`, by default in a new folder under `runs/` that ends in `comment`.

    A folder that holds a run is continued, and `purge_step` drops what it holds from that step on.
    Records are written every second, whatever `max_queue` and `flush_secs` are.
    """

    def __init__(
        self,
        log_dir: str | os.PathLike[str] | None = None,
        comment: str = "",
        purge_step: int | None = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        filename_suffix: str = "",
    ) -> None:
        if not log_dir:
            log_dir = str(
                Path("runs", f"{time.strftime('%b%d_%H-%M-%S')}_{platform.node()}{comment}")
            )
        self.log_dir, self.purge_step = log_dir, purge_step
        self.max_queue, self.flush_secs = max_queue, flush_secs
        self.filename_suffix = filename_suffix
        self._folder = Path(log_dir).absolute()
        kept_until = None if purge_step is None else purge_step - 1
        self._run = _Reused(
            self._folder, comment=comment or filename_suffix, resume_step=kept_until
        )
        #: The split and name of each scalar's tag.
        self._series: dict[str, tuple[str, str]] = {}
        #: The first `walltime` that was given, less the run time then.
        self._origin: float | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._run.__exit__(kind, error, traceback)

    def get_logdir(self) -> str | os.PathLike[str]:
        return self.log_dir

    def add_scalar(
        self,
        tag: str,
        scalar_value: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        new_style: bool = False,
        double_precision: bool = False,
    ) -> None:
        """`Loss/test` and `test/Loss` are the series `Loss` of that split. All are float64."""
        split, name = self._series.get(tag) or self._name(as_text("add_scalar", "the tag", tag))
        run = self._open()
        step = run._require_step("add_scalar", _whole(global_step))
        values = {name: as_number(tag, scalar_value)}
        run._add_scalars(step, split, math.nan, self._seconds(walltime), values)

    def add_scalars(
        self,
        main_tag: str,
        tag_scalar_dict: Mapping[str, Any],
        global_step: int | None = None,
        walltime: float | None = None,
    ) -> None:
        for tag, value in tag_scalar_dict.items():
            self.add_scalar(f"{main_tag}/{tag}", value, global_step, walltime)

    def add_histogram(
        self,
        tag: str,
        values: Any,
        global_step: int | None = None,
        bins: Any = "tensorflow",
        walltime: float | None = None,
        max_bins: int | None = None,
    ) -> None:
        """`bins` is as NumPy takes it, or `tensorflow` for 64 of equal width."""
        bins = _DEFAULT_BINS if isinstance(bins, str) and bins == "tensorflow" else bins
        run, step = self._open(), _whole(global_step)
        run._add_histogram(step, tag, values, bins, max_bins, self._seconds(walltime))

    def add_image(
        self,
        tag: str,
        img_tensor: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        dataformats: str = "CHW",
    ) -> None:
        run, step = self._open(), _whole(global_step)
        run._add_image(step, tag, img_tensor, dataformats, self._seconds(walltime))

    def add_images(
        self,
        tag: str,
        img_tensor: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        dataformats: str = "NCHW",
    ) -> None:
        self.add_image(tag, img_tensor, global_step, walltime, dataformats)

    def add_figure(
        self,
        tag: str,
        figure: Any,
        global_step: int | None = None,
        close: bool = True,
        walltime: float | None = None,
    ) -> None:
        """Log a Matplotlib figure, or a list of them, as an image."""
        from PIL import Image  # which is slow to import

        pictures = []
        for each in figure if isinstance(figure, list) else [figure]:
            each.savefig(file := io.BytesIO(), format="png")
            pictures.append(np.asarray(Image.open(file).convert("RGB")))
            if close:
                importlib.import_module("matplotlib.pyplot").close(each)
        self.add_images(tag, np.stack(pictures), global_step, walltime, "NHWC")

    def add_text(
        self,
        tag: str,
        text_string: str,
        global_step: int | None = None,
        walltime: float | None = None,
    ) -> None:
        self._open()._add_text(_whole(global_step), tag, text_string, self._seconds(walltime))

    def add_hparams(
        self,
        hparam_dict: Mapping[str, Any],
        metric_dict: Mapping[str, Any],
        hparam_domain_discrete: Mapping[str, Sequence[Any]] | None = None,
        run_name: str | None = None,
        global_step: int | None = None,
    ) -> None:
        """Set this run's flags. If it has some, or with `run_name`, make a run in a subfolder."""
        if not isinstance(hparam_dict, Mapping) or not isinstance(metric_dict, Mapping):
            raise TypeError("add_hparams: hparam_dict and metric_dict must be dictionaries")
        for name, choices in (hparam_domain_discrete or {}).items():
            if name not in hparam_dict or not isinstance(choices, list):
                raise TypeError(f"add_hparams: the domain {name!r} must be a list for an hparam")
        is_first = not run_name and not read(self._open()).summary().flags
        writer = self if is_first else SummaryWriter(self._folder / (run_name or str(time.time())))
        try:
            writer._run._set_flags(hparam_dict)
            for tag, value in metric_dict.items():
                writer.add_scalar(tag, value, global_step)
        finally:
            if writer is not self:
                writer.close()

    def add_graph(
        self,
        model: nn.Module,
        input_to_model: Any = None,
        verbose: bool = False,
        use_strict_trace: bool = True,
    ) -> None:
        """Call the model once, in evaluation mode, and record its layers and their connections."""
        if not isinstance(model, nn.Module):
            raise TypeError(f"add_graph: expected a module, got {type(model).__name__}")
        given = input_to_model
        arguments = () if given is None else given if isinstance(given, tuple | list) else [given]
        graph = _layers.traced(model, arguments)
        self._open()._set_graph(model, graph)
        for source, target in graph["edges"] if verbose else ():
            print(f"{source} -> {target}")

    def flush(self) -> None:
        self._run.flush()

    def close(self) -> None:
        """Write what is left. Logging again opens the run again."""
        self._run.close()

    def _open(self) -> Run:
        if self._run._is_closed:
            self._run, self._origin = _Reused(self._folder), None
        return self._run

    def _seconds(self, walltime: float | None) -> float:
        if walltime is None:
            return self._run._now()
        if self._origin is None:
            self._origin = walltime - self._run._now()
        return float(walltime - self._origin)

    def _name(self, tag: str) -> tuple[str, str]:
        (first, _, rest), (most, _, last) = tag.partition("/"), tag.rpartition("/")
        split, name = "train", tag
        if most and last.lower() in _SPLITS:
            split, name = _SPLITS[last.lower()], most
        elif rest and first.lower() in _SPLITS:
            split, name = _SPLITS[first.lower()], rest
        taken = set(self._series.values())
        while (split, name) in taken:  # `loss` and `train/loss` are two series
            name = tag if name != tag and not name.startswith(f"{tag}'") else f"{name}'"
        self._series[tag] = split, name
        return split, name


def _whole(step: Any) -> Any:
    """Scripts pass steps that are None, floats and tensors."""
    return 0 if step is None else step if isinstance(step, str) else int(step)
