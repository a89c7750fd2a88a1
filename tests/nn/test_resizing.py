"""Interpolation, grid sampling, and the ops that move patches about."""

import numpy as np
import pytest

import rushlight as rl
from rushlight.nn import functional as F
from rushlight.nn.functional.sampling import grid_sampler
from support.differential import check, check_error, floats, integers
from support.schedules import kernels_of, program_of

#: Signals, images with few and with many channels, volumes, bytes, and a grid for volumes.
INPUTS = {
    "s": floats(2, 3, 11),
    "x": floats(2, 3, 7, 8),
    "m": floats(2, 12, 4, 6),
    "v": floats(2, 3, 5, 4, 6),
    "b": integers(2, 3, 19, 23, high=256, dtype="uint8"),
    "g": floats(2, 3, 4, 5, 3),
}


@pytest.mark.parametrize(
    "expression",
    [
        "F.interpolate(m, (8, 9))",
        "F.interpolate(m, scale_factor=1.7, mode='bilinear')",
        "F.interpolate(x, (7, 45), mode='bicubic')",
        "F.interpolate(b, (5, 30), mode='bilinear', antialias=True)",
        "F.grid_sample(x, g[:, 0, ..., :2], align_corners=False)",
        "F.fold(F.unfold(x, (2, 4), stride=2).sin(), (7, 8), (2, 4), stride=2)",
    ],
)
def test_each_way_of_computing(engine, expression):
    check(expression, **INPUTS)


@pytest.mark.parametrize(
    "target",
    [
        "size=3",
        "size=13",
        "scale_factor=2",
        "scale_factor=0.6",
        "scale_factor=1.7",
        "scale_factor=1.7, recompute_scale_factor=True",
    ],
)
@pytest.mark.parametrize(
    "call",
    [
        "s, mode='nearest'",
        "v, mode='nearest-exact'",
        "b, mode='nearest'",
        "x, mode='area'",
        "s, mode='linear'",
        "x, mode='bilinear', align_corners=True",
        "m.double(), mode='bilinear', antialias=True",
        "x.contiguous(memory_format=T.channels_last), mode='bicubic'",
        "x, mode='bicubic', align_corners=True, antialias=True",
        "x, mode='lanczos', antialias=True",
        "b, mode='bicubic'",
        "b, mode='bicubic', antialias=True",
        "v, mode='trilinear'",
    ],
)
def test_interpolate(call, target):
    check(f"F.interpolate({call}, {target})", **INPUTS)


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(
    "operands",
    [
        "m, g[:, 0, ..., :2] * 2, 'bilinear'",
        "x, g[:, 0, ..., :2], 'bicubic'",
        "x[:, :, :1], g[:, 0, ..., :2].round() + 0 * g[:, 0, ..., :2], 'bilinear'",
        "v, g, 'nearest'",
        "v, g, 'bilinear'",
    ],
)
def test_grid_sample(operands, padding, aligned):
    check(f"F.grid_sample({operands}, {padding!r}, {aligned})", **INPUTS)


@pytest.mark.parametrize(
    "expression",
    [
        "F.interpolate(x[:0], 3, mode='bilinear')",
        "F.interpolate(x[..., :1, :1], (20, 1), mode='bilinear', align_corners=True)",
        "F.interpolate(s.repeat(1, 1, 200), 2049, mode='nearest-exact')",
        "F.interpolate(x, x.shape[2:], mode='bilinear').add_(1)",
        "F.affine_grid(g[:, 0, :2, 0], (2, 1, 3, 4), False)",
        "F.affine_grid(g[:, :, :, 0, 0], v.shape, True)",
        "F.unfold(x[0], (2, 3), (2, 1), (1, 2), 2)",
        "F.fold(F.unfold(x[0], 3, 2, 1, (1, 3)).sin(), (7, 8), 3, 2, 1, (1, 3))",
        "F.pixel_shuffle(m, 2), F.pixel_shuffle(m[None], 1), F.pixel_unshuffle(m[0], 2)",
        "F.pixel_shuffle(m.contiguous(memory_format=T.channels_last), 2)",
        "F.channel_shuffle(m, 3), F.channel_shuffle(m[:0, :, 0].int(), 2)",
    ],
)
def test_options(expression):
    check(expression, **INPUTS)


@pytest.mark.parametrize(
    "call", ["F.interpolate(x, 11, mode='bicubic')", "F.fold(x.reshape(2, 8, 21), (4, 8), 2)"]
)
def test_second_derivatives(call):
    x = floats(2, 3, 7, 8, dtype="float64")
    check(f"T.autograd.grad({call}.sin().sum(), x, create_graph=True)", x=x)


@pytest.mark.parametrize("options", [{}, {"mode": "bilinear", "antialias": True}], ids=str)
def test_the_gradient_is_right_where_a_factor_keeps_a_size(options):
    """PyTorch's own is not that of its result here, so it cannot be the oracle."""
    x = rl.randn(1, 1, 9, 3, dtype=rl.float64, requires_grad=True)
    assert rl.autograd.gradcheck(lambda x: F.interpolate(x, None, (1.1, 2.1), **options), x)


def test_an_antialiased_column_is_resized_like_a_row():
    column = rl.randn(1, 1, 8, 1)
    down = F.interpolate(column, (3, 1), mode="bicubic", antialias=True)
    assert down.allclose(F.interpolate(column.mT, (1, 3), mode="bicubic", antialias=True).mT)


def test_an_infinity_reaches_only_its_neighbours():
    x = INPUTS["x"].copy()
    x[..., 0, 0] = np.inf
    check("F.interpolate(x, 5, mode='bilinear', antialias=True).isfinite()", x=x, grad=False)
    check("F.grid_sample(x, T.full((2, 1, 1, 2), 1e30), align_corners=True)", x=x, grad=False)


def test_a_grid_that_is_not_finite_reads_nothing_out_of_bounds(engine):
    grid = np.array([np.nan, 0, np.inf, 0, 0, -np.inf, 1e30, -1e30], "float32").reshape(1, 1, 4, 2)
    check("F.grid_sample(x, grid, align_corners=False)", x=INPUTS["x"][:1], grid=grid, grad=False)


def test_the_gradient_of_interpolation_needs_no_scatter():
    x = rl.randn(2, 16, 8, 8, requires_grad=True)

    def gradient():
        return rl.autograd.grad(F.interpolate(x, 15, mode="bilinear").square().sum(), x)

    assert not any("scatter" in kernel for kernel in kernels_of(gradient))


def test_a_spatial_transformer_is_one_program():
    x, theta = rl.randn(2, 3, 8, 8), rl.randn(2, 2, 3)
    assert program_of(lambda: grid_sampler(x, F.affine_grid(theta, x.shape, True), 0, 1, True))


@pytest.mark.parametrize("name", ["upsample", "upsample_nearest", "upsample_bilinear"])
def test_older_names(name):
    with pytest.warns(UserWarning, match="deprecated") as warned:
        check(f"F.{name}(x, scale_factor=2)", **INPUTS)
    assert len(warned) == 2


@pytest.mark.parametrize(
    "expression",
    [
        "F.interpolate(x)",
        "F.interpolate(x, 3, 2)",
        "F.interpolate(x, (3,))",
        "F.interpolate(x, 3.0)",
        "F.interpolate(x, 0)",
        "F.interpolate(x, 2**40)",
        "F.interpolate(x, scale_factor=0.01)",
        "F.interpolate(x, scale_factor=nan)",
        "F.interpolate(x, scale_factor='2')",
        "F.interpolate(x, 3, mode='cubic')",
        "F.interpolate(x, 3, mode='linear')",
        "F.interpolate(x, 3, mode='lanczos')",
        "F.interpolate(x, 3, align_corners=False)",
        "F.interpolate(x, 3, antialias=True)",
        "F.interpolate(x, 3, recompute_scale_factor=True)",
        "F.interpolate(x[0, 0], 3)",
        "F.interpolate(x[:, :0], 3)",
        "F.interpolate(x.long(), 3)",
        "F.grid_sample(x, g, align_corners=True)",
        "F.grid_sample(v, g[:1], align_corners=True)",
        "F.grid_sample(v, g.double(), align_corners=True)",
        "F.grid_sample(v, g, 'bicubic', align_corners=True)",
        "F.grid_sample(v, g, 'linear', align_corners=True)",
        "F.grid_sample(v, g, padding_mode='reflect', align_corners=True)",
        "F.affine_grid(s, x.shape, True)",
        "F.affine_grid(s[:, :2, :3], s.shape, True)",
        "F.affine_grid(s[:1, :2, :3], x.shape, True)",
        "F.unfold(x, 9)",
        "F.unfold(v, 2)",
        "F.fold(s, (4, 4), 2)",
        "F.pixel_shuffle(x, 2)",
        "F.pixel_shuffle(x, 0)",
        "F.pixel_unshuffle(x, 2)",
        "F.channel_shuffle(x, 2)",
        "F.channel_shuffle(x[0, 0], 2)",
    ],
)
def test_errors(expression):
    check_error(expression, **INPUTS)
