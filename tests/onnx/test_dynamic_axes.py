"""A dynamic axis is right at every size, or is refused."""

import math

import numpy as np
import pytest

import rushlight as rl
import rushlight.nn.functional as F
from rushlight import nn
from rushlight.export import Dim, dims
from support.exporting import assert_agrees


def exported(function, size=6, dim=Dim.DYNAMIC):
    return rl.onnx.export(function, (rl.randn(size, 4),), dynamic_shapes=({0: dim},))


def dimensions(values):
    return [
        [x.dim_param or x.dim_value for x in each.type.tensor_type.shape.dim] for each in values
    ]


def written(x):
    y = x.new_zeros(len(x) + 1, 4)
    y[1:, ::2] = x[:, 1::2]
    y[-1] += 1
    return y


FOLLOWED = {
    "mean": lambda x: (x.mean(0), x.mean(), x.var(), x.sum() / len(x) ** 2),
    "root": lambda x: x * -(len(x) ** -0.5) + math.sqrt(2 * len(x) + 1) + len(x) * 0.1,
    "ends": lambda x: (x[-1], x[1:] - x[:-1], x.flip(0), x.roll(1, 0)),
    "halves": lambda x: (x[: len(x) // 2], x[len(x) // 2 :], x[::2], x[1::2], x[::3]),
    "square": lambda x: ((x @ x.T).triu(1).view(-1), (x @ x.T).diagonal(), rl.eye(len(x))),
    "order": lambda x: (x.sort(0).indices, x.argmax(0), x.cumsum(0), x.topk(2, 1).values),
    "indices": lambda x: x[rl.arange(len(x)), x.argmax(1)],
    "size": lambda x: rl.tensor([len(x)]) + rl.tensor(x.numel()),
    "padding": lambda x: (F.pad(x, (0, 0, 1, len(x))), x.repeat(2, 1), x.view(-1).unfold(0, 3, 2)),
    "writes": written,
}


@pytest.mark.parametrize("name", FOLLOWED)
def test_numbers_that_follow_the_size(name):
    program = exported(FOLLOWED[name])
    assert_agrees(program, FOLLOWED[name], *((rl.randn(n, 4),) for n in (1, 2, 11, 46, 101)))


REFUSED = {
    "a loop": (lambda x: sum(row for row in x), "Python loop"),
    "a table": (lambda x: x * rl.tensor(np.arange(len(x)))[:, None], "constants"),
    "a logarithm": (lambda x: x * math.log(len(x)), "no simple formula"),
    "a parity": (lambda x: x.sin() if len(x) % 2 else x.cos(), "something else"),
    "a far threshold": (lambda x: x * 2 if len(x) > 5000 else x, "at n = 65537"),
    "a crop": (lambda x: x[-100:] * 2, "at n = 131"),
    "a window below a limit": (lambda x: (x + rl.ones(120, 4)[: len(x)])[-110:], "something else"),
    "a slice that may be short": (lambda x: x[:3] * 2, "at n = 1 "),
    "a squeeze": (lambda x: x.squeeze(), "at n = 1 "),
    "the example alone": (lambda x: x + (len(x) == 6), "something else|no simple formula"),
    "a fixed shape": (lambda x: x.view(24), "too few sizes of 'n'.*RuntimeError"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_one_graph_cannot_do_is_refused(name):
    function, message = REFUSED[name]
    with pytest.raises(rl.onnx.OnnxExporterError, match=message):
        exported(function, dim="n")


def test_bounds_keep_out_the_sizes_that_differ():
    def model(x):
        return x[-100:].squeeze() * 2

    assert_agrees(exported(model, dim=Dim("n", min=2, max=100)), model, (rl.randn(100, 4),))
    with pytest.raises(rl.onnx.OnnxExporterError, match="at n = 101"):
        exported(model, dim=Dim("n", min=2, max=101))


def test_a_model_that_needs_multiples():
    def model(x):
        return x.view(len(x) // 16, 64).sum(1)

    assert_agrees(exported(model, size=32), model, (rl.randn(16, 4),), (rl.randn(112, 4),))


def test_a_size_that_is_1_near_the_example():
    def model(x):
        return F.conv2d(x[None, None], rl.ones(2, 1, 1, 4), stride=100).softmax(2)

    assert_agrees(exported(model), model, (rl.randn(2, 4),), (rl.randn(250, 4),))


def test_auto_leaves_static_what_must_be():
    program = rl.onnx.export(nn.Linear(4, 2), rl.randn(3, 4), dynamic_shapes=[[Dim.AUTO] * 2])
    assert dimensions(program.model_proto.graph.input) == [["input_axis_0", 4]]


@pytest.mark.parametrize("example", [(1, 1), (3, 3), (2, 5)])
def test_axes_that_must_be_equal_are_found(example):
    def model(x, mask):
        return rl.stack([x, mask.T]).mean(2)

    axes, names = {"x": [0, 1], "mask": [0, 1]}, ["x_axis_0", "x_axis_1"]
    program = rl.onnx.export(model, (rl.randn(example), rl.randn(example).T), dynamic_axes=axes)
    assert_agrees(program, model, (rl.randn(9, 13), rl.randn(13, 9)))
    assert dimensions(program.model_proto.graph.input) == [names, names[::-1]]


def test_the_file_names_its_axes():
    def model(pair, *, scale):
        return pair["a"] * scale, pair["b"].flatten(), pair["b"][1:]

    rows, columns = dims("rows", "columns")
    program = rl.onnx.export(
        model,
        ({"a": rl.ones(2, 3), "b": rl.ones(2, 5)},),
        kwargs={"scale": 2},
        dynamic_shapes={"pair": {"a": {0: rows, 1: Dim.STATIC}, "b": (rows, columns)}},
        dynamic_axes={"output_1": {0: "all"}},
    )
    graph = program.model_proto.graph
    assert dimensions(graph.input) == [["rows", 3], ["rows", "columns"]]
    assert dimensions(graph.output) == [["rows", 3], ["all"], ["output_2_axis_0", "columns"]]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"dynamic_axes": {"inptu": [0]}}, ValueError, "did you mean 'input'"),
        ({"dynamic_axes": {"input": [2]}}, ValueError, "no axis 2"),
        ({"dynamic_axes": {"input": {0: "n", 1: "n"}}}, ValueError, "must have one size"),
        ({"dynamic_shapes": ({0: 1.5},)}, TypeError, "needs a name or Dim"),
        ({"dynamic_shapes": ({0: Dim("n", min=5)},)}, ValueError, "not between 5"),
        ({"dynamic_shapes": {"x": {0: "n"}}}, ValueError, "does not nest"),
        ({"dynamic_shapes": (None, None)}, ValueError, "does not nest"),
    ],
)
def test_bad_declarations_are_named(options, error, message):
    with pytest.raises(error, match=message):
        rl.onnx.export(nn.Linear(4, 2), (rl.randn(3, 4),), **options)
