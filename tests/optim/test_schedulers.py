"""Each scheduler gives PyTorch's rates and momenta, and keeps the same state."""

import copy

import pytest
import torch

import rushlight as rl
from optim.agreement import assert_agree, assert_same, carried_over
from rushlight.backends.interface import built

SCHEDULES = [
    "LambdaLR(o, [lambda n: 1 / (n + 2), Fading()])",
    "MultiplicativeLR(o, lambda n: 0.9 + n / 100)",
    "StepLR(o, 4, 0.5)",
    "MultiStepLR(o, [0, 9, 2, 2], 0.5)",
    "ConstantLR(o, 0.2, 7)",
    "LinearLR(o)",
    "LinearLR(o, 0.9, 0.0, 11)",
    "ExponentialLR(o, 0.8)",
    "PolynomialLR(o, 10, 2.5)",
    "CosineAnnealingLR(o, 4, 0.01)",
    "CosineAnnealingWarmRestarts(o, 3)",
    "CosineAnnealingWarmRestarts(o, 2, 3, 0.01)",
    "CyclicLR(o, 0.01, [1.0, 2.0], 3)",
    "CyclicLR(o, 0.01, 1.0, 2, 3, 'triangular2', base_momentum=[0.1, 0.2])",
    "CyclicLR(o, 0.01, 1.0, 2, mode='exp_range', gamma=0.9, cycle_momentum=False)",
    "CyclicLR(o, 0.01, 1.0, 2, scale_fn=Fading(), scale_mode='iterations')",
    "OneCycleLR(o, [1.0, 2.0], 15)",
    "OneCycleLR(o, 1.0, None, 4, 5, 0.25, 'linear', three_phase=True, div_factor=4)",
    "SWALR(o, 0.01, 9)",
    "SWALR(o, [0.5, 0.01], 3, 'linear')",
    "SWALR(o, 0.01, 0)",
]
COMBINED = [
    "ChainedScheduler([ConstantLR(o), ExponentialLR(o, 0.9), CosineAnnealingLR(o, 20)])",
    "SequentialLR(o, [LinearLR(o, 0.1), CosineAnnealingLR(o, 5), StepLR(o, 2)], [4, 9])",
    "SequentialLR(o, [ConstantLR(o), CosineAnnealingWarmRestarts(o, 3)], [2])",
    "SequentialLR(o, [LambdaLR(o, Fading()), PolynomialLR(o, 6), ConstantLR(o)], [2, 8])",
]
NESTED = [
    "SequentialLR(o, [ChainedScheduler([LinearLR(o), StepLR(o, 2)]), StepLR(o, 3)], [7])",
    "SequentialLR(o, [SequentialLR(o, [LinearLR(o), StepLR(o, 2)], [2]), StepLR(o, 3)], [7])",
]


class Fading:
    def __init__(self):
        self.ratio = 0.9

    def __call__(self, n):
        return self.ratio**n


def _optimizer(framework, name="SGD", lr=0.1):
    groups = [{"params": framework.ones(1)}, {"params": framework.ones(1), "lr": 0.3}]
    return getattr(framework.optim, name)(groups, lr)


def _make(framework, source, optimizer):
    names = vars(framework.optim.lr_scheduler) | {"SWALR": framework.optim.swa_utils.SWALR}
    return eval(source, names | {"o": optimizer, "Fading": Fading})


def _follow(scheduler, count, arguments=lambda n: ()):
    seen = []
    for n in range(count):
        groups = scheduler.optimizer.state_dict()["param_groups"]
        seen.append(copy.deepcopy([scheduler.get_last_lr(), [_sorted(x) for x in groups]]))
        scheduler.optimizer.step()
        scheduler.step(*arguments(n))
    return seen


def _sorted(value):
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value)}
    return list(map(_sorted, value)) if isinstance(value, list) else value


@pytest.mark.parametrize("source", SCHEDULES + COMBINED)
def test_rates_momenta_and_state(source):
    def script(framework):
        made = [_make(framework, source, _optimizer(framework, x)) for x in ("SGD", "Adam")]
        return [(_follow(each, 15), _sorted(each.state_dict())) for each in made]

    assert_agree(script)


@pytest.mark.filterwarnings("ignore:.*before")
@pytest.mark.parametrize("source", NESTED)
def test_nested_schedulers(source):
    assert_agree(lambda framework: _follow(_make(framework, source, _optimizer(framework)), 15))


def test_a_combination_may_come_later_in_a_sequence():
    def rates(later):
        source = f"SequentialLR(o, [LinearLR(o), {later}], [3])"
        return _follow(_make(rl, source, _optimizer(rl)), 9)

    expected = rates("MultiStepLR(o, range(2, 9, 2))")
    assert_same(rates("ChainedScheduler([StepLR(o, 2), StepLR(o, 9)])"), expected)
    assert_same(rates("SequentialLR(o, [StepLR(o, 2), StepLR(o, 1)], [9])"), expected)


@pytest.mark.parametrize("source", SCHEDULES + COMBINED)
def test_a_saved_state_passes_between_the_frameworks(source):
    for first, second in ((rl, torch), (torch, rl)):
        old, new = (_make(x, source, _optimizer(x)) for x in (first, second))
        _follow(old, 6)
        saved = carried_over([old.optimizer.state_dict(), old.state_dict()], first, second)
        new.optimizer.load_state_dict(saved[0])
        new.load_state_dict(saved[1])
        assert_same(_follow(new, 8), _follow(old, 8))


@pytest.mark.parametrize("source", SCHEDULES)
def test_resuming_by_last_epoch(source):
    def script(framework):
        _follow(_make(framework, source, optimizer := _optimizer(framework)), 4)
        return _follow(_make(framework, f"{source[:-1]}, last_epoch=3)", optimizer), 6)

    assert_agree(script)


@pytest.mark.filterwarnings("ignore:.*(deprecated|epoch)")
@pytest.mark.parametrize("source", SCHEDULES)
def test_naming_the_epoch(source):
    epochs = [3, 1, 8.5 if "Restarts" in source else 8, 0, 13, 2]
    assert_agree(lambda f: _follow(_make(f, source, _optimizer(f)), 6, lambda n: [epochs[n]]))


@pytest.mark.parametrize(
    "options",
    ["patience=1", "'max', 0.5, 0, 0.3, 'abs', 2, [0.02, 0.0]", "'max', 0.5, 1, 0.2, eps=0.03"],
)
def test_plateaus(options):
    metrics = [3, 2, 2, 2.2, 2.1, 1, 3.2, float("nan"), 4, 4, 4, 4, 4, 4, 4]

    def script(framework):
        scheduler = _make(framework, f"ReduceLROnPlateau(o, {options})", _optimizer(framework))
        rates = _follow(scheduler, len(metrics), lambda n: [framework.tensor(metrics[n])])
        return rates, _sorted(scheduler.state_dict())

    assert_agree(script)


def test_a_subclass_and_a_rate_in_a_tensor():
    def script(framework):
        class Noam(framework.optim.lr_scheduler._LRScheduler):
            def get_lr(self):
                step = self._step_count
                return [rate * min(step**-0.5, step / 8) for rate in self.base_lrs]

        optimizer = _optimizer(framework, lr=(rate := framework.tensor(0.5)))
        return _follow(Noam(optimizer), 7), rate

    assert_agree(script)


@pytest.mark.parametrize(
    "source",
    [
        "StepLR(None, 1)",
        "StepLR(o, 1, last_epoch=2)",
        "LRScheduler(o)",
        "LambdaLR(o, [abs])",
        "MultiplicativeLR(o, 0.5)",
        "ConstantLR(o, 2)",
        "LinearLR(o, 0)",
        "CosineAnnealingWarmRestarts(o, 2.5)",
        "CosineAnnealingWarmRestarts(o, 2).step(-1)",
        "CyclicLR(o, 0, 1, mode='round')",
        "OneCycleLR(o, 1)",
        "OneCycleLR(o, 1, 10, pct_start=2.0)",
        "OneCycleLR(o, 1, 10, anneal_strategy='sin')",
        "[s.step() for s in [OneCycleLR(o, 1, 4)] * 5]",
        "ReduceLROnPlateau(o, factor=1)",
        "ReduceLROnPlateau(o, 'least')",
        "ChainedScheduler([])",
        "ChainedScheduler([ReduceLROnPlateau(o)])",
        "SequentialLR(o, [StepLR(o, 1)], [1])",
        "SWALR(o, 0.1, -1)",
    ],
)
@pytest.mark.filterwarnings("ignore:.*before")
def test_a_mistake_raises_what_pytorch_raises(source):
    with pytest.raises((TypeError, ValueError, KeyError, NotImplementedError)) as theirs:
        _make(torch, source, _optimizer(torch))
    with pytest.raises(theirs.type):
        _make(rl, source, _optimizer(rl))


def test_calls_in_the_wrong_place_warn():
    scheduler = _make(rl, "StepLR(o, 1)", _optimizer(rl))
    with pytest.warns(UserWarning, match="before its optimizer"):
        scheduler.step()
    with pytest.warns(UserWarning, match="get_last_lr"):
        scheduler.get_lr()


def test_a_changing_rate_and_momentum_compile_nothing_and_are_replayed():
    def train(wrap):
        p = rl.ones(5, requires_grad=True)
        optimizer = rl.optim.AdamW([p])
        scheduler = rl.optim.lr_scheduler.OneCycleLR(optimizer, 0.5, 12)

        @wrap
        def step():
            optimizer.zero_grad()
            p.square().sum().backward()
            optimizer.step()

        for n in range(12):
            step()
            scheduler.step()
            if n == 2:
                before = copy.copy(built)
        assert built == before
        return p.tolist()

    with rl.settings.override(engine="compiled"):
        assert train(rl.capture) == train(lambda step: step)


def test_stepping_inside_a_captured_step_is_refused():
    scheduler = _make(rl, "StepLR(o, 1)", optimizer := _optimizer(rl))
    optimizer.step()
    with pytest.raises(rl.errors.CaptureError, match="step its scheduler"):
        rl.capture(scheduler.step)()
