"""Each translation on awkward values, and random programs of views and writes."""

import math
from contextlib import suppress

import pytest

import rushlight as rl
import rushlight.nn.functional as F
from support.exporting import assert_agrees
from support.random_programs import generate, namespace

FLOATS = [-math.inf, -30, -7, -2.5, -1, -0.5, -1e-6, -0.0, 0, 1e-6, 0.3, 1.5, 2, 9, math.inf]
UNARY = [
    *("abs", "acos", "asin", "asinh", "atan", "ceil", "cos", "cosh", "erf", "erfc", "exp", "expm1"),
    *("floor", "frac", "isfinite", "isnan", "lgamma", "log", "log1p", "logical_not", "neg", "relu"),
    *("round", "rsqrt", "sigmoid", "sign", "signbit", "sin", "sinh", "tan", "tanh", "trunc"),
]
BINARY = [
    *("add", "copysign", "div", "eq", "floor_divide", "fmod", "ge", "gt", "le", "lt", "maximum"),
    *("minimum", "mul", "ne", "pow", "remainder", "sub"),
]


def check(function, *args, **options):
    assert_agrees(rl.onnx.export(function, args, **options), function, args)


def test_functions_of_floats():
    check(lambda x: [getattr(rl, name)(x) for name in UNARY], rl.tensor([*FLOATS, math.nan]))
    activations = F.elu, F.gelu, F.hardtanh, F.leaky_relu, F.logsigmoid, F.mish, F.softplus
    check(lambda x: [each(x) for each in activations], rl.tensor(FLOATS[1:-1]), opset_version=11)


def test_small_arguments_keep_their_digits():
    check(lambda x: (x.expm1() / x, x.log1p() / x), rl.tensor([1e-30, -1e-9, 1e-7, 1e-4]))


@pytest.mark.parametrize("name", BINARY)
def test_pairs_of_floats(name):
    check(getattr(rl, name), rl.tensor(FLOATS)[:, None], rl.tensor(FLOATS))


@pytest.mark.parametrize("dtype", [rl.int8, rl.uint8, rl.int16, rl.int32, rl.int64], ids=str)
def test_integers(dtype):
    def model(x, y):
        pairs = [getattr(rl, name)(x, y) for name in BINARY if name != "pow"]
        bits = x & y, x | y, x ^ y, ~x, x << 2, x >> 1
        return pairs, bits, x.relu(), x.sign(), x.amax(), x.sum(), x @ x.T, x.where(x > y, y)

    check(
        model, rl.tensor([[-100], [-9], [0], [9], [127]]).to(dtype), rl.tensor([-4, 1, 4]).to(dtype)
    )


def test_powers_of_integers_keep_every_digit():
    check(rl.pow, rl.tensor([[3], [-3], [-1], [0], [1]]), rl.tensor([0, 1, 2, 39, -2, -3]))
    check(rl.pow, rl.tensor([[-1], [0], [1]]), rl.tensor([64, 65, 1000]))


def test_truth_values():
    def model(x, y):
        logic = x & y, x | y, x ^ y, ~x, x + y, x * y, x == y, x < y, x.where(y, ~x)
        return (
            logic,
            (x ^ y).any(0),
            (x | y).all(1),
            F.pad(y, (1, 1)),
            y.cumsum(0),
            y.int().argmax(),
        )

    check(model, rl.tensor([[True], [False]]), rl.tensor([False, True]))


@pytest.mark.parametrize("reduce", ["sum", "prod", "amax", "amin"])
def test_scatters_with_repeated_indices(reduce):
    index = rl.tensor([[0, 1, 0], [0, 0, 0]])
    check(lambda x, i: x.scatter_reduce(0, i, x + 1, reduce), rl.randn(2, 3), index)


def test_an_ignored_target_and_a_softmax_in_the_middle():
    scores, target = rl.randn(3, 4), rl.tensor([1, -100, 3])
    check(F.cross_entropy, scores, target)
    check(lambda x: x.softmax(1), rl.randn(2, 3, 4), opset_version=11)


@pytest.mark.parametrize("seed", range(30))
def test_random_programs(seed):
    lines, trial = [], namespace(rl)
    for line in generate(seed, (2, 3, 4, 6), 30, shares=False):
        # Reads are left out, and so are the lines that needed what those made.
        if "see(" not in line and "mask(" not in line:
            with suppress(NameError, RuntimeError, IndexError):
                exec(line, trial)
                lines.append(line)

    def model():
        scope = namespace(rl)
        exec("\n".join(lines), scope)
        return [each for each in scope.values() if isinstance(each, rl.Tensor)]

    check(model)
