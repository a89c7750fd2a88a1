import numpy as np
import pytest

import rushlight as rl
from rushlight.backends.cpu import constants
from rushlight.backends.cpu.constants import Constant


@pytest.fixture
def layer():
    with rl.settings.override(engine="compiled"), rl.no_grad():
        rl.manual_seed(0)
        yield rl.nn.Linear(70, 50, bias=False)


def assert_right(layer, calls=4):
    x = rl.randn(9, 70)
    results = {layer(x).numpy().tobytes() for _ in range(calls)}
    assert len(results) == 1
    expected = np.array(x.tolist()) @ np.array(layer.weight.tolist()).T
    np.testing.assert_allclose(
        np.frombuffer(results.pop(), np.float32), expected.ravel(), atol=1e-5
    )


def test_a_weight_is_kept_packed_until_it_changes(layer):
    rl.synchronize()
    before = Constant.bytes_in_use
    assert_right(layer)
    assert Constant.bytes_in_use >= before + layer.weight.numel() * 4
    layer.weight.mul_(2)
    rl.synchronize()
    assert Constant.bytes_in_use <= before
    assert_right(layer)


@pytest.mark.parametrize("engine_of_change", ["compiled", "interpreted"])
def test_every_way_to_change_a_weight_is_noticed(layer, engine_of_change):
    captured = rl.capture(lambda: layer.weight.add_(0.25).sum())
    changes = [
        lambda: layer.weight[3].zero_(),
        lambda: layer.weight.data.T.add_(1),
        lambda: layer.weight.detach().numpy().fill(0.5),
        *[captured] * 4,
    ]
    for change in changes:
        assert_right(layer)
        with rl.settings.override(engine=engine_of_change):
            change()
            rl.synchronize()
    assert_right(layer)


def test_filters_that_were_flushed_to_zero_are_not_kept_for_other_settings():
    x = rl.full((1, 16, 18, 18), 1e30)
    weight = rl.tensor(np.full((16, 16, 3, 3), 1e-39, np.float32))
    for flushes, expected in [(True, 0), (True, 0), (False, 144e-9), (False, 144e-9), (True, 0)]:
        with rl.settings.override(engine="compiled", flush_denormals=flushes):
            found = rl.nn.functional.conv2d(x, weight).amax().item()
        assert found == pytest.approx(expected, rel=1e-4, abs=0)


def test_it_is_bounded(layer, monkeypatch):
    monkeypatch.setattr(constants, "LIMIT_BYTES", 0)
    before = Constant.bytes_in_use
    assert_right(layer)
    assert Constant.bytes_in_use <= before
