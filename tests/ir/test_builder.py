"""What the builder's constructs mean, checked by compiling and running them."""

import operator

import numpy as np
import pytest

from rushlight.ir.builder import Builder, Variable
from rushlight.ir.types import BOOL, F32, F64, I32, I64, U8
from support.native import WITHOUT_FMA, compiled, elementwise, type_of

each_target = pytest.mark.parametrize("disabled", [(), WITHOUT_FMA], ids=["host", "without_fma"])

FLOATS = np.array([-np.inf, -2.5, -1e-40, -0.0, 0.0, 0.5, 1.5, 3e38, np.inf, np.nan], np.float32)


def pairs(values):
    return np.repeat(values, len(values)), np.tile(values, len(values))


# Control flow


@pytest.mark.parametrize(
    ("start", "stop", "step"), [(0, 5, 1), (2, 11, 3), (2, 12, 3), (-4, 1, 2), (3, 3, 1), (5, 0, 1)]
)
def test_loop_counts_like_range(start, stop, step):
    k = Builder("count", I64.pointer(), I64, I64, I64)
    seen, first, last, stride = k.parameters
    count = Variable(k.index(0))
    with k.loop(last, start=first, step=stride) as i:
        seen[count.value] = i
        count.value += 1
    k.finish(count.value)
    visited = np.zeros(16, np.int64)
    trips = compiled(k)(visited, start, stop, step)
    assert visited[:trips].tolist() == list(range(start, stop, step))


def test_leave_if_leaves_only_the_innermost_loop():
    k = Builder("triangle", I32.pointer())
    (table,) = k.parameters
    with k.loop(4) as row, k.loop(4) as column:
        k.leave_if(column > row)
        table[4 * row + column] = 1
    result = np.zeros((4, 4), np.int32)
    compiled(k)(result)
    np.testing.assert_array_equal(result, np.tri(4))


def test_variables_carry_through_branches_and_repeats():
    k = Builder("collatz", I64)
    n, steps = Variable(k.parameters[0]), Variable(k.index(0))
    with k.repeat():
        k.leave_if(n.value.equals(1))
        with k.when((n.value & 1).equals(0)):
            n.value //= 2
        with k.otherwise():
            n.value = 3 * n.value + 1
        steps.value += 1
    k.finish(steps.value)
    assert list(map(compiled(k), [1, 6, 27])) == [0, 8, 111]


def test_value_read_from_a_variable_survives_assignment():
    k = Builder("snapshot", I64)
    variable = Variable(k.parameters[0])
    before = variable.value
    variable.value = 100
    k.finish(variable.value - before)
    assert compiled(k)(1) == 99


def test_finish_returns_from_inside_a_loop():
    k = Builder("find", I64.pointer(), I64)
    data, wanted = k.parameters
    with k.loop(4) as i, k.when(data[i].equals(wanted)):
        k.finish(i)
    k.finish(-1)
    find, values = compiled(k), np.array([5, 7, 7, 9], np.int64)
    assert [find(values, each) for each in (5, 7, 9, 8)] == [0, 1, 3, -1]


@pytest.mark.parametrize("lanes", [1, 8])
def test_any_sees_every_lane(lanes):
    k = Builder("has_lane", I64)
    k.finish(k.any(k.lane_numbers(lanes).equals(k.parameters[0])))
    assert list(map(compiled(k), range(-1, lanes + 1))) == [0, *[1] * lanes, 0]


# Masks and lanes


@each_target
@pytest.mark.parametrize("lanes", [2, 8])
def test_masked_lanes_read_as_zero_and_are_not_written(lanes, disabled):
    k = Builder("tail", F32.pointer(), F32.pointer(), I64)
    data, loaded, count = k.parameters
    mask = k.lane_numbers(lanes) < count
    loaded.store(data.load(lanes, mask))
    data.store(-data.load(lanes), mask)
    run = compiled(k, disabled)
    for active in range(lanes + 1):
        values, copy = np.ones(lanes, np.float32), np.full(lanes, np.nan, np.float32)
        run(values, copy, active)
        assert copy.tolist() == [1] * active + [0] * (lanes - active)
        assert values.tolist() == [-1] * active + [1] * (lanes - active)


@each_target
def test_gather_and_scatter_skip_masked_offsets(disabled):
    k = Builder("permute", F32.pointer(), I64.pointer(), F32.pointer(), F32.pointer())
    source, positions, gathered, scattered = k.parameters
    offsets = positions.load(4)
    gathered.store(source.gather(offsets, offsets < 4))
    scattered.scatter(offsets, source.load(4), offsets < 4)
    outputs = np.full((2, 4), -1, np.float32)
    compiled(k, disabled)(np.float32([10, 20, 30, 40]), np.int64([3, 4, 0, 1]), *outputs)
    assert outputs.tolist() == [[40, 0, 10, 20], [30, 40, -1, 10]]


def test_shuffle_numbers_the_second_vector_after_the_first():
    x, y = np.int32([0, 1, 2, 3]), np.int32([10, 11, 12, 13])
    result = elementwise(lambda a, b: a.shuffle(b, [7, 0, 4, 2]), x, y, lanes=4)
    assert result.tolist() == [13, 0, 10, 2]


def test_scalar_is_broadcast_beside_a_vector():
    x = np.int32([5, 6, 7, 8])
    assert elementwise(lambda a: a - a.lane(2), x, lanes=4).tolist() == [-2, -1, 0, 1]
    assert elementwise(lambda a: (a.lane(0) > 5).select(a, 9), x, lanes=2).tolist() == [9, 9, 7, 8]


# Arithmetic


@pytest.mark.parametrize(
    "values", [FLOATS, np.int32([-(2**31), -1, 0, 7]), np.uint32([0, 7, 2**31, 2**32 - 1])]
)
@pytest.mark.parametrize(
    ("built", "expected"),
    [
        *((each, each) for each in (operator.lt, operator.le, operator.gt, operator.ge)),
        (lambda a, b: a.equals(b), operator.eq),
        (lambda a, b: a.differs(b), operator.ne),
        (lambda a, b: ~(a < b), lambda a, b: ~(a < b)),
    ],
)
def test_comparison_respects_nan_and_signedness(built, expected, values):
    x, y = pairs(values)
    result = elementwise(lambda a, b: built(a, b).to(U8), x, y, result=np.uint8)
    np.testing.assert_array_equal(result, expected(x, y))


def test_clamping_keeps_nan():
    result = elementwise(lambda a: a.at_least(-1).at_most(1), FLOATS)
    np.testing.assert_array_equal(result, np.clip(FLOATS, -1, 1))


def test_integer_division_rounds_toward_zero():
    x, y = np.int32([7, -7, 7, -7]), np.int32([2, 2, -2, -2])
    assert elementwise(operator.floordiv, x, y, lanes=4).tolist() == [3, -3, -3, 3]
    assert elementwise(operator.mod, x, y, lanes=4).tolist() == [1, -1, 1, -1]


@pytest.mark.parametrize("dtype", [np.int32, np.uint32])
def test_right_shift_extends_only_a_sign(dtype):
    x = np.int32([-16, 16]).view(dtype)
    np.testing.assert_array_equal(elementwise(lambda a: a >> 2, x), x >> 2)


@pytest.mark.parametrize(
    "formula",
    [lambda a: (a + 1e8) - 1e8, lambda a: a - a, lambda a: a * 0, lambda a: a + 0, operator.neg],
)
def test_float_arithmetic_is_not_simplified(formula):
    with np.errstate(invalid="ignore"):
        expected = formula(FLOATS)
    assert list(map(repr, elementwise(formula, FLOATS))) == list(map(repr, expected))


@each_target
def test_product_and_sum_are_not_fused_unasked(disabled):
    x = np.float32([1 + 2**-12])
    assert elementwise(lambda a: a * a - 1, x, disabled=disabled) == 2**-11


# Conversions


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        (np.int8([-128, -1, 127]), np.int64),
        (np.int8([-128, -1, 127]), np.uint32),
        (np.uint8([0, 128, 255]), np.int32),
        (np.int64([-1, 256, 2**40 + 3]), np.uint8),
        (np.int32([-1, 5]), np.uint32),
        (np.int64([-(2**63), -1, 2**24 + 1, 2**24 + 3]), np.float32),
        (np.uint32([0, 2**31, 2**32 - 1]), np.float32),
        (np.uint64([2**63, 2**64 - 1]), np.float64),
        (np.float32([-2.9, -0.5, 0.5, 2.9, 2e9]), np.int32),
        (np.float64([-(2.0**63), 2.0**62]), np.int64),
        (np.float32([0.9, 127, 128, 200.5, 255]), np.uint8),
        (np.float64([0.9, 2**31, 2**32 - 1]), np.uint32),
        (np.float64([0.1, 1 + 2**-24, 1e-40, -np.inf, np.nan]), np.float32),
        (FLOATS, np.float64),
    ],
    ids=lambda each: each.dtype.name if isinstance(each, np.ndarray) else each.__name__,
)
def test_conversion_matches_numpy(values, dtype):
    result = elementwise(lambda a: a.to(type_of(dtype)), values, result=dtype)
    np.testing.assert_array_equal(result, values.astype(dtype))


def test_truth_is_anything_but_zero_and_converts_to_one():
    result = elementwise(lambda a: a.to(BOOL).to(F32), FLOATS)
    np.testing.assert_array_equal(result, FLOATS != 0)


def test_unrepresentable_float_becomes_an_integer_that_can_be_bounded():
    x = np.float32([np.nan, np.inf, -np.inf, 1e30])
    result = elementwise(lambda a: a.to(I32).at_least(0).at_most(9), x, result=np.int32)
    assert set(result) <= set(range(10))


def test_reinterpret_keeps_the_bits():
    result = elementwise(lambda a: a.reinterpret(I32), FLOATS, result=np.int32)
    assert result.tobytes() == FLOATS.tobytes()


# Literals


@pytest.mark.parametrize("lanes", [1, 4])
@pytest.mark.parametrize(
    ("dtype", "numbers"),
    [
        (np.float32, [0.1, 1 / 3, -0.0, 1e-45, 1e-50, 3.4028235e38, 1e39, 2**24 + 1, np.nan]),
        (np.float64, [0.1, 1 + 2**-52, -0.0, 5e-324, 1.7976931348623157e308, -np.inf, np.nan]),
        (np.int64, [-(2**63), -1, 2**53 + 1, 2**63 - 1]),
        (np.uint64, [0, 2**63, 2**64 - 1]),
        (np.uint8, [0, 128, 255]),
    ],
)
def test_literal_is_exact(dtype, numbers, lanes):
    element = type_of(dtype)
    k = Builder("literals", element.pointer())
    for position, number in enumerate(numbers):
        k.parameters[0][position * lanes] = k.constant(number, element.vector(lanes))
    result = np.zeros(len(numbers) * lanes, dtype)
    compiled(k)(result)
    with np.errstate(over="ignore"):
        assert result.tobytes() == np.array(numbers, dtype).repeat(lanes).tobytes()


# Mistakes


def test_python_cannot_branch_on_a_value():
    (x,) = Builder("branch", F32).parameters
    with pytest.raises(TypeError, match="`when` or `select`"):
        bool(x < 0)


def test_types_do_not_mix():
    single, double = Builder("mix", F32, F64).parameters
    with pytest.raises(AssertionError, match="mixed types"):
        single + double


def test_otherwise_needs_a_when():
    k = Builder("stray")
    k.finish()
    with pytest.raises(AssertionError, match="must follow `when`"), k.otherwise():
        pass
