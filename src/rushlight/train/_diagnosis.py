"""Find the op that made a NaN, by running the steps up to it again."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any

from rushlight import trees
from rushlight.settings import settings
from rushlight.tensor import Tensor
from rushlight.train._checkpoint import Checkpoint
from rushlight.train._learner import Learner

_PANIC_MARK = ", and settings.panic is "


def culprit(learner: Learner, earlier: Checkpoint, loss: float = math.nan) -> str:
    """What went wrong in the step that has just run, or before it. The learner is used up."""
    guilty = learner.progress.steps
    learner.restore(earlier)
    if name := learner.stepper.updates.spoilt():
        return f"the parameter {name} held NaN to begin with"
    # A step can leave NaN in the weights, and still have a finite loss itself.
    for group in _groups_before(learner, guilty):
        learner.learn(group)
        if learner.stepper.updates.spoilt():
            guilty = learner.progress.steps
            break
    learner.restore(earlier)
    for group in _groups_before(learner, guilty + 1):
        if learner.progress.steps + 1 == guilty:
            return _examined(learner, group, "nan" if math.isnan(loss) else "inf")
        learner.learn(group)
    return "it did not happen again"


def _groups_before(learner: Learner, step: int) -> Iterator[list[Any]]:
    def endless() -> Iterator[list[Any]]:
        while True:
            yield from learner.rest_of_pass()
            learner.end_pass()

    return itertools.islice(endless(), max(step - 1 - learner.progress.steps, 0))


def _examined(learner: Learner, group: list[Any], kind: str) -> str:
    step = f"step {learner.progress.steps + 1:,}"
    leaves = trees.leaves_of(group)
    is_bad = any(not each.isfinite().all() for each in leaves if isinstance(each, Tensor))
    data = f"the batch of {step} holds a NaN or an infinity itself"
    try:
        with settings.override(panic=kind):
            learner.learn(group, plainly=True)
    except RuntimeError as error:
        what, mark, rest = str(error).partition(_PANIC_MARK)
        if not mark:
            raise
        return f"in {step}, {what};{rest.partition(';')[2]}" + f"; {data}" * is_bad
    return data if is_bad else f"no op made it in {step}, so it came from a constant or a buffer"
