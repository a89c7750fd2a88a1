import copy
import math
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import rushlight as rl
from rushlight import ExpressionError, expression
from rushlight.backends.interface import built
from rushlight.expression import _functions
from support.schedules import kernels_of


@pytest.fixture(autouse=True)
def _forget_registered_functions():
    yield
    for name in _functions.known.keys() - _functions.BUILT_IN.keys():
        del _functions.known[name]


def assert_close(tensor, expected):
    assert tensor.shape == np.shape(expected)
    np.testing.assert_allclose(tensor.tolist(), expected, rtol=1e-5, atol=1e-6)


def test_the_docs_list_every_function():
    page = (Path(__file__).parents[2] / "docs" / "expressions.md").read_text()
    rows = re.findall(r"^\| (\d) \| (.*) \|$", page, re.MULTILINE)
    listed = {name: int(count) for count, row in rows for name in re.findall(r"`(\w+)", row)}
    assert listed == {name: len(x.parameters) for name, x in _functions.BUILT_IN.items()}


def test_values_and_gradients(engine):
    a, b = np.array([[0.5], [-1.0]]), np.array([1.0, 2.0, 3.0])
    x, y = (rl.tensor(each, dtype=rl.float32, requires_grad=True) for each in (a, b))
    f, weights = expression("tanh(a * b) + sqrt(4)"), np.arange(6.0).reshape(2, 3)
    result, slope = f(b=y, a=x), f.derivative("a")(x, y)
    result.backward(rl.tensor(weights, dtype=rl.float32))
    folds = expression("sum(I[j] * w ** j) / len(I) + prod(I[j])")
    mixed = folds(y, x, y, w=2.0)
    constant = expression("a + 1").derivative("a")(y)
    assert_close(result, np.tanh(a * b) + 2)
    assert_close(slope, b / np.cosh(a * b) ** 2)
    assert_close(x.grad, (weights * b / np.cosh(a * b) ** 2).sum(1, keepdims=True))
    assert_close(mixed, (5 * b + 2 * a) / 3 + a * b * b)
    assert_close(constant, np.ones(3))
    assert result.device == constant.device == x.device


@pytest.mark.parametrize(
    "text",
    [
        "tanh(a * b) + 2",
        "sqrt(2) * a / sigmoid(b) ** exp(1)",
        "d = a - b; where(0 < d < 1, d * d, maximum(d, 0.5)) + (a > b)",
        "sum(I[j] * I[j]) + prod(I[j] + a)",
        " + ".join(["a * b"] + [f"sin(a + {n})" for n in range(18)]),
    ],
    ids=range(5),
)
@pytest.mark.parametrize("shape", [(3,), (64, 300)])
def test_an_elementwise_expression_is_one_kernel(text, shape):
    a, b, f = rl.randn(shape), rl.randn(shape), expression(text)
    positions = (a, b, a) if "I" in text else ()
    assert len(kernels_of(lambda: f(*positions, a=a, b=b))) == 1


@pytest.mark.parametrize("name", _functions.BUILT_IN)
def test_each_function_fuses(name):
    inputs = {each: rl.rand(5) for each in _functions.BUILT_IN[name].parameters}
    f = expression(f"2 * {name}({', '.join(inputs)})")
    assert len(kernels_of(lambda: f(**inputs))) == 1


def test_broadcasting_and_derivatives_make_one_kernel_too():
    a, b, f = rl.randn(5, 1), rl.randn(7), expression("tanh(exp(a) * b) + a")
    assert len(kernels_of(lambda: f(a, b))) == 1
    assert len(kernels_of(lambda: f.derivative("b")(a, b))) == 1
    scale = rl.tensor(2.0, dtype=rl.float64)
    assert len(kernels_of(lambda: f(scale, b))) == len(kernels_of(lambda: f(2.0, b))) == 1
    assert f(scale, b).dtype is b.dtype
    w, bias = rl.randn(1, 7), rl.randn(7)
    slope = expression("a @ w + 2 * b").derivative("b")
    assert len(kernels_of(lambda: slope(a=a, w=w, b=bias))) == 1


def test_small_tensors_compile_one_kernel_whatever_the_numbers():
    f, a = expression("erf(a * b) - cos(a) / 7"), rl.tensor([1.0, 2.0])
    rl.synchronize()
    with rl.settings.override(engine="compiled"):
        before = built.copy()
        results = [f(a, b).tolist()[0] for b in (0.5, 1.5, 2.5)]
    assert (built - before)["plans"] == 1
    assert results == pytest.approx([math.erf(b) - math.cos(1) / 7 for b in (0.5, 1.5, 2.5)])


def test_it_can_be_captured():
    f = expression("a * s + sqrt(s)")
    step = rl.capture(lambda a, s: f(a, s))
    for s in 1.0, 4.0, 9.0, 16.0, 25.0:
        assert step(rl.tensor([2.0]), s).tolist() == [2 * s + math.sqrt(s)]


def test_matrix_products():
    x, w, b = rl.randn(2, 3), rl.randn(3, 4), rl.randn(4)
    f = expression("tanh(2 * x @ w + b)")
    assert rl.allclose(f(x=x, w=w, b=b), rl.tanh(2 * x @ w + b))
    assert rl.allclose(f.derivative("b")(x=x, w=w, b=b), 1 - rl.tanh(2 * x @ w + b) ** 2)
    with pytest.raises(ExpressionError, match="passes through @"):
        f.derivative("w")
    with pytest.raises(ExpressionError, match="passes through @"):
        expression("sum(I[j] @ w)").derivative(0)
    with pytest.raises(RuntimeError, match="at least one dimension"):
        expression("2 @ 3")()


def test_types():
    wide, whole = rl.tensor([1.0], dtype=rl.float64), rl.tensor([3], dtype=rl.int32)
    exact = expression("a * sqrt(2) + n / 7 + log(n) + where(a > 0, 0.1, 1) + (a > 0) * 0.3")
    expected = math.sqrt(2) + 3 / 7 + math.log(3) + 0.1 + 0.3
    assert exact(wide, whole).item() == pytest.approx(expected, rel=1e-15)
    kept = expression("maximum(n, 0) // 2 + abs(-n) - (n > 0)")(whole)
    assert (kept.dtype, kept.item()) == (rl.int32, 3)
    assert expression("-(n > 0) - (n > 1)")(whole).item() == -2
    assert expression("n > 0")(whole).dtype is rl.bool
    assert expression("a * n").derivative("a")(wide, whole).dtype is rl.float64


def test_narrow_and_complex_types():
    f, z = expression("sqrt(2) * a * a + b"), rl.tensor([1 + 2j], dtype=rl.complex128)
    assert f(z, 0.1j).item() == pytest.approx(math.sqrt(2) * (-3 + 4j) + 0.1j, rel=1e-15)
    assert f.derivative("a")(z, 1).item() == pytest.approx(math.sqrt(8) * (1 + 2j), rel=1e-15)
    assert f(rl.ones(2, dtype=rl.bfloat16), 0.5).dtype is rl.bfloat16


def test_higher_orders_of_autograd():
    a = rl.tensor([0.5, 2.0], requires_grad=True)
    f = expression("a ** 3 * sin(a)")
    (first,) = rl.autograd.grad(f(a).sum(), a, create_graph=True)
    (second,) = rl.autograd.grad(first.sum(), a)
    assert_close(second, f.derivative("a").derivative("a")(a).tolist())


def test_a_result_never_shares_an_input():
    a, b = rl.ones(2), rl.ones(2)
    expression("a")(a).zero_()
    expression("a * b").derivative("a")(a, b).zero_()
    expression("a * b").derivative("b")(a[:1], b).add_(1)
    assert a.tolist() == b.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("9**9**9**9", math.inf),
        ("-1 / 0", -math.inf),
        ("1 % 0", math.nan),
        ("(-8) ** 0.5", math.nan),
        ("2 ** -1", 0.5),
        ("2 ** 62 + 1", 2**62 + 1),
        ("2 ** 64", 2.0**64),
        ("9" * 5000, math.inf),
        ("1_000 + .5e1", 1005),
        ("~True", False),
    ],
    ids=lambda each: str(each)[:12],
)
def test_plain_numbers(text, value):
    np.testing.assert_equal(expression(text)().item(), value)
    np.testing.assert_equal(
        expression(f"x * ({text})").derivative("x")(1.0).item(), np.float32(value)
    )


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("", 1, "found the end"),
        ("a + * b", 5, "expected a number, a name or '\\('"),
        ("a b", 3, "expected an operator"),
        ("2a", 2, "expected an operator"),
        ("a ^ 2", 3, r"write a power as \*\*"),
        ("a if b else c", 3, "use where"),
        ("(a + b", 7, r"expected '\)'"),
        ("1 + sigmod(a)", 5, "did you mean 'sigmoid'"),
        ("pow(a)", 1, "takes 2 arguments, not 1"),
        ("a + I[j]", 5, "only inside sum"),
        ("t = I[j]; 2 * t", 15, "only inside sum"),
        ("sum(a)", 1, "not over elements"),
        ("I[-1]", 3, "a position is"),
        ("i99999999999", 1, "below a million"),
        ("a = a + 1; a", 1, "already has a meaning"),
        ("a = 1", 6, "and then the result"),
        ("a +\n  $", 3, "line 2, column 3"),
        ("a.real", 2, "expected an operator"),
        ("__import__('os')", 1, "no function"),
        ("max(a, b)", 1, "did you mean 'maximum'"),
        ("ln(a)", 1, "did you mean 'log'"),
    ],
)
def test_an_error_points_at_its_column(text, column, message):
    with pytest.raises(ExpressionError, match=message) as raised:
        expression(text)
    *_, excerpt, pointer = str(raised.value).splitlines()
    assert raised.value.column == column == len(pointer) - 2
    assert excerpt[2:] == text.rpartition("\n")[2]


@pytest.mark.parametrize(("start", "end"), [("(", ")"), ("-", ""), ("abs(", ")"), ("a**", "")])
def test_the_limit_on_nesting(start, end):
    deepest = expression(start * 64 + "a" + end * 64)
    assert expression(str(deepest)) == deepest
    for levels in 65, 3000:
        with pytest.raises(ExpressionError, match="nested more than 64"):
            expression(start * levels + "a" + end * levels)


def test_the_limit_on_length():
    with pytest.raises(ExpressionError, match="limit is 20,000") as raised:
        expression("a+" * 10**7 + "a")
    assert len(str(raised.value)) < 300
    with pytest.raises(ExpressionError, match="when printed"):
        expression("a+" * 9000 + "a")


def test_long_and_deep_expressions_need_no_recursion():
    long = expression(" + ".join(["a"] * 5000))
    assert (long(1).item(), str(long.derivative("a"))) == (5000, "5000")
    steps = "".join(f"v{n + 1} = -abs(v{n}); " for n in range(500))
    doubling = "".join(f"v{n + 1} = v{n} * v{n}; " for n in range(200))
    for text in steps + "v500", doubling + "v200":
        f = expression(text)
        assert expression(str(f)) == f == pickle.loads(pickle.dumps(f))
        assert abs(f(1.0).item()) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: expression("a + b")(a=1, bb=2), "needs the input 'b', and has no use for 'bb'"),
        (lambda: expression("b - a")(1, 2), "in doubt"),
        (lambda: expression("a + b")(1, 2, 3), "but got more"),
        (lambda: expression("a + b")(1, a=2), "but got more"),
        (lambda: expression("i2")(1, 2), "at least 3"),
        (lambda: expression("sum(I[j])")(), "at least 1"),
        (lambda: expression("prod(I[j] + a)").derivative("a", count=2)(1, 2, 3, a=1), "needs 2"),
        (lambda: expression("a")("1"), "tensor or a number, not str"),
        (lambda: expression(b"a"), "expected text"),
        (lambda: expression("a", inputs="a"), "sequence of names"),
    ],
)
def test_bad_calls(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_declared_inputs():
    assert expression("b - self", ["self", "b", "unused"])(1, b=5, unused=0).item() == 4
    assert expression("self")(self=3).item() == 3
    with pytest.raises(ExpressionError, match=r"column 5: 'rat' is no input.*'rate'"):
        expression("2 * rat", ["rate"])
    with pytest.raises(ValueError, match="already has a meaning"):
        expression("pi", ["pi"])


@pytest.mark.parametrize(
    ("text", "by", "expected"),
    [
        ("a * a * a", "a", "3 * a * a"),
        ("b - cos(2 * a)", "a", "2 * sin(2 * a)"),
        ("log(a * b)", "a", "b / (a * b)"),
        ("2 ** a", "a", "2 ** a * log(2)"),
        ("a ** 0 + floor(a) * b", "a", "0"),
        ("a / 3", "a", "1 / 3"),
        ("exp(-a ** 2 / 2)", "a", "-a * exp(-a ** 2 / 2)"),
        ("a * b - a * b", "a", "b - b"),
        ("a * (0 * b)", "a", "0 * b"),
        ("where(a > 0, sqrt(a), b)", "a", "where(a > 0, 0.5 / sqrt(a), 0)"),
        ("sum(I[j] + a)", "a", "len(I)"),
        ("prod(I[j])", "i1", "prod(where(j == 1, 1, I[j]))"),
    ],
)
def test_derivatives_are_simplified(text, by, expected):
    assert str(expression(text).derivative(by)) == expected


def test_derivatives_at_awkward_points():
    zero, nan = rl.zeros(1), rl.tensor([math.nan])
    polynomial = expression("sum(I[j] * x ** j)").derivative("x")
    assert polynomial(4, 3, 2, x=zero).item() == 3
    assert expression("prod(I[j])").derivative(1)(2, zero, 5).item() == 10
    assert expression("0 * a * b").derivative("a")(zero, nan).isnan()
    assert expression("a + b").derivative("a")(zero, nan).item() == 1
    assert expression("relu(a) + relu(a + 1)").derivative("a")(1.0).item() == 2


def test_refused_derivatives():
    with pytest.raises(ExpressionError, match="did you mean 'rate'"):
        expression("rate * 2").derivative("rat")
    with pytest.raises(ExpressionError, match="no input"):
        expression("i0").derivative(1)
    with pytest.raises(ExpressionError, match="pass count="):
        expression("prod(I[j] + a)").derivative("a")
    with pytest.raises(ExpressionError, match="too long"):
        expression("prod(I[j] + a)").derivative("a", count=10**9)


def test_repeated_derivatives_are_right_until_they_are_refused():
    f = expression("tanh(a)")
    for _ in range(9):
        f = f.derivative("a")
    assert expression(str(f)) == f
    assert f(0.0).item() == 7936  # the fifth tangent number

    def differentiate_for_ever(f):
        while True:
            f = f.derivative("a")

    with pytest.raises(ExpressionError, match="limit is 20,000"):
        differentiate_for_ever(expression("a ** a / sigmoid(sin(a) * exp(a))"))


def test_registered_functions():
    expression.register("mix", lambda p, q, scale=2: scale * p * q, ["2 * q", None])
    expression.register("grow", rl.exp, "grow(input)")
    f = expression("mix(grow(a), b)")
    expression.register("mix", lambda p, q: p - q)
    a = rl.zeros(1, requires_grad=True)
    f(a, 3).backward()
    assert (a.grad.item(), f.derivative("a")(a, 3).item()) == (6, 6)
    assert expression("mix(a, 1)")(a).item() == -1
    with pytest.raises(ExpressionError, match="that of mix by q is not known"):
        f.derivative("b")


@pytest.mark.parametrize(
    ("name", "function", "derivatives", "message"),
    [
        ("tanh", rl.tanh, None, "built in"),
        ("two words", rl.tanh, None, "not a name"),
        ("f", lambda *x: x[0], None, "named parameter"),
        ("f", lambda x, y: x, "1", "one derivative as text for each"),
        ("f", lambda x: x, "2 * y", "column 5: 'y' is no input"),
    ],
)
def test_bad_registrations(name, function, derivatives, message):
    with pytest.raises(ValueError, match=message):
        expression.register(name, function, derivatives)
    assert _functions.known == _functions.BUILT_IN


def test_a_copy_of_a_derivative_keeps_its_inputs():
    slope = expression("a + 2 * b").derivative("b")
    for twin in copy.deepcopy(slope), pickle.loads(pickle.dumps(slope)):
        assert (twin, twin(rl.zeros(2), 1).tolist()) == (slope, [2, 2])


def test_a_derivative_does_not_wrap_in_a_narrow_integer_type():
    a, b = rl.tensor([200], dtype=rl.uint8), rl.tensor([20], dtype=rl.uint8)
    assert rl.expression("a / b").derivative("b")(a, b).tolist() == [-0.5]
    assert rl.expression("a ** 3 * (b & 4)").derivative("a")(a, b).tolist() == [480_000]
