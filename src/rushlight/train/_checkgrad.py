"""Compare each parameter's gradient with a central difference, along a random direction."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from rushlight import dtypes, trees
from rushlight.autograd import no_grad
from rushlight.settings import settings
from rushlight.tensor import Tensor, random
from rushlight.train._errors import JobError
from rushlight.train._measuring import checked
from rushlight.train._setup import Setup

TOLERANCE = 0.01
#: A direction is the best of so many, since the slope along one may be near zero by chance.
_DIRECTIONS = 4
_LARGEST_STEP = 1e-3
#: Relative changes in the loss: below the first is rounding, and no step aims below the second.
_NOISE, _FINEST = 1e-12, 1e-10


@dataclass(frozen=True)
class GradientCheck:
    name: str
    #: The size of the perturbation of each element.
    step: float
    #: The slope of the loss along it, by backward and by the difference.
    analytic: float
    numeric: float
    error: float

    @property
    def passed(self) -> bool:
        return self.error <= TOLERANCE


def check(setup: Setup) -> Iterator[GradientCheck]:
    batch, model = trees.mapped(_widened, setup.first_batch()), setup.model.double()
    buffers = {each: each.clone() for each in model.buffers()}

    def loss() -> Any:
        # The same seed freezes dropout, and the same buffers whatever a forward pass updates.
        setup.seed()
        for buffer, first in buffers.items():
            buffer.detach().copy_(first)
        with settings.override(default_dtype=dtypes.float64):
            return checked(setup.job.forward(model, batch))["loss"]

    (base := loss()).backward()
    if not base.isfinite():
        raise JobError(f"the loss is {base.item()}, so it has no gradient to check")
    directions = random.Generator().manual_seed(setup.options.seed)
    for name, parameter in model.named_parameters():
        if parameter.requires_grad and parameter.numel():
            slope, direction = _steepest(parameter, directions)
            scale = abs(base.item()) or 1.0
            aim = setup.options.checkgrad_eps * scale
            step = min(aim / abs(slope), _LARGEST_STEP) if abs(slope) > 0 else _LARGEST_STEP
            while True:
                numeric = _difference(loss, parameter, direction * step) / (2 * step)
                size = max(abs(slope), abs(numeric), _NOISE * scale / step)
                result = GradientCheck(name, step, slope, numeric, abs(slope - numeric) / size)
                # A step that crosses a ReLU's corner errs less when it is shorter. A bug does not.
                if result.passed or not size * step / 10 > _FINEST * scale:
                    break
                step /= 10
            yield result


def _widened(value: Any) -> Any:
    return value.double() if isinstance(value, Tensor) and value.is_floating_point() else value


def _steepest(parameter: Tensor, generator: random.Generator) -> tuple[float, Tensor]:
    grad = parameter.detach() * 0 if parameter.grad is None else parameter.grad.to_dense()
    found = []
    for _ in range(_DIRECTIONS):
        direction = grad.clone().normal_(generator=generator)
        found.append((float((grad * direction).sum()), direction))
    return max(found, key=lambda each: abs(each[0]))


def _difference(loss: Callable[[], Any], parameter: Tensor, shift: Tensor) -> float:
    with no_grad():
        original = parameter.clone()
        parameter.copy_(original + shift)
        above = float(loss())
        parameter.copy_(original - shift)
        below = float(loss())
        parameter.copy_(original)
    return above - below
