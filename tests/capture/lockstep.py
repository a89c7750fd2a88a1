"""Run one script twice, plain and captured, and compare all that it yields."""

import functools
import inspect

import numpy as np

import rushlight as rl
from rushlight import nn
from rushlight.nn import functional as F

CALLS = 10


def batches(count=CALLS, size=6):
    rng = np.random.default_rng(size)
    for _ in range(count):
        yield (
            rl.tensor(rng.standard_normal((size, 4), np.float32)),
            rl.tensor(rng.integers(3, size=size)),
        )


def vectors(count=CALLS):
    return [rl.tensor([1.0, 2.0, 3.0]) * (n + 1) for n in range(count)]


def network(*middle):
    return nn.Sequential(nn.Linear(4, 5), *middle, nn.Tanh(), nn.Linear(5, 3))


def training_step(model, optimizer):
    def step(x, y):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return loss

    return step


def snapshot(model):
    return {name: value.clone() for name, value in model.state_dict().items()}


def next_line():
    """The line after the caller's, as errors name it."""
    caller = inspect.stack()[1]
    return f"{caller.filename}:{caller.lineno + 1}"


def lockstep(script=None, *, replays=True):
    """Turn `script(capture)`, a generator, into a test. Its yields are read only after its end.

    Unless `replays` is off, some call must have skipped the step's Python.
    """
    if script is None:
        return functools.partial(lockstep, replays=replays)

    def test(engine, **options):
        skipped = []

        def counting_capture(step):
            @functools.wraps(step, updated=())
            def body(*args, **kwargs):
                skipped.pop()
                return step(*args, **kwargs)

            def call(*args, **kwargs):
                skipped.append(True)
                return captured(*args, **kwargs)

            captured = rl.capture(body)
            return call

        runs = []
        for wrap in (lambda step: step, counting_capture):
            rl.manual_seed(0)
            runs.append(list(script(wrap, **options)))
        assert runs[0]
        assert_same(runs[1], runs[0])
        assert skipped or not replays

    first, *others = inspect.signature(script).parameters.values()
    test.__signature__ = inspect.Signature([first.replace(name="engine"), *others])
    return test


def assert_same(actual, expected):
    if isinstance(expected, rl.Tensor):
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        assert actual.is_sparse == expected.is_sparse
        a, b = (each.to_dense().tolist() for each in (actual, expected))
        np.testing.assert_allclose(a, b, rtol=1e-5, atol=1e-6)
        return
    assert type(actual) is type(expected)
    if isinstance(expected, dict):
        assert list(actual) == list(expected)
        assert_same(list(actual.values()), list(expected.values()))
    elif isinstance(expected, list | tuple):
        for a, b in zip(actual, expected, strict=True):
            assert_same(a, b)
    else:
        assert actual == expected
