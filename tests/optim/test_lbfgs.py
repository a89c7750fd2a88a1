"""L-BFGS evaluates the points that PyTorch's does, with few flushes."""

import copy

import numpy as np
import pytest
import torch

import rushlight as rl
from optim.agreement import carried_over
from rushlight.backends.interface import built
from rushlight.engine.node import local

WOLFE = {"line_search_fn": "strong_wolfe"}
LOSSES = {
    "valley": lambda x: (10 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum(),
    "ripples": lambda x: ((3 * x).sin() + x.square() / 9).sum(),
    "slope": lambda x: ((x - 3).square() + 1).sqrt().sum(),
    "kinks": lambda x: (x.abs() + 0.1 * (x - 1).square()).sum(),
}


class Problem:
    def __init__(self, framework, loss="valley", dtype="float64", seed=0, **options):
        start = np.random.default_rng(seed).uniform(-1, 1, 7).astype(dtype)
        pieces = start[:4].reshape(2, 2), start[4:6], start[6:]
        self.params = [framework.tensor(each, requires_grad=True) for each in pieces]
        self.optimizer = framework.optim.LBFGS(self.params, **options)
        self.framework, self.loss, self.losses = framework, LOSSES[loss], []

    def closure(self):
        self.optimizer.zero_grad()
        # The last parameter gets no gradient.
        loss = self.loss(self.framework.cat([each.flatten() for each in self.params[:2]]))
        loss.backward()
        self.losses.append(loss.detach())
        return loss

    def run(self, steps=1):
        self.losses.clear()
        returned = [self.optimizer.step(self.closure).item() for _ in range(steps)]
        weights = [x for each in self.params for x in each.flatten().tolist()]
        return [*returned, *(each.item() for each in self.losses), *weights]


def _assert_agree(steps, tolerance=1e-6, **options):
    ours, theirs = Problem(rl, **options), Problem(torch, **options)
    np.testing.assert_allclose(ours.run(steps), theirs.run(steps), rtol=tolerance, atol=tolerance)
    states = [each.optimizer.state[each.params[0]] for each in (ours, theirs)]
    for key in ("n_iter", "func_evals"):
        assert states[0][key] == states[1][key]


@pytest.mark.parametrize("options", [{"lr": 0.3}, WOLFE], ids=str)
def test_the_points_are_pytorchs(engine, options):
    _assert_agree(2, 1e-3, dtype="float32", max_iter=4, history_size=3, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"max_iter": 1},
        {"max_iter": 5, "max_eval": 3},
        {"max_iter": 5, "max_eval": 2, **WOLFE},
        {"max_iter": 1, **WOLFE},
        {"history_size": 1, "lr": 0.2},
        {"tolerance_grad": 0.3, **WOLFE},
        {"tolerance_change": 0.02, **WOLFE},
    ],
    ids=str,
)
def test_limits(options):
    _assert_agree(3, **options)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("lr", [0.01, 1, 30])
def test_the_line_search(loss, lr):
    for seed in range(4):
        _assert_agree(1, loss=loss, seed=seed, lr=lr, max_iter=4, max_eval=30, **WOLFE)


@pytest.mark.parametrize("options", [{"lr": 0.5}, WOLFE], ids=str)
def test_a_loss_that_changes_between_steps(options):
    """Curvature taken across two losses magnifies rounding, so long runs part even in float64."""

    def points(framework):
        problem, found = Problem(framework, max_iter=3, **options), []
        for name in ("valley", "ripples", "slope"):
            problem.loss = LOSSES[name]
            found += problem.run()
        return found

    np.testing.assert_allclose(points(rl), points(torch), rtol=1e-6, atol=1e-6)


def test_a_search_backs_away_from_nan():
    x = rl.tensor([0.3], requires_grad=True)
    optimizer = rl.optim.LBFGS([x], **WOLFE)

    def closure():
        optimizer.zero_grad()
        loss = (10 * x - x.log()).sum()
        loss.backward()
        return loss

    optimizer.step(closure)
    assert x.item() == pytest.approx(0.1, abs=1e-3)


def test_complex_parameters_and_sparse_gradients():
    z, table = rl.zeros(2, dtype=rl.complex64, requires_grad=True), rl.ones(3, 1).requires_grad_()
    optimizer = rl.optim.LBFGS([z, table])

    def closure():
        optimizer.zero_grad()
        row = rl.nn.functional.embedding(rl.tensor([1]), table, sparse=True)
        loss = rl.view_as_real(z - (1 + 2j)).square().sum() + row.square().sum()
        loss.backward()
        return loss.item()

    optimizer.step(closure)
    np.testing.assert_allclose(z.tolist(), [1 + 2j] * 2, atol=1e-4)
    np.testing.assert_allclose(table.tolist(), [[1], [0], [1]], atol=1e-4)


@pytest.mark.parametrize(("first", "second"), [(rl, rl), (rl, torch), (torch, rl)])
@pytest.mark.parametrize("iterations", [1, 5])
def test_a_saved_state_resumes(first, second, iterations):
    old, new = Problem(first, max_iter=iterations, history_size=3, lr=0.3), Problem(second)
    old.run()
    weights, saved = carried_over((old.params, old.optimizer.state_dict()), first, second)
    for p, weight in zip(new.params, weights, strict=True):
        p.data.copy_(weight.data)
    new.optimizer.load_state_dict(saved)
    np.testing.assert_allclose(new.run(2), old.run(2), rtol=0 if first is second else 1e-8)


def test_an_iteration_flushes_twice_and_a_longer_history_compiles_nothing():
    with rl.settings.override(engine="compiled"):
        problem = Problem(rl, lr=0.05, max_iter=10)
        problem.run(2)
        flushes, before = local.recording.flushes, copy.copy(built)
        problem.optimizer.step(problem.closure)
    assert local.recording.flushes - flushes == 2 * 10 + 1
    assert built["kernels"] == before["kernels"]


def test_capture_takes_the_closure_but_not_the_step():
    plain, problem = Problem(rl, **WOLFE), Problem(rl, **WOLFE)
    with pytest.raises(rl.errors.CaptureError, match="capture its closure"):
        rl.capture(lambda: problem.optimizer.step(problem.closure))()

    @rl.capture
    def closure():
        loss = problem.closure()
        problem.losses.clear()
        return loss

    plain.run()
    problem.optimizer.step(closure)
    np.testing.assert_allclose(problem.params[0].tolist(), plain.params[0].tolist(), rtol=1e-6)
