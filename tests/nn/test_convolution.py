"""Convolution of every rank, its transpose, and their higher derivatives."""

from unittest import mock

import pytest

import rushlight as rl
from rushlight.backends.cpu import products
from rushlight.nn import functional as F
from support.differential import check, check_error, floats, integers
from support.schedules import kernels_of, program_of

SIGNALS, IMAGES, VOLUMES = (2, 4, 11), (2, 4, 5, 6), (2, 4, 4, 5, 3)


def check_call(name, shape, weight, options, dtype="float32"):
    groups = 4 if "groups=4" in options else 2 if "groups=2" in options else 1
    outputs = weight[1] * groups if "transpose" in name else weight[0]
    x, w, b = (floats(*each, dtype=dtype) for each in (shape, weight, (outputs,)))
    check(f"F.{name}{len(weight) - 2}d(x, w, b, {options})", x=x, w=w, b=b)


@pytest.mark.parametrize(
    ("name", "shape", "weight", "options"),
    [
        ("conv", SIGNALS, (5, 4, 3), "stride=2, padding=1"),
        ("conv", VOLUMES, (6, 2, 3, 2, 2), "stride=(2, 1, 1), padding=1, groups=2"),
        ("conv_transpose", IMAGES, (4, 16, 4, 4), "stride=2, padding=1"),
        ("conv_transpose", (1, 32, 4, 4), (32, 1, 4, 4), "stride=2, padding=1"),
        ("conv_transpose", VOLUMES, (4, 3, 3, 1, 2), "stride=(2, 1, 1), output_padding=(1, 0, 0)"),
    ],
    ids=str,
)
def test_each_way_of_computing(engine, name, shape, weight, options):
    check_call(name, shape, weight, options)


@pytest.mark.parametrize(
    ("name", "shape", "weight", "options"),
    [
        ("conv", SIGNALS, (5, 4, 4), "padding='same', dilation=3"),
        ("conv", SIGNALS[1:], (4, 1, 3), "groups=4, padding=(2,)"),
        ("conv", (0, 4, 11), (5, 4, 3), ""),
        ("conv", (1, 1, 90), (3, 1, 41), "stride=20"),
        ("conv", (2, 3, 11, 12), (7, 3, 5, 5), "stride=5"),
        ("conv", VOLUMES, (5, 4, 2, 3, 1), "padding='same', dilation=(3, 1, 1)"),
        ("conv", VOLUMES[1:], (4, 1, 1, 3, 3), "groups=4, padding='valid'"),
        ("conv", (0, 4, 4, 5, 3), (5, 4, 2, 2, 2), "stride=3"),
        ("conv_transpose", SIGNALS, (4, 3, 5), "stride=3, padding=2, output_padding=2"),
        ("conv_transpose", SIGNALS[1:], (4, 3, 2), "dilation=3, output_padding=2, groups=2"),
        ("conv_transpose", IMAGES, (4, 3, 2, 2), "stride=2"),
        ("conv_transpose", IMAGES, (4, 3, 1, 2), "stride=3, padding=(2, 0)"),
        ("conv_transpose", IMAGES, (4, 1, 3, 3), "stride=2, groups=4, dilation=(2, 1)"),
        ("conv_transpose", (3, 20, 1, 1), (20, 16, 4, 4), ""),
        ("conv_transpose", (2, 40, 3, 3), (40, 2, 3, 3), "2, 1, 1, dilation=2"),
        ("conv_transpose", VOLUMES, (4, 3, 4, 2, 3), "2, 1, groups=2"),
        ("conv_transpose", VOLUMES[1:], (4, 3, 2, 2, 2), "1, 1, 1, dilation=2"),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_options(name, shape, weight, options):
    check_call(name, shape, weight, options, "float64")


def test_channels_last_is_kept():
    last = "x.contiguous(memory_format=T.channels_last)"
    check(f"F.conv_transpose2d({last}, w, w[0, :, 0, 0])", x=floats(*IMAGES), w=floats(4, 3, 2, 2))


def test_integers_and_complex_numbers():
    both = "F.conv1d(x, w), F.conv_transpose1d(x, w, stride=2)"
    check(both, x=integers(*SIGNALS, low=-9), w=integers(4, 4, 3, low=-9))
    x, w = (floats(*shape) + 1j * floats(*shape, seed=1) for shape in (SIGNALS, (4, 4, 3)))
    check(both, x=x, w=w)
    check("F.conv1d(x, w, stride=17), F.conv_transpose1d(x, w, stride=17)", x=x, w=w)
    check("F.conv1d(x, w[:, :1], groups=4), F.conv1d(x[:, :1], w[:1, :1])", x=x, w=w)


def test_a_transpose_of_narrow_floats_rounds_once():
    x, w, b = (rl.tensor(floats(*shape)).bfloat16() for shape in (VOLUMES, (4, 3, 3, 3, 3), (3,)))
    exact = F.conv_transpose3d(x.float(), w.float(), b.float())
    assert F.conv_transpose3d(x, w, b).equal(exact.bfloat16())


@pytest.mark.parametrize("name", ["conv", "conv_transpose"])
@pytest.mark.parametrize("shape", [SIGNALS, IMAGES, VOLUMES], ids=len)
def test_second_derivatives(name, shape):
    rank = len(shape) - 2
    call = f"F.{name}{rank}d(x, w, stride=2, padding=1, groups=2)"
    x, w = floats(*shape, dtype="float64"), floats(4, 2, *(3,) * rank, dtype="float64")
    check(f"T.autograd.grad({call}.sin().sum(), (x, w), create_graph=True)", x=x, w=w)


def test_a_gradient_penalty_runs_on_the_convolution_primitives():
    x, w = rl.randn(IMAGES, requires_grad=True), rl.randn(3, 4, 3, 3, requires_grad=True)

    def penalty_gradient():
        (slope,) = rl.autograd.grad(F.conv2d(x, w).tanh().sum(), x, create_graph=True)
        return rl.autograd.grad(slope.square().sum(), w)

    names = {step.op.name for step, _ in program_of(penalty_gradient).steps}
    assert {"conv2d", "conv2d_input_gradient", "conv2d_weight_gradient"} <= names
    assert not names & {"matmul", "windows"}


@pytest.mark.parametrize(
    ("shape", "weight", "options"),
    [
        ((2, 100, 1, 1), (100, 64, 4, 4), {}),
        ((2, 64, 8, 8), (64, 32, 4, 4), {"stride": 2, "padding": 1}),
        ((2, 64, 16, 16), (64, 3, 4, 4), {"stride": 2, "padding": 1}),
        ((2, 64, 50), (64, 32, 16), {"stride": 8, "padding": 4}),
        ((2, 32, 4, 8, 8), (32, 16, 4, 4, 4), {"stride": 2, "padding": 1}),
    ],
    ids=str,
)
def test_a_transpose_multiplies_each_input_by_each_weight_once(shape, weight, options):
    x, w = rl.randn(shape), rl.randn(weight)
    transpose = getattr(F, f"conv_transpose{len(shape) - 2}d")
    with mock.patch.object(products, "contract", wraps=products.contract) as contract:
        kernels_of(lambda: transpose(x, w, **options))
    operands = [call.args[-2:] for call in contract.call_args_list]
    assert sum(int(a.numel) * int(b.shape[-1]) for a, b in operands) == x.numel() * w[0].numel()


def test_a_volume_reaches_winograd():
    x, w = rl.randn(1, 16, 4, 8, 8), rl.randn(16, 16, 3, 3, 3)
    assert "Forward" in kernels_of(lambda: F.conv3d(x, w, padding=1))


@pytest.mark.parametrize(
    "expression",
    [
        "F.conv1d(x, w)",
        "F.conv1d(x[0, :, 0], w[:, :, 0], stride=(1, 1))",
        "F.conv1d(x[:, :, 0], w[:, :, 0], dilation=3)",
        "F.conv3d(x, w)",
        "F.conv3d(x[:, :, None], w[:, :, None].expand(-1, -1, 2, -1, -1))",
        "F.conv_transpose2d(x[:, :3], w)",
        "F.conv_transpose2d(x, w, groups=3)",
        "F.conv_transpose2d(x, w, w[0, 0, 0])",
        "F.conv_transpose2d(x, w.double())",
        "F.conv_transpose2d(x, w, output_padding=1)",
        "F.conv_transpose2d(x, w, stride=2, output_padding=-1)",
        "F.conv_transpose2d(x, w, padding=5)",
        "F.conv_transpose2d(x, w, padding='same')",
    ],
)
def test_errors(expression):
    check_error(expression, x=floats(*IMAGES), w=floats(4, 4, 3, 3))
