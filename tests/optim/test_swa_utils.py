"""Weight averaging gives what PyTorch's does."""

import numpy as np
import pytest

import rushlight as rl
from capture.lockstep import lockstep
from optim.agreement import assert_agree
from rushlight.engine.node import local


def _model(framework):
    return framework.nn.Sequential(framework.nn.Linear(3, 2), framework.nn.BatchNorm1d(2))


def _batch(framework, seed):
    return framework.tensor(np.random.default_rng(seed).standard_normal((5, 3), np.float32))


def _train(framework, model, seed):
    rng = np.random.default_rng(seed)
    for p in model.parameters():
        p.data.copy_(framework.tensor(rng.standard_normal(tuple(p.shape), np.float32)))
    model(_batch(framework, seed))


def _average(framework, source):
    options = eval(f"dict({source})", dict(vars(framework.optim.swa_utils)))
    model = _model(framework)
    averaged = framework.optim.swa_utils.AveragedModel(model, **options)
    for seed in range(4):
        _train(framework, model, seed)
        averaged.update_parameters(model)
    return averaged


@pytest.mark.parametrize(
    "source",
    [
        "",
        "avg_fn=get_swa_avg_fn(), use_buffers=True",
        "avg_fn=get_ema_avg_fn(0.7), use_buffers=True",
        "multi_avg_fn=get_swa_multi_avg_fn()",
        "multi_avg_fn=get_ema_multi_avg_fn(0.6), use_buffers=True",
        "avg_fn=lambda old, new, count: old + new * (1 / int(count))",
        "multi_avg_fn=lambda old, new, count: [x.add_(y) for x, y in zip(old, new)]",
    ],
)
def test_averages(source):
    assert_agree(lambda framework: _average(framework, source).state_dict())


def test_batch_norm_statistics_are_found_again(engine):
    def script(framework):
        averaged = _average(framework, "").eval()
        loader = [(_batch(framework, seed), None) for seed in range(3)]
        framework.optim.swa_utils.update_bn(loader, averaged)
        return averaged.state_dict(), averaged.module[1].momentum, averaged(loader[0][0])

    assert_agree(script)


def test_an_update_flushes_nothing():
    averaged = rl.optim.swa_utils.AveragedModel(model := _model(rl))
    before = local.recording.flushes
    for _ in range(3):
        averaged.update_parameters(model)
    assert local.recording.flushes == before


@lockstep
def test_an_update_can_be_captured(capture):
    averaged = rl.optim.swa_utils.AveragedModel(model := _model(rl))
    update = capture(lambda: averaged.update_parameters(model))
    for seed in range(7):
        _train(rl, model, seed)
        update()
        yield averaged.module[0].weight.detach().clone()


def test_mistakes():
    with pytest.raises(ValueError, match=r"\[0, 1\], got 2"):
        rl.optim.swa_utils.get_ema_avg_fn(2)
    with pytest.raises(AssertionError, match="not both"):
        rl.optim.swa_utils.AveragedModel(_model(rl), avg_fn=max, multi_avg_fn=max)
