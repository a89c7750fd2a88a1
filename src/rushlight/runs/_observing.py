"""One observed step: hold its values while it is recorded, and reduce them once it has run."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from rushlight import nn
from rushlight.engine import execute
from rushlight.engine.flush import synchronize
from rushlight.engine.staged import contents
from rushlight.graph.primitive import Array
from rushlight.runs import _layers, _plans, _reducing
from rushlight.runs._calls import Calls
from rushlight.runs._format import Record
from rushlight.runs._reducing import LARGEST_KEPT, Measure, thinned
from rushlight.runs._results import Moments
from rushlight.runs._snapshots import Snapshot
from rushlight.tensor import Tensor

if TYPE_CHECKING:
    from rushlight.optim import Optimizer
    from rushlight.runs._run import Run

#: So many convolutions, spread through the model, have pictures taken of their feature maps.
MOST_PICTURED = 8
#: If no tensor has more elements, the reductions are not worth compiling.
_LARGEST_INTERPRETED = 1 << 12


class _Task(NamedTuple):
    #: Layer, kind and name.
    key: tuple[str, str, str]
    operands: tuple[Snapshot, ...]
    options: Measure = Measure()


class Observation:
    """What `Watcher.observing` gives."""

    def __init__(
        self, run: Run | None, step: int, model: nn.Module, optimizers: Sequence[Optimizer]
    ) -> None:
        self.step = step
        self._run, self._model, self._optimizers = run, model, optimizers
        self._calls = Calls(model)
        self._old: dict[Tensor, Snapshot] = {}
        self._gradients: dict[Tensor, tuple[Snapshot, bool]] = {}
        self._tasks: list[_Task] | None = None
        self._activations: dict[str, Moments] | None = None
        self._seconds = 0.0
        #: The parameters and learning rate of each of the optimizers' groups.
        self._groups: list[tuple[list[Tensor], Any]] = []

    @property
    def activations(self) -> dict[str, Moments]:
        """For each layer, its last output in brief. This runs the step's work if it is pending."""
        if self._activations is None:
            if self._tasks is None:
                raise RuntimeError("activations: they are known once the observed block has ended")
            synchronize()
            self._finish()
        return self._activations or {}

    # While the step is recorded

    def _keep_parameters(self) -> None:
        """Comes before the update."""
        for _, each in self._parameters():
            if each._requires_grad and each not in self._old:
                self._old[each] = _kept(each)

    def _keep_gradients(self, parameters: Iterable[Tensor]) -> None:
        for each in parameters if self._run else ():
            if (grad := each._grad) is not None and grad._holder.numel():
                self._gradients[each] = Snapshot.of(grad._holder), grad._sparse is not None

    def _end(self) -> None:
        calls, tasks = self._calls, []
        calls.release()
        for layer, output in calls.layers.items():
            if output is not None:
                can_die = layer in calls.rectified and len(output.value.shape) > 0
                options = Measure(output.unit_axis if can_die else None)
                tasks.append(_Task((layer, "activation", layer), (output.value,), options))
        self._keep_gradients([x for _, x in self._parameters() if x not in self._gradients])
        for name, each in self._parameters():
            layer, new = calls.layer_of(name), _kept(each)
            tasks.append(_Task((layer, "parameter", name), (new,)))
            gradient, is_sparse = self._gradients.get(each, (None, False))
            if gradient is not None:
                tasks.append(_Task((layer, "gradient", name), (gradient,)))
            if (old := self._old.get(each)) is not None:
                tasks.append(_Task((layer, "update", name), (new, old), Measure(None, is_sparse)))
        self._old.clear()
        self._gradients.clear()
        self._tasks, self._seconds = tasks, self._run._now() if self._run else 0.0
        self._groups = self._learning_rates()

    def _parameters(self) -> list[tuple[str, nn.Parameter]]:
        return list(_layers.parameters_of(self._model).items()) if self._run else []

    def _learning_rates(self) -> list[tuple[list[Tensor], Any]]:
        groups = [group for each in self._optimizers for group in each.param_groups]
        rates = [group.get("lr") for group in groups]
        held = [Snapshot.of(each) if isinstance(each, Tensor) else each for each in rates]
        return [(group["params"], rate) for group, rate in zip(groups, held, strict=True)]

    # Once it has run

    def _is_pending(self) -> bool:
        return any(x.is_pending for task in self._tasks or () for x in task.operands)

    def _finish(self) -> None:
        if self._activations is not None or self._tasks is None:
            return
        tasks, self._tasks = list(filter(None, map(_runnable, self._tasks))), []
        tiny = all(task.operands[0].numel <= _LARGEST_INTERPRETED for task in tasks)
        pictured = self._pictured(tasks)
        blocks = [_reducing.measure(x.options, x.operands, tiny=tiny) for x in tasks]
        blocks += [
            _plans.run(_reducing.feature_maps, None, x.operands, tiny=tiny) for x in pictured
        ]
        with execute.lock:
            fetched = [contents(each).copy() for each in blocks]
        results, maps = fetched[: len(tasks)], fetched[len(tasks) :]
        keys, moments = [task.key for task in tasks], _reducing.moments_of(results)
        self._activations = {
            layer: Moments(*row.item())
            for (layer, kind, _), row in zip(keys, moments, strict=True)
            if kind == "activation"
        }
        if run := self._run:
            self._describe(run)
            pictures = dict(zip([task.key[0] for task in pictured], maps, strict=True))
            records = self._records(run._worker, keys, results, moments, pictures)
            run._writer.submit(lambda: records, sum(each.nbytes for each in fetched))
        self._calls.layers.clear()

    def _pictured(self, tasks: list[_Task]) -> list[_Task]:
        outputs = [x for x in tasks if x.key[1] == "activation" and len(x.operands[0].shape) == 4]
        found = [
            task
            for task in (outputs if self._run else ())
            if isinstance(self._calls.modules[task.key[0]], nn.Conv2d | nn.ConvTranspose2d)
            and not task.operands[0].base.dtype.is_complex
        ]
        return found[:: math.ceil(len(found) / MOST_PICTURED) or 1]

    def _records(
        self,
        worker: int,
        keys: list[tuple[str, str, str]],
        results: list[Array],
        moments: Array,
        pictures: dict[str, Array],
    ) -> Iterator[Record]:
        """A generator, so that its work falls to the writer's thread."""
        when = {"step": self.step, "seconds": self._seconds}
        body = moments.tobytes() + _reducing.histograms_of(results, moments).tobytes()
        yield Record("observation", worker, when | {"tensors": keys}, body)
        for layer, maps in pictures.items():
            header = when | {"kind": "feature_maps", "name": layer}
            yield Record("item", worker, header, _reducing.picture_of(maps))

    def _describe(self, run: Run) -> None:
        rates = [_as_rate(rate) for _, rate in self._groups]
        group_of = {each: n for n, (members, _) in enumerate(self._groups) for each in members}
        run._set_graph(self._model, _layers.described(self._calls, group_of, rates))
        if not run._has_progress:
            named = {f"learning_rate/{n}": x for n, x in enumerate(rates) if x is not None}
            run._add_scalars(self.step, "progress", math.nan, self._seconds, named)


def _kept(parameter: Tensor) -> Snapshot:
    return thinned(Snapshot.of(parameter, borrow=parameter.numel() > LARGEST_KEPT))


def _runnable(task: _Task) -> _Task | None:
    """None if a value was never computed, or a parameter has changed its shape or device."""
    if any(each.base.owner is not None for each in task.operands):
        return None
    if task.key[1] in ("parameter", "update"):
        task = task._replace(operands=tuple(map(thinned, task.operands)))
    return task if len({(x.shape, x.base.kind.device) for x in task.operands}) == 1 else None


def _as_rate(rate: Any) -> float | None:
    if isinstance(rate, Snapshot):
        return rate.number()
    return None if rate is None else float(rate)
