"""The elementary functions, against float64 for float32 and against mpmath for float64."""

import functools
import itertools
import math

import mpmath
import numpy as np
import pytest

from rushlight.ir import math as ir_math
from rushlight.ir.builder import Builder
from rushlight.ir.types import F32
from support.native import WITHOUT_FMA, elementwise

each_type = pytest.mark.parametrize("dtype", [np.float32, np.float64])
each_target = pytest.mark.parametrize("disabled", [(), WITHOUT_FMA], ids=["host", "without_fma"])

_erf, _erfc = np.vectorize(math.erf), np.vectorize(math.erfc)

#: For each function, a float64 version with C's special cases, and an exact one.
REFERENCES = {
    "exp": (np.exp, mpmath.exp),
    "expm1": (np.expm1, mpmath.expm1),
    "log": (np.log, mpmath.log),
    "log1p": (np.log1p, mpmath.log1p),
    "tanh": (np.tanh, mpmath.tanh),
    "sigmoid": (
        lambda x: np.exp(np.minimum(x, 0)) / (1 + np.exp(-abs(x))),
        lambda x: 1 / (1 + mpmath.exp(-x)),
    ),
    "erf": (_erf, mpmath.erf),
    "sin": (np.sin, mpmath.sin),
    "cos": (np.cos, mpmath.cos),
    "normal_cdf": (lambda x: _erfc(-x / math.sqrt(2)) / 2, mpmath.ncdf),
}
RELATIVELY_ACCURATE = [name for name in REFERENCES if name != "normal_cdf"]


@pytest.fixture(autouse=True)
def _quiet_float_errors():
    with np.errstate(all="ignore"):
        yield


def special_values(dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, 0.5, 1, 2, 2.5, 3, info.max, np.inf, np.nan]
    return np.array([*sizes, *np.negative(sizes)], dtype)


def any_bits(rng, count, dtype):
    """Floats of every magnitude, with a few denormals and NaNs among them."""
    return np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype)


@functools.cache
def arguments(dtype):
    """Values from the whole range, crowded where the functions bend, overflow or underflow."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    count = 20_000 if dtype == np.float32 else 200
    underflow, normal, overflow = np.log([info.smallest_subnormal, info.tiny, info.max])
    landmarks = np.array([underflow, normal, overflow, -overflow, -1, 1, 2**20], dtype)
    groups = [
        special_values(dtype),
        any_bits(rng, count, dtype),
        rng.uniform(-1, 1, count),
        rng.uniform(-7, 7, count),
        rng.uniform(-40, 40, count),
        rng.uniform(2 * underflow, 2.1 * overflow, count),
        rng.uniform(underflow, normal, count // 4),
        rng.uniform(-2, 2, count // 4) * info.tiny,
        rng.integers(-(2**20), 2**20, count // 4) * (np.pi / 2),
        *(landmarks + step * np.spacing(landmarks) for step in range(-3, 4)),
    ]
    return np.concatenate(groups, dtype=dtype)


@functools.cache
def truth(name, dtype):
    """The function at `arguments`, as a rounded float64 and what that is short of."""
    rounded, exact = REFERENCES[name]
    x = arguments(dtype).astype(np.float64)
    value, remainder = rounded(x), np.zeros_like(x)
    if dtype == np.float64:
        with mpmath.workprec(80):
            for i in np.flatnonzero(np.isfinite(value) & (value != 0) & (abs(x) < 1e4)):
                remainder[i] = exact(mpmath.mpf(x[i])) - value[i]
    return value, remainder


def assert_same(actual, expected):
    """Equal, with the same signs of zero; any NaN stands for any other."""
    np.testing.assert_array_equal(actual, expected)
    zero = expected == 0
    np.testing.assert_array_equal(np.signbit(actual[zero]), np.signbit(expected[zero]))


def assert_within_ulps(limit, actual, value, remainder=0.0):
    rounded = value.astype(actual.dtype)
    special = ~np.isfinite(rounded) | (value == 0)
    assert_same(actual[special], rounded[special])
    ulp = np.spacing(np.nextafter(abs(rounded), 0))
    errors = np.where(special, 0, abs(actual - value - remainder) / ulp)
    worst = errors.argmax()
    assert errors[worst] <= limit, f"element {worst} is {actual[worst]}, not {value[worst]}"


@each_target
@each_type
@pytest.mark.parametrize("name", RELATIVELY_ACCURATE)
def test_is_within_four_ulps(name, dtype, disabled):
    actual = elementwise(getattr(ir_math, name), arguments(dtype), disabled=disabled)
    assert_within_ulps(4, actual, *truth(name, dtype))


@each_target
@each_type
def test_normal_cdf_is_within_an_ulp_of_one(dtype, disabled):
    x = arguments(dtype)
    actual = elementwise(ir_math.normal_cdf, x, disabled=disabled)
    value, remainder = truth("normal_cdf", dtype)
    expected = np.where(np.isnan(x), np.nan, remainder)
    np.testing.assert_allclose(actual - value, expected, rtol=0, atol=np.finfo(dtype).eps)
    assert not ((actual < 0) | (actual > 1)).any()


@each_target
@each_type
@pytest.mark.parametrize(
    ("name", "far_left", "at_zero", "far_right"),
    [
        ("exp", 0, 1, np.inf),
        ("expm1", -1, 0, np.inf),
        ("sigmoid", 0, 0.5, 1),
        ("tanh", -1, 0, 1),
        ("erf", -1, 0, 1),
        ("normal_cdf", 0, 0.5, 1),
    ],
)
def test_centre_and_tails_are_exact(name, far_left, at_zero, far_right, dtype, disabled):
    far = np.array([800, 1e9, np.finfo(dtype).max, np.inf], dtype)
    x = np.concatenate([-far, [0], far], dtype=dtype)
    actual = elementwise(getattr(ir_math, name), x, disabled=disabled)
    assert_same(actual, np.array([far_left] * 4 + [at_zero] + [far_right] * 4, dtype))


@each_target
@pytest.mark.parametrize("name", ["sigmoid", "tanh", "erf", "sin", "cos"])
def test_bounded_function_never_passes_one(name, disabled):
    actual = elementwise(getattr(ir_math, name), arguments(np.float32), disabled=disabled)
    assert np.nanmax(abs(actual)) == 1


@each_type
@pytest.mark.parametrize("name", REFERENCES)
def test_bits_depend_on_neither_lane_count_nor_neighbours(name, dtype):
    function = getattr(ir_math, name)
    x = np.random.default_rng(1).permutation(arguments(dtype))
    assert_same(elementwise(function, x, lanes=16), elementwise(function, x, lanes=1))


@pytest.mark.parametrize("name", ["exp", "tanh", "sigmoid", "normal_cdf", "erf", "log"])
def test_hot_function_is_short_and_has_no_branch(name):
    k = Builder("hot", F32.vector(8))
    getattr(ir_math, name)(*k.parameters)
    work = [each for each in k.function.body if each.op not in ("constant", "reinterpret")]
    assert not any(each.blocks for each in work)
    assert len(work) <= 30


@each_target
def test_pow_is_within_an_ulp(disabled):
    rng, count = np.random.default_rng(2), 20_000
    bases = np.concatenate(
        [abs(any_bits(rng, count, np.float32)), rng.normal(1, 1e-4, count)], dtype=np.float32
    )
    # These exponents spread the results from underflow to overflow.
    exponents = rng.uniform(-155, 135, 2 * count) / np.log2(bases)
    x = np.concatenate([bases, rng.uniform(-9, 9, count)], dtype=np.float32)
    y = np.concatenate([exponents, rng.integers(-50, 50, count)], dtype=np.float32)
    actual = elementwise(ir_math.pow, x, y, disabled=disabled)
    assert_within_ulps(1, actual, np.power(x, y, dtype=np.float64))


@each_target
@each_type
@pytest.mark.parametrize("lanes", [1, 8])
def test_pow_has_the_special_cases_of_c(lanes, dtype, disabled):
    largest_odd = 2 ** (np.finfo(dtype).nmant + 1) - 1
    values = [*special_values(dtype), largest_odd, -largest_odd, largest_odd + 1]
    x, y = np.array(list(itertools.product(values, repeat=2)), dtype).T
    actual = elementwise(ir_math.pow, x, y, lanes=lanes, disabled=disabled)
    # `np.power` has vector code on some processors, which is less exact than C.
    assert_within_ulps(1, actual, np.float_power(x, y))


@each_type
def test_pow_is_exact_where_the_result_is_representable(dtype):
    x = np.arange(-27, 28, dtype=dtype)
    assert_same(elementwise(lambda base: ir_math.pow(base, 5), x), x * x * x * x * x)
