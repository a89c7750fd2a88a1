"""Transforms that are made of others."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from rushlight.nn import ModuleList
from rushlight.vision.transforms import _draws
from rushlight.vision.transforms._base import Plain, Transform, probability

Step = Callable[[Any], Any]


class _Several(Plain):
    def __init__(self, transforms: Sequence[Step] | ModuleList) -> None:
        super().__init__()
        if not isinstance(transforms, Iterable):
            raise TypeError(
                f"{type(self).__name__}: needs a list of transforms, not {transforms!r}"
            )
        self.transforms: Any = transforms

    def __repr__(self) -> str:
        lines = "".join(f"\n    {each}" for each in [self.extra_repr(), *self.transforms] if each)
        return f"{type(self).__name__}({lines}\n)"


class Compose(_Several):
    """Apply transforms one after another."""

    def forward(self, img: Any) -> Any:
        for step in self.transforms:
            img = step(img)
        return img


class RandomApply(_Several, Transform):
    """Apply all the transforms with probability `p`, and otherwise none."""

    _shown = ("p",)

    def __init__(self, transforms: Sequence[Step] | ModuleList, p: float = 0.5) -> None:
        super().__init__(transforms)
        self.p = probability("RandomApply", p)

    def forward(self, img: Any) -> Any:
        for step in self.transforms if _draws.uniform() < self.p else ():
            img = step(img)
        return img


class RandomOrder(_Several):
    """Apply all the transforms, shuffled."""

    def forward(self, img: Any) -> Any:
        for index in _draws.permutation(len(self.transforms)):
            img = self.transforms[index](img)
        return img


class RandomChoice(_Several):
    """Apply one of the transforms, with chances in proportion to `p`."""

    def __init__(self, transforms: Sequence[Step], p: Sequence[float] | None = None) -> None:
        super().__init__(transforms)
        weights = [1.0] * len(transforms) if p is None else p
        if len(weights) != len(transforms) or not sum(weights) > 0 or min(weights) < 0:
            raise ValueError(
                f"RandomChoice: needs a weight for each transform, some of them positive, but "
                f"there are {len(transforms)} transforms and p is {p}"
            )
        self.p = p

    def forward(self, *args: Any) -> Any:
        chosen = _draws.below(len(self.transforms)) if self.p is None else _draws.weighted(self.p)
        return self.transforms[chosen](*args)

    def __repr__(self) -> str:
        return f"{super().__repr__()}(p={self.p})"


class Lambda(Plain):
    """A function of your own."""

    def __init__(self, lambd: Step) -> None:
        super().__init__()
        if not callable(lambd):
            raise TypeError(f"Lambda: needs a function, not {type(lambd).__name__}")
        self.lambd = lambd

    def forward(self, img: Any) -> Any:
        return self.lambd(img)
