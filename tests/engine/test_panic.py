import math
import sys

import pytest

import rushlight as rl
from rushlight import nn
from rushlight.nn import functional as F


@pytest.fixture(autouse=True)
def _panic():
    with rl.settings.override(panic="any"):
        yield
    assert sys.getprofile() is None


def _at(function, offset=0):
    return rf"called at .*test_panic\.py:{function.__code__.co_firstlineno + offset}$"


def test_forward_names_the_op_and_the_line(engine):
    def run():
        x = rl.tensor([1.0, 2.0]) - 1.5
        y = x.log()
        pytest.fail(f"went on to {y}")

    with pytest.raises(RuntimeError, match="^log: this op made a NaN.*" + _at(run, 2)):
        run()
    assert (rl.ones(2) + 1).tolist() == [2, 2]


def test_backward_names_the_line_of_the_forward_op(engine):
    def loss(x):
        root = x.sqrt()
        return (root * 3).sum()

    result = loss(rl.zeros(2, requires_grad=True))
    with pytest.raises(RuntimeError, match="^sqrt: its gradient made an infinity.*" + _at(loss, 1)):
        result.backward()


@pytest.mark.parametrize(
    ("source", "op"),
    [
        ("x / 0", "div"),
        ("x.div_(0)", "div"),
        ("rl.rsqrt(-x)", "rsqrt"),
        ("(x * 1e30) @ (x * 1e30)", "matmul"),
        ("(x.double() * 1e300).float()", "float"),
        ("(x * 1e5).half()", "half"),
        ("rl.complex(x, x) / 0", "div"),
        ("rl.full((2,), math.inf) * 0", "mul"),
        ("rl.tensor([math.inf, 100]).exp()", "exp"),
        ("F.softmax(rl.full((2,), -math.inf), 0)", "softmax"),
        ("x.__setitem__(0, x.double()[0] * 1e300)", "setitem"),
        ("x.to_sparse() / 0", "div"),
    ],
)
def test_the_op_that_the_user_called_is_blamed(source, op):
    with pytest.raises(RuntimeError, match=f"^{op}: this op made"):
        eval(source, globals(), {"x": rl.tensor([1.0, 2.0])})


def test_constants_and_what_passes_them_on_are_not_blamed(cpu_engine):
    x = rl.tensor([[1.0, 2.0]], requires_grad=True)
    hidden = rl.tensor([[False, True]])
    scores = x.masked_fill(hidden, -math.inf) * 2 + rl.where(hidden, float("-inf"), 0.0)
    F.pad(scores, (1, 0), value=-math.inf).softmax(1)[0, 1].backward()
    assert x.grad.tolist() == [[0, 0]]
    assert (rl.tensor([math.nan]) + 1).exp().sum().isnan()
    assert rl.full((2,), math.nan).mean().isnan()


def test_a_branch_that_an_op_discards_is_not_blamed():
    x = rl.tensor([-200.0, 0.0, 200.0], requires_grad=True)
    parts = F.softplus(x), F.elu(x), x.logsumexp(0), rl.xlogy(x * 0, x.abs() + 1), x[1:2].norm()
    sum(each.sum() for each in parts).backward()
    assert x.grad.isfinite().all()
    assert rl.xlogy(rl.zeros(1), rl.zeros(1)).tolist() == [0]


@pytest.mark.parametrize(("mode", "fine", "bad"), [("nan", 0.0, -1.0), ("inf", -1.0, 0.0)])
def test_each_mode_watches_its_own_kind(mode, fine, bad):
    rl.settings.panic = mode
    assert not rl.tensor(fine).log().isfinite()
    with pytest.raises(RuntimeError, match=f"settings.panic is '{mode}'"):
        rl.tensor(bad).log()


def test_inside_a_module_an_optimizer_and_a_captured_step():
    model = nn.Sequential(nn.Linear(2, 2), nn.ReLU())
    nn.init.constant_(model[0].weight, 1e30)
    step = rl.capture(lambda x: model(x).sum())
    for _ in range(3):
        step(rl.ones(1, 2))
    with pytest.raises(RuntimeError, match=r"^linear: this op made an infinity.*test_panic\.py"):
        step(rl.full((1, 2), 1e30))
    model(rl.ones(1, 2)).sum().mul(1e5).backward()
    with pytest.raises(RuntimeError, match=r"^\w+\.step: this op made an infinity"):
        rl.optim.SGD(model.parameters(), lr=1e37).step(lambda: 1.0)


def test_a_custom_backward_is_blamed_at_its_own_line():
    class Broken(rl.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x + 1

        @staticmethod
        def backward(ctx, g):
            return g / 0

    with pytest.raises(RuntimeError, match="^div: this op made.*" + _at(Broken.backward, 2)):
        Broken.apply(rl.ones(1, requires_grad=True)).backward()


def test_another_profiler_is_left_in_place():
    def profiler(*_):
        return None

    sys.setprofile(profiler)
    try:
        with pytest.raises(RuntimeError, match=r"^log: this op made a NaN"):
            rl.tensor(-1.0).log()
        assert sys.getprofile() is profiler
    finally:
        sys.setprofile(None)


def test_pytorchs_switches():
    rl.settings.panic = None
    y = rl.zeros(1, requires_grad=True).sqrt() * 0
    with rl.autograd.detect_anomaly():
        assert rl.is_anomaly_enabled()
        with rl.autograd.set_detect_anomaly(False):
            assert rl.tensor(-1.0).log().isnan()
        with pytest.raises(RuntimeError, match=r"^sqrt: its gradient made a NaN.*is not known"):
            y.backward()
    assert not rl.is_anomaly_enabled()
    rl.autograd.set_detect_anomaly(True)
    assert rl.settings.panic == "nan"
    with pytest.raises(ValueError, match="expected 'nan', 'inf', 'any' or 'off'"):
        rl.settings.panic = "zero"
