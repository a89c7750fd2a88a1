"""Pooling of signals and volumes, and the adaptive, fractional and inverse kinds."""

import numpy as np
import pytest

import rushlight as rl
from rushlight.nn import functional as F
from support.differential import check, check_error, floats
from support.schedules import program_of

#: Signals, images and volumes, and numbers in [0, 1) for fractional pooling.
INPUTS = {
    "s": floats(2, 3, 11),
    "x": floats(2, 3, 7, 8),
    "v": floats(2, 3, 5, 7, 6),
    "u": np.abs(floats(2, 3, 3)) % 1,
}


@pytest.mark.parametrize(
    "expression",
    [
        "F.max_pool3d(v, (3, 2, 2), 2, (1, 0, 0), return_indices=True)",
        "F.adaptive_avg_pool2d(x, (5, 4))",
        "F.adaptive_max_pool2d(x, (3, 4), True)",
        "F.max_unpool1d(*F.max_pool1d(s, 2, return_indices=True), 2)",
        "F.fractional_max_pool2d(x, 2, (4, 5), _random_samples=u[..., :2].detach())",
    ],
)
def test_each_way_of_computing(engine, expression):
    check(expression, **INPUTS)


@pytest.mark.parametrize(
    "expression",
    [
        "F.max_pool1d(s[0], 3, 2, 1, 2, ceil_mode=True)",
        "F.max_pool1d_with_indices(s, 4, 1)",
        "F.max_pool3d(v[0], 2, dilation=(2, 1, 3), ceil_mode=True, return_indices=True)",
        "F.max_pool3d(v.int(), 3, 1, 1, return_indices=True)",
        "F.max_pool3d(v[:0], 2, return_indices=True)",
        "F.avg_pool1d(s, 3, 2, 1, True, False)",
        "F.avg_pool3d(v, (2, 3, 2), 2, 1, ceil_mode=True)",
        "F.avg_pool3d(v[0], 3, divisor_override=2)",
        "F.lp_pool1d(s, 2, 3, ceil_mode=True)",
        "F.lp_pool2d(x.relu(), 1.5, (1, 2), 1)",
        "F.lp_pool2d(x, inf, 2), F.lp_pool2d(x, -inf, 2)",
        "F.lp_pool3d(v, 1, 2)",
        "F.adaptive_avg_pool1d(s, 1), F.adaptive_avg_pool1d(s[0], 30)",
        "F.adaptive_avg_pool1d(s.repeat(1, 1, 5), 2)",
        "F.adaptive_avg_pool3d(v, (2, None, 3)), F.adaptive_avg_pool3d(v, 1)",
        "F.adaptive_max_pool1d(s, 1, True), F.adaptive_max_pool1d(s[0], 4)",
        "F.adaptive_max_pool2d_with_indices(x.round().detach(), (None, 11))",
        "F.adaptive_max_pool2d(x.contiguous(memory_format=T.channels_last), 3, True)",
        "F.adaptive_max_pool3d(v, (2, 3, 3), True)",
        "F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2, output_size=x.shape)",
        "F.max_unpool3d(*F.max_pool3d(v[0], 3, 3, 1, return_indices=True), 3, 3, 0)",
        "F.fractional_max_pool2d_with_indices(x[0], 3, 1, _random_samples=u[:1, :, :2].detach())",
        "F.fractional_max_pool3d(v, 2, None, (0.5, 0.6, 0.7), True, u.detach())",
    ],
)
def test_options(expression):
    check(expression, **INPUTS)


def test_an_infinity_stays_in_its_own_windows():
    s = INPUTS["s"].copy()
    s[..., 0] = np.inf
    check("F.adaptive_avg_pool1d(s, 4), F.adaptive_max_pool1d(-s, 8, True)", s=s, grad=False)


def test_unpooling_needs_no_flush_to_trust_the_indices():
    x = rl.randn(2, 3, 8, 8)
    assert program_of(lambda: F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2))


def test_fractional_windows_are_drawn_for_each_channel_and_call():
    rl.manual_seed(0)
    ramps = rl.arange(100.0).reshape(10, 10).expand(1, 16, 10, 10)
    first, second = (F.fractional_max_pool2d(ramps, 2, 6) for _ in range(2))
    assert not first.equal(second)
    assert not first.equal(first[:, :1].expand_as(first))
    assert set(first.diff(dim=3).flatten().tolist()) == {1, 2}


@pytest.mark.parametrize(
    "expression",
    [
        "F.max_pool1d(x, 2)",
        "F.max_pool1d(s, 12)",
        "F.max_pool3d(v, (2, 2))",
        "F.avg_pool3d(v, 2, padding=2)",
        "F.lp_pool2d(x, 2, 0)",
        "F.adaptive_avg_pool1d(x, 2)",
        "F.adaptive_avg_pool3d(v, (2, 2))",
        "F.adaptive_avg_pool3d(v, 2**40)",
        "F.adaptive_max_pool2d(x, -1)",
        "F.adaptive_max_pool2d(x.long(), 2)",
        "F.max_unpool1d(s, T.full(s.shape, 22), 2)",
        "F.max_unpool1d(s, T.full(s.shape, -1), 2)",
        "F.max_unpool1d(s, T.zeros(s.shape).int(), 2)",
        "F.max_unpool1d(s, T.zeros(2, 3, 4).long(), 2)",
        "F.max_unpool1d(s, T.zeros(s.shape).long(), 2, output_size=[24])",
        "F.fractional_max_pool2d(x, 2)",
        "F.fractional_max_pool2d(x, 2, 7)",
        "F.fractional_max_pool2d(x, 2, 3, _random_samples=u)",
    ],
)
def test_errors(expression):
    check_error(expression, **INPUTS)
