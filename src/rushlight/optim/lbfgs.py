"""Limited-memory BFGS."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from rushlight.autograd import enable_grad, no_grad
from rushlight.errors import CaptureError, user_line
from rushlight.graph.curvature import QUASI_NEWTON
from rushlight.optim._fused import check_options
from rushlight.optim._line_search import Point, strong_wolfe
from rushlight.optim.optimizer import Optimizer, Params
from rushlight.tensor import Tensor, assembling, complex_numbers, dispatch, factories

__all__ = ["LBFGS"]

#: The moves, the changes in the gradient, and the reciprocals of their products. Each is one
#: tensor with a row for each iteration, which a state dict has as a list.
_HISTORY = ("old_stps", "old_dirs", "ro")
#: A pair with a smaller product says too little about the curvature, and is left out.
_LEAST_CURVATURE = 1e-10


class LBFGS(Optimizer):
    """A quasi-Newton method that treats all parameters, in a single group, as one vector.

    A step makes up to `max_iter` iterations, and calls its closure about `max_eval` times at most.
    `line_search_fn` is None, for steps of length `lr`, or "strong_wolfe".
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        check_options("LBFGS", False, lr=lr)
        defaults = {
            "lr": lr,
            "max_iter": max_iter,
            "max_eval": max_iter * 5 // 4 if max_eval is None else max_eval,
            "tolerance_grad": tolerance_grad,
            "tolerance_change": tolerance_change,
            "history_size": history_size,
            "line_search_fn": line_search_fn,
        }
        super().__init__(params, defaults)
        if (count := len(self.param_groups)) != 1:
            raise ValueError(f"LBFGS: takes one parameter group, not {count}")

    @property
    def _params(self) -> list[Tensor]:
        params: list[Tensor] = self.param_groups[0]["params"]
        return params

    def _saved_state(self, state: Any) -> Any:
        return {key: list(x) if key in _HISTORY else x for key, x in state.items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for own in self.state.values():
            own.update({key: assembling.stack(own[key]) for key in _HISTORY if _is_list(own, key)})

    def step(self, closure: Callable[[], Any]) -> Any:  # type: ignore[override]
        """Minimise `closure`, which computes the loss and its gradient. Returns its first loss."""
        if dispatch.is_tracing():
            raise CaptureError(
                f"capture: {user_line()} steps LBFGS, which decides from the loss what to do next; "
                "capture its closure instead"
            )
        if (search := self.param_groups[0]["line_search_fn"]) not in (None, "strong_wolfe"):
            raise RuntimeError(f"LBFGS: line_search_fn is None or 'strong_wolfe', not {search!r}")
        with no_grad():
            return _Descent(self, enable_grad()(closure)).run()


def _is_list(state: dict[str, Any], key: str) -> bool:
    return isinstance(state.get(key), list) and bool(state[key])


class _Descent:
    """One call of `step`. It flushes once for each evaluation and once for each direction."""

    def __init__(self, optimizer: LBFGS, closure: Callable[[], Any]) -> None:
        self._closure, self._params = closure, optimizer._params
        self._options = optimizer.param_groups[0]
        self._state = optimizer.state[self._params[0]]
        self._state.setdefault("func_evals", 0)
        self._state.setdefault("n_iter", 0)
        self._evaluations_left = self._options["max_eval"]

    def run(self) -> Any:
        options, first_loss = self._options, self._closure()
        negligible = options["tolerance_change"]
        here = self._measure(first_loss, float(self._state.get("t", 0)))
        if here.steepest <= options["tolerance_grad"]:
            return first_loss
        for remaining in reversed(range(options["max_iter"])):
            start, length, reach = self._choose_direction(here)
            if start.slope > -negligible:
                break
            if options["line_search_fn"] is not None:
                here = self._search(start, length, reach)
            else:
                self._move(length)
                if remaining:
                    here = self._measure(self._closure(), length)
            if (
                self._evaluations_left <= 0
                or here.steepest <= options["tolerance_grad"]
                or abs(here.length) * reach <= negligible
                or abs(here.loss - start.loss) < negligible
            ):
                break
        return first_loss

    def _measure(self, loss: Any, length: float) -> Point:
        """All that later decisions need from an evaluation, so that one flush computes it."""
        state = self._state
        state["func_evals"] += 1
        self._evaluations_left -= 1
        gradient = assembling.cat([_flat_gradient(each) for each in self._params])
        direction, before = state.get("d", gradient), state.get("prev_flat_grad", gradient)
        slope, steepest, bend = _read(
            _dot(gradient, direction), gradient.abs().max(), _dot(gradient - before, direction)
        )
        return Point(length, float(loss), slope, gradient, steepest, bend)

    def _choose_direction(self, here: Point) -> tuple[Point, float, float]:
        """The start of the next line, a length to try on it, and its greatest magnitude."""
        state, gradient = self._state, here.gradient
        state["n_iter"] += 1
        is_first = state["n_iter"] == 1
        if is_first:
            state.update({key: [] for key in _HISTORY}, H_diag=1)
        elif here.bend * here.length > _LEAST_CURVATURE:
            self._remember(state["d"] * here.length, gradient - state["prev_flat_grad"])
        direction = (
            dispatch.apply(QUASI_NEWTON, (gradient, *(state[x] for x in (*_HISTORY, "H_diag"))))
            if len(state["ro"])
            else -gradient
        )
        slope, reach, total = _read(
            _dot(gradient, direction), direction.abs().max(), gradient.abs().sum()
        )
        length = float(self._options["lr"]) / (max(1, total) if is_first else 1)
        state.update(d=direction, t=length, prev_flat_grad=gradient, prev_loss=here.loss)
        return here._replace(length=0, slope=slope, bend=0), length, reach

    def _remember(self, move: Tensor, change: Tensor) -> None:
        state, curvature = self._state, _dot(move, change)
        for key, new in zip(_HISTORY, (move, change, 1 / curvature), strict=True):
            old = state[key][max(0, len(state[key]) + 1 - self._options["history_size"]) :]
            state[key] = assembling.cat([old, new[None]]) if len(old) else new[None]
        state["H_diag"] = curvature / _dot(change, change)

    def _search(self, start: Point, length: float, reach: float) -> Point:
        probe = functools.partial(self._probe, origin := [each.clone() for each in self._params])
        found = strong_wolfe(probe, start, length, reach, self._evaluations_left)
        self._move(found.length, origin)
        self._state["t"] = found.length
        return found

    def _probe(self, origin: list[Tensor], length: float) -> Point:
        self._move(length, origin)
        return self._measure(self._closure(), length)

    def _move(self, length: float, origin: list[Tensor] | None = None) -> None:
        """Put the parameters at a length along the direction, from `origin` or where they are."""
        targets, starts = (list(map(_real, x)) for x in (self._params, origin or self._params))
        pieces = self._state["d"].split([each.numel() for each in targets])
        for target, start, piece in zip(targets, starts, pieces, strict=True):
            target.copy_(start + piece.view(target._shape) * float(length))


def _real(tensor: Tensor) -> Tensor:
    return complex_numbers.view_as_real(tensor) if tensor.is_complex() else tensor


def _flat_gradient(parameter: Tensor) -> Tensor:
    grad = factories.zeros_like(parameter) if parameter.grad is None else parameter.grad
    return _real(grad.to_dense()).reshape(-1)


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum()


def _read(*numbers: Tensor) -> list[float]:
    return [float(each) for each in numbers]
