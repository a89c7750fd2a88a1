import operator
import random

import pytest

import rushlight as rl
from rushlight.backends.interface import built
from rushlight.compiler.symbols import Symbols, evaluate, greatest, least

ARITHMETIC = [operator.add, operator.sub, operator.mul, least, greatest]
DIVISIONS = [operator.floordiv, operator.mod]
TESTS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


def compute(seed, sizes):
    """A random calculation whose course depends on the values in it."""
    rng, values = random.Random(seed), [*sizes, 0, 1, 4]
    for _ in range(12):
        a, b, kind = rng.choice(values), rng.choice(values), rng.random()
        if kind < 0.2:
            values.append(a + 3 if rng.choice(TESTS)(a, b) else -b)
        elif kind < 0.4:
            values.append(rng.choice(DIVISIONS)(a, b or 7))
        else:
            values.append(rng.choice(ARITHMETIC)(a, b))
    return values


def test_binding_gives_what_computing_afresh_would_or_refuses():
    rng, outcomes = random.Random(0), {"bound": 0, "refused": 0}
    for seed in range(200):
        sizes = rng.sample(range(2, 12), 3)
        symbols = Symbols(sizes)
        results = compute(seed, list(symbols.of.values()))
        bind = symbols.binder()
        assert bind(*sizes) is not None
        for other in (rng.sample(range(2, 12), 3) for _ in range(10)):
            values = bind(*other)
            outcomes["refused" if values is None else "bound"] += 1
            if values is not None:
                assert [evaluate(each, values) for each in results] == compute(seed, other)
    assert min(outcomes.values()) > 200


def test_using_a_value_ties_the_schedule_to_it():
    symbols = Symbols([5, 9])
    assert len(range(symbols.of[5])) == 5
    bind = symbols.binder()
    assert bind(5, 100) is not None
    assert bind(6, 9) is None


def test_one_schedule_serves_many_batch_sizes():
    model = rl.nn.Sequential(rl.nn.Linear(20, 30), rl.nn.ReLU(), rl.nn.Linear(30, 5))
    batches = [rl.randn(size, 20) for size in range(31, 71)]
    rl.synchronize()
    with rl.settings.override(engine="compiled"), rl.no_grad():
        before = built.copy()
        sums = [model(batch).sum().item() for batch in batches]
        assert (built - before)["schedules"] == 1
    with rl.settings.override(engine="interpreted"), rl.no_grad():
        assert sums == pytest.approx([model(batch).sum().item() for batch in batches], abs=1e-4)
