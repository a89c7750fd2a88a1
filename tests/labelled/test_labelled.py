import copy
import operator
import pickle

import numpy as np
import pytest

import rushlight as rl
from rushlight.labelled import LabelledTensor

VALUES = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
LABELS = {"city": ("Oslo", "Lisbon"), "year": (2019, 2020, 2021)}


def cube(requires_grad=False):
    tensor = rl.tensor(VALUES, requires_grad=requires_grad)
    return LabelledTensor(tensor, ("city", "year", "sample"), LABELS)


def vector(values, labels, name="year"):
    return LabelledTensor(rl.tensor(values), [name], {name: labels})


def assert_holds(result, names, values):
    assert result.names == names
    np.testing.assert_allclose(result.tensor.tolist(), values, rtol=1e-6)


def test_labels_become_tuples_of_plain_values():
    tensor = rl.zeros(2, 2, 2)
    given = {"a": np.array(["x", "y"]), "b": rl.tensor([5, 7]), "c": None}
    made = LabelledTensor(tensor, ["a", "b", "c"], given)
    assert made.tensor is tensor
    assert (made.names, repr(made.labels)) == (("a", "b", "c"), "{'a': ('x', 'y'), 'b': (5, 7)}")


@pytest.mark.parametrize(
    ("names", "labels", "error", "message"),
    [
        (["a"], None, ValueError, "needs 2 names"),
        ("ab", None, TypeError, "sequence of strings"),
        (["a", "a"], None, ValueError, "appears twice"),
        (["row", "b"], {"rwo": [1, 2]}, KeyError, "did you mean 'row'"),
        (["a", "b"], {"a": [1]}, ValueError, "number 1, but the axis has size 2"),
        (["a", "b"], {"a": "xy"}, TypeError, "must be a sequence"),
        (["a", "b"], {"a": {1, 2}}, TypeError, "must be a sequence"),
        (["a", "b"], {"a": [[1], [2]]}, TypeError, "hashable"),
        (["a", "b"], {"a": [1, float("nan")]}, ValueError, "NaN"),
        (["a", "b"], [[1, 2], [1, 2]], TypeError, "must be a dict"),
    ],
)
def test_bad_names_and_labels_are_refused(names, labels, error, message):
    with pytest.raises(error, match=message):
        LabelledTensor(rl.zeros(2, 2), names, labels)


def test_selection_and_its_gradient(engine):
    whole = cube(requires_grad=True)
    chosen = whole.sel(year=[2021, 2019, 2021], city="Lisbon").isel(sample=slice(1, 3))
    weights = rl.tensor([[1.0, 2], [3, 4], [5, 6]])
    (chosen * LabelledTensor(weights, ["year", "sample"])).sum().backward()
    expected = np.zeros_like(VALUES)
    expected[1, 0, 1:3], expected[1, 2, 1:3] = [3, 4], [6, 8]
    assert_holds(chosen, ("year", "sample"), VALUES[1, [2, 0, 2], 1:3])
    assert_holds(whole.grad, whole.names, expected)
    assert (chosen.labels, whole.grad.labels) == ({"year": (2021, 2019, 2021)}, LABELS)
    assert chosen.device == whole.device


def test_each_kind_of_key():
    whole = cube()
    assert_holds(whole.sel(year=slice(2020, 2021)), whole.names, VALUES[:, 1:])
    assert_holds(whole["Oslo", :2020], ("year", "sample"), VALUES[0, :2])
    assert_holds(whole[:, ::2, :], whole.names, VALUES[:, ::2])
    assert_holds(whole.sel({"year": np.int64(2020)}), ("city", "sample"), VALUES[:, 1])
    assert whole.sel(year=[]).shape == (2, 0, 4)
    lists = whole.isel(city=[1, 0], sample=rl.tensor([-1, 0]))
    assert_holds(lists, whole.names, VALUES[::-1][..., [3, 0]])
    mask = vector([True, False, True], [2020, 2019, 2021])
    assert whole.sel(year=mask).labels["year"] == (2020, 2021)
    assert vector([1, 2], [(0, 1), (1, 0)]).sel(year=(1, 0)).item() == 2


def test_a_range_is_a_view():
    whole = cube()
    whole.sel(year=slice(2020, None)).tensor.zero_()
    assert whole.sum("city", "sample").tensor.tolist() == [VALUES[:, 0].sum(), 0, 0]


@pytest.mark.parametrize(
    ("act", "error", "message"),
    [
        (lambda x: x.sel(city="oslo"), KeyError, "did you mean 'Oslo'"),
        (lambda x: x.sel(city="Quito"), KeyError, "choices are 'Oslo', 'Lisbon'"),
        (lambda x: x.sel(year=2025), KeyError, "the nearest is 2021"),
        (lambda x: x.sel(year="2020"), KeyError, "did you mean 2020"),
        (lambda x: x.sel(yaer=2020), KeyError, "did you mean 'year'"),
        (lambda x: x.sum("citi"), KeyError, "did you mean 'city'"),
        (lambda x: x.sel(sample=0), KeyError, "use isel"),
        (lambda x: x.sel(year=slice(2021, 2019)), ValueError, "swap the ends"),
        (lambda x: x.sel(year=[True, False, True]), TypeError, "must be a labelled tensor"),
        (lambda x: x.sel(year=x > 0), TypeError, "that axis alone"),
        (lambda x: x.isel(year=[0, 0]).sel(year=2019), KeyError, "more than once"),
        (lambda x: x.isel(year=3), IndexError, "out of range for 'year' of size 3"),
        (lambda x: x.isel(city="Oslo"), TypeError, "use sel"),
        (lambda x: x[:, :, :, :], IndexError, "too many"),
        (lambda x: x.rename(city="year"), ValueError, "appears twice"),
        (lambda x: x.map(rl.sum), ValueError, "changed the shape"),
        (lambda x: x + x.isel(year=[0]), ValueError, "only one operand has the label 2020"),
        (lambda x: x.isel(year=[0]) + x, ValueError, "only one operand has the label 2020"),
        (lambda x: x + x.isel(sample=[0]), ValueError, "sizes 4 and 1"),
        (lambda x: x.isel(city=[0, 0, 1]) + x.isel(city=[0, 1, 1]), ValueError, "repeat"),
        (lambda x: x + x.tensor, TypeError, "no axis names"),
        (lambda x: x.tensor * x, TypeError, "no axis names"),
        (lambda x: VALUES - x, TypeError, "no axis names"),
        (list, TypeError, "not iterable"),
    ],
)
def test_mistakes_are_named(act, error, message):
    with pytest.raises(error, match=message):
        act(cube())


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "var", "std", "min", "max"])
def test_reductions(name):
    options = {"ddof": 1} if name in ("var", "std") else {}
    reduced = getattr(cube() + 1, name)("sample", "city")
    assert_holds(reduced, ("year",), getattr(VALUES + 1, name)((0, 2), **options))
    assert reduced.labels == {"year": LABELS["year"]}
    assert_holds(getattr(cube() + 1, name)(), (), getattr(VALUES + 1, name)(**options))


def test_truth_values():
    assert (cube() > 20).any("year", "sample").tensor.tolist() == [False, True]
    assert ((cube() >= 0) & ~(cube() == 99)).all()


def test_transposing_and_renaming():
    assert_holds(cube().transpose(), ("sample", "year", "city"), VALUES.T)
    moved = cube().transpose("year").rename(year="when")
    assert_holds(moved, ("when", "city", "sample"), VALUES.transpose(1, 0, 2))
    assert moved.labels["when"] == LABELS["year"]


def test_arithmetic_matches_names_and_labels(engine):
    shuffled = cube().transpose().sel(year=[2021, 2019, 2020])
    outer = vector([1.0, 2.0], ["a", "b"], "kind")
    result = (cube() * 3 - shuffled) * outer
    assert_holds(result, ("city", "year", "sample", "kind"), 2 * VALUES[..., None] * [1, 2])
    assert result.labels == {**LABELS, "kind": ("a", "b")}


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lt"])
@pytest.mark.parametrize("number", [3, np.float32(3), rl.tensor(3.0)], ids=type)
def test_numbers_on_either_side(name, number):
    op, values = getattr(operator, name), np.array([2.0, 5.0])
    assert_holds(op(vector([2.0, 5.0], [1, 2]), number), ("year",), op(values, 3))
    assert_holds(op(number, vector([2.0, 5.0], [1, 2])), ("year",), op(3, values))


def test_copies_keep_the_labels():
    for copied in copy.deepcopy(cube()), pickle.loads(pickle.dumps(cube())):
        assert_holds(copied, cube().names, VALUES)
        assert copied.labels == LABELS


def test_pages_and_abridging(engine):
    large = LabelledTensor(rl.arange(4000).view(2, 100, 20), ["a", "b", "c"], {"a": ["p", "q"]})
    title, *lines = repr(large).splitlines()
    assert title.startswith("LabelledTensor(a: 2, b: 100, c: 20, dtype=rushlight.int64")
    assert lines[:4] + lines[6:7] + lines[9:12] == [
        "a = p",
        "c       0     1     2  ...    17    18    19",
        "b",
        "0       0     1     2  ...    17    18    19",
        "...   ...   ...   ...  ...   ...   ...   ...",
        "99   1980  1981  1982  ...  1997  1998  1999",
        "",
        "a = q",
    ]


def test_wide_tables_wrap():
    lines = repr(LabelledTensor(rl.arange(60).view(1, 60), ["a", "b"])).splitlines()
    assert max(map(len, lines)) <= 80
    assert [x for line in lines if line[:1] == "0" for x in line.split()[1:]] == [
        str(i) for i in range(60)
    ]


def test_labels_print_harmlessly_and_aligned():
    labels = ["\x1b[2J\n", "東京", "e\u0301", "\u202eab", "x" * 500]
    assert repr(vector([1, 2, 3, 4, 5], labels, "a\tb")).splitlines() == [
        r"LabelledTensor(a\tb: 5, dtype=rushlight.int64)",
        r"a\tb",
        r"\x1b[2J\n                 1",
        "東京                      2",
        "e\u0301                         3",
        r"\u202eab                  4",
        "xxxxxxxxxxxxxxxxxxxxx...  5",
    ]


@pytest.mark.parametrize(
    ("dtype", "text"), [(rl.bfloat16, "1.5000"), (rl.complex64, "1.5000+0.j"), (rl.bool, "True")]
)
def test_other_types_print_as_in_a_tensor(dtype, text):
    assert repr(vector([1.5], ["x"]).to(dtype)).split()[-1] == text


def test_an_empty_tensor_prints_its_sizes():
    assert repr(vector([], [])) == "LabelledTensor(year: 0, dtype=rushlight.float32)"


def test_numpy_and_formats_get_the_numbers():
    np.testing.assert_array_equal(np.asarray(cube()), VALUES, strict=True)
    assert f"{cube().mean():.2f}" == "11.50"
    assert f"{cube()}" == repr(cube())
