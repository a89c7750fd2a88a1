"""Say why a model is not learning. A finding is a message's key and values, for translation."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rushlight import runs
from rushlight.dashboard._catalog import RunFile
from rushlight.dashboard._layers import History, Model, model_of
from rushlight.dashboard._summaries import SCORED
from rushlight.graph.primitive import Array
from rushlight.runs import Series

#: A lasting fault is one that so many of the latest observations all show, or fewer that lie so
#: many steps apart.
_LASTING, _LASTING_STEPS = 3, 100
_DEAD_SHARE = 0.9
#: A layer's greatest gradient, as a share of the greatest in the model.
_VANISHED = 1e-5
#: A gradient has exploded if it is huge, or is large and has grown so much since the first step.
_HUGE, _LARGE, _GROWTH = 1e6, 10.0, 1e3
#: Ten times beyond the band that the charts draw.
_LOWEST_RATIO, _HIGHEST_RATIO = 1e-5, 1e-1
#: Held-out loss must rise by this share of its least value, and by this share of the first loss.
_RISE, _RISE_OF_FIRST = 0.1, 0.02
#: Training loss has fallen if it is lower by this share. It is judged once it has so many points.
_FALL, _FEWEST_POINTS = 0.02, 200


@dataclass(frozen=True)
class Finding:
    key: str
    #: `error` or `warning`.
    severity: str
    step: int
    #: The layers that show it. The step and values are those of the first.
    layers: list[str] = field(default_factory=list)
    values: dict[str, str | float] = field(default_factory=dict)


class Verdict(NamedTuple):
    #: Errors first, and then in order of step, with causes before their symptom.
    findings: list[Finding]
    #: The checks that the run has recorded enough for, each by the key of its chief finding.
    judged: list[str]


def verdict_on(file: RunFile, worker: int) -> Verdict:
    model = model_of(file, worker)
    with runs.read(file.path) as reader:
        names = reader.names(worker=worker)
        losses = {
            (split, name): reader.series(name, split, worker=worker)
            for split in SCORED
            for name in _losses(names.get(split, []))
        }
    with np.errstate(all="ignore"):
        found = list(_non_finite_losses(losses))
        found += _non_finite_tensors(model, has_spread=bool(found))
        for rule in (_exploding, _vanishing, _unreached, _dead, _high_ratios, _low_ratios):
            found += rule(model)
        finite = {key: _finite(each) for key, each in losses.items()}
        found += [*_overfitting(finite), *_stalled(finite)]
    found.sort(key=lambda x: (x.severity != "error", x.step, x.key == "nan_loss"))
    return Verdict(found, _judged(model, finite))


def _judged(model: Model, losses: dict[tuple[str, str], Series]) -> list[str]:
    """So that a run that is too short to tell is not called healthy."""
    peaks, dead, ratios = (
        [series.steps for _, series in _curves(model, name)]
        for name in ("gradient_peak", "dead", "ratio")
    )
    train = _training_loss(losses) or ()
    held = [each for (split, _), each in losses.items() if split != "train"]
    enough = {
        "nan_loss": losses,
        "exploding_gradients": peaks,
        "vanishing_gradients": any(map(_is_lasting, peaks)),
        "dead_units": any(map(_is_lasting, dead)),
        "high_ratio": any(len(each) >= _LASTING for each in ratios),
        "overfitting": train and any(len(each) >= _LASTING for each in held),
        "stalled": len(train) >= _FEWEST_POINTS,
    }
    return [key for key, is_enough in enough.items() if is_enough]


def _losses(names: list[str]) -> list[str]:
    return ["loss"] if "loss" in names else [x for x in names if "loss" in x.lower()][:8]


# NaN and infinity


def _non_finite_losses(losses: dict[tuple[str, str], Series]) -> Iterator[Finding]:
    firsts = [
        (int(each.steps[bad.argmax()]), SCORED.index(split), name)
        for (split, name), each in losses.items()
        if (bad := ~np.isfinite(each.values)).any()
    ]
    if firsts:
        step, split, name = min(firsts)
        yield Finding("nan_loss", "error", step, values={"name": name, "split": SCORED[split]})


def _non_finite_tensors(model: Model, *, has_spread: bool) -> Iterator[Finding]:
    """Name the place nearest to the source: values flow forward, and then gradients back.

    A mask holds -inf and a loss scaler overflows by design, so there must be harm to show for it.
    """
    if not has_spread and not any("parameter" in each.spoilt for each in model.layers):
        return
    orders = {"activation": model.layers, "gradient": model.layers[::-1], "parameter": model.layers}
    places = [
        (each.spoilt[kind], kind, each.layer.name)
        for kind, layers in orders.items()
        for each in layers
        if kind in each.spoilt
    ]
    if places:
        step, kind, _ = min(places, key=lambda place: place[0])
        names = [name for at, which, name in places if (at, which) == (step, kind)]
        yield Finding(f"nan_{kind}", "error", step, names)


# Layers


def _curves(model: Model, name: str) -> list[tuple[History, Series]]:
    found = [(each, _finite(each.curves[name])) for each in model.layers if name in each.curves]
    return [(each, series) for each, series in found if len(series)]


def _finite(series: Series) -> Series:
    kept = np.isfinite(series.values)
    return series if kept.all() else Series(*(each[kept] for each in vars(series).values()))


def _since(series: Series, holds: Array) -> int | None:
    """The step from which something has held until now, if that is long enough to be no fluke."""
    start = 0 if holds.all() else int(np.flatnonzero(~holds)[-1]) + 1
    return int(series.steps[start]) if _is_lasting(series.steps[start:]) else None


def _is_lasting(steps: Array) -> bool:
    return len(steps) >= _LASTING or (len(steps) > 1 and steps[-1] - steps[0] >= _LASTING_STEPS)


#: How bad it is, the layer, the step, and the message's values.
_Case = tuple[float, History, int | None, dict[str, str | float]]


def _worst(key: str, severity: str, cases: list[_Case]) -> Iterator[Finding]:
    """One finding for all the layers, since they mostly have one cause."""
    cases = sorted((each for each in cases if each[2] is not None), key=lambda each: -each[0])
    for _, _, step, values in cases[:1]:
        yield Finding(key, severity, step or 0, [each[1].layer.name for each in cases], values)


def _dead(model: Model) -> Iterator[Finding]:
    cases: list[_Case] = [
        (share := dead.values[-1], each, _since(dead, dead.values >= _DEAD_SHARE), {"share": share})
        for each, dead in _curves(model, "dead")
    ]
    return _worst("dead_units", "warning", cases)


def _exploding(model: Model) -> Iterator[Finding]:
    peaks = _curves(model, "gradient_peak")
    at_first = max((series.values[0] for _, series in peaks), default=0.0)
    limit = min(max(_GROWTH * at_first, _LARGE), _HUGE)
    cases: list[_Case] = []
    for each, series in peaks:
        if (over := series.values > limit).any():
            step, value = int(series.steps[n := over.argmax()]), series.values[n]
            cases.append((-step, each, step, {"value": value}))
    return _worst("exploding_gradients", "error", cases)


def _vanishing(model: Model) -> Iterator[Finding]:
    if not (peaks := _curves(model, "gradient_peak")):
        return iter(())
    steps = np.unique(np.concatenate([series.steps for _, series in peaks]))
    greatest = np.zeros(len(steps))
    for _, series in peaks:
        np.maximum.at(greatest, steps.searchsorted(series.steps), series.values)
    cases: list[_Case] = []
    for each, series in peaks:
        tops = greatest[steps.searchsorted(series.steps)]
        since = _since(series, series.values < _VANISHED * tops)
        value = series.values[-1]
        cases.append((-value, each, since, {"value": value, "greatest": tops[-1]}))
    return _worst("vanishing_gradients", "warning", cases)


def _unreached(model: Model) -> Iterator[Finding]:
    """Layers that ran, and that an optimizer would update, but that the loss does not need."""
    cases: list[_Case] = [
        (0, each, _since(ratio, ratio.values == 0), {})
        for each, ratio in _curves(model, "ratio")
        if each.layer.group is not None and each.layer.output_shape is not None
        if "gradient_peak" not in each.curves
    ]
    return _worst("no_gradient", "warning", cases)


def _high_ratios(model: Model) -> Iterator[Finding]:
    cases: list[_Case] = []
    for each, ratio in _curves(model, "ratio"):
        if "Embedding" in each.layer.type:  # a row that is seldom used may well move far when it is
            continue
        # The first steps of Adam are large by design, so the later half of the run is judged.
        value = float(np.median(ratio.values[len(ratio) // 2 :]))
        if len(ratio) >= _LASTING and value > _HIGHEST_RATIO:
            step = int(ratio.steps[(ratio.values > _HIGHEST_RATIO).argmax()])
            cases.append((value, each, step, {"value": value}))
    return _worst("high_ratio", "warning", cases)


def _low_ratios(model: Model) -> Iterator[Finding]:
    """Schedules start and end near zero, so only a ratio that has never been higher counts."""
    cases: list[_Case] = [
        (-value, each, int(ratio.steps[-1]), {"value": value})
        for each, ratio in _curves(model, "ratio")
        if len(ratio) >= _LASTING and (value := ratio.values.max()) < _LOWEST_RATIO
        if "gradient_peak" in each.curves
    ]
    return _worst("low_ratio", "warning", cases)


# The loss


def _training_loss(losses: dict[tuple[str, str], Series]) -> Series | None:
    """Of several, as rivals have, none need fall."""
    found = [each for (split, _), each in losses.items() if split == "train"]
    return found[0] if len(found) == 1 and len(found[0]) else None


def _level(series: Series, step: int) -> float:
    """The mean of the values just before a step, which is steadier than one batch's."""
    end = max(int(series.steps.searchsorted(step, "right")), 1)
    return float(series.values[end - max(end // 10, 1) : end].mean())


def _overfitting(losses: dict[tuple[str, str], Series]) -> Iterator[Finding]:
    if (train := _training_loss(losses)) is None:
        return
    for (split, _), held in losses.items():
        if split == "train" or len(held) < _LASTING:
            continue
        least, step = held.values.min(), int(held.steps[held.values.argmin()])
        margin = max(_RISE * abs(least), _RISE_OF_FIRST * abs(train.values[0]))
        before, now = _level(train, step), _level(train, int(held.steps[-1]))
        if held.values[-2:].min() > least + margin and now < before - _FALL * abs(before):
            values = {"least": least, "last": held.values[-1], "before": before, "now": now}
            yield Finding("overfitting", "warning", step, values={"split": split, **values})
            return


def _stalled(losses: dict[tuple[str, str], Series]) -> Iterator[Finding]:
    if (train := _training_loss(losses)) is None or len(train) < _FEWEST_POINTS:
        return
    first, now = float(np.median(train.values[:10])), _level(train, step := int(train.steps[-1]))
    if now > first - _FALL * abs(first):
        yield Finding("stalled", "warning", step, values={"first": first, "now": now})
