"""The arguments of `export`, its file, and what it leaves behind."""

import inspect
import io
import os
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import onnx
import rushlight as rl
from rushlight import nn
from rushlight.onnx import OnnxExporterError, TrainingMode, export
from support.exporting import assert_agrees, ops_of, session_of


def names(values):
    return [each.name for each in values]


def test_it_takes_the_arguments_of_pytorch():
    def described(function):
        parameters = inspect.signature(function).parameters.values()
        return [(x.name, x.kind, getattr(x.default, "name", x.default)) for x in parameters]

    assert described(export) == described(torch.onnx.export)


def test_the_file_has_the_given_names_and_those_of_the_weights(tmp_path):
    model, x = nn.Sequential(nn.Linear(3, 2)), rl.randn(4, 3)
    program = export(model, x, tmp_path / "m.onnx", input_names=["x"], output_names=["y"])
    stored = onnx.load(tmp_path / "m.onnx")
    onnx.checker.check_model(stored, full_check=True)
    assert (names(stored.graph.input), names(stored.graph.output)) == (["x"], ["y"])
    assert names(stored.graph.initializer) == list(model.state_dict())
    assert rl.allclose(program(x)[0], model(x), atol=1e-6)
    export(model, x, stream := io.BytesIO(), input_names=["x"], output_names=["y"])
    assert stream.getvalue() == (tmp_path / "m.onnx").read_bytes()


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError("no space left")

    (path := tmp_path / "m.onnx").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="no space"):
        export(nn.ReLU(), rl.ones(2), path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


def test_weights_as_inputs():
    model, x = nn.Linear(3, 2), rl.randn(4, 3)
    bare = export(model, x, export_params=False)
    both = export(model, x, keep_initializers_as_inputs=True).model_proto.graph
    assert names(bare.model_proto.graph.input) == names(both.input) == ["input", "weight", "bias"]
    assert (len(bare.model_proto.graph.initializer), len(both.initializer)) == (0, 2)
    assert rl.allclose(bare(x, model.weight * 2, model.bias * 2)[0], model(x) * 2, atol=1e-6)


def test_nested_arguments_and_results():
    def model(x, more, unused, scale=1, *, shift=None):
        more[0].add_(1)
        return {"same": x, "sum": (more[0] + more[1]) * scale + shift, "none": None}, x, len(x)

    x, options = rl.randn(2), {"scale": 3, "shift": rl.ones(2)}
    for program in (
        export(model, (x, [x, x], x), kwargs=options),
        export(model, (x, [x, x], x, options), dynamo=False),
    ):
        assert names(program.model_proto.graph.input) == [
            "x",
            "more_0",
            "more_1",
            "unused",
            "shift",
        ]
        found = program(*(rl.full((2,), float(n)) for n in range(5)))
        assert [each.tolist() for each in found] == [[0, 0], [16, 16], [0, 0], 2]
        assert rl.allclose(program(x, shift=x, unused=-x, more=[x, x])[1], 7 * x + 3, atol=1e-6)
        with pytest.raises(TypeError, match="shfit"):
            program(x, [x, x], x, shfit=x)


def test_modes():
    model, x = nn.Sequential(nn.BatchNorm1d(50), nn.Dropout(0.25).eval()), rl.randn(200, 50) + 5
    evaluating, preserved = (export(model, x, training=TrainingMode(mode)) for mode in (0, 1))
    training = export(model, x, training=TrainingMode.TRAINING)
    assert [each.training for each in model.modules()] == [True, True, False]
    assert model[0].num_batches_tracked == 0
    assert not model[0].running_mean.any()

    first, second = training(x)[0], training(x)[0]
    assert abs((first == 0).float().mean() - 0.25) < 0.02
    assert not first.equal(second)
    assert rl.allclose(first, model(x) * (first != 0) / 0.75, atol=1e-5)
    assert_agrees(
        preserved, lambda x: rl.nn.functional.batch_norm(x, None, None, training=True), (x,)
    )
    assert_agrees(evaluating, nn.BatchNorm1d(50).eval(), (x,))


def test_random_numbers_are_drawn_at_each_run():
    program = export(lambda x: (rl.randn_like(x), rl.randint(4, x.shape)), rl.zeros(20_000))
    normal, whole = program(rl.zeros(20_000))
    assert abs(normal.mean()) < 0.05
    assert abs(normal.std() - 1) < 0.05
    assert (abs(whole.bincount() - 5000) < 400).all()


class Remembering(nn.Module):
    def __init__(self):
        super().__init__()
        self.ramp = None
        self.register_buffer("calls", rl.zeros(()))

    def forward(self, x):
        if self.ramp is None:
            self.ramp = rl.arange(len(x))
        self.calls += 1
        return x * self.ramp + self.calls + rl.onnx.is_in_onnx_export()


def test_the_model_is_left_as_it_was():
    model, seen = Remembering(), []
    model.register_forward_hook(lambda module, args, output: seen.append(output))
    with pytest.warns(UserWarning, match="changes a parameter or buffer"):
        program = export(model, rl.ones(3), dynamic_axes={"x": [0]})
    assert program(rl.ones(4))[0].tolist() == [2, 3, 4, 5]
    assert seen[0].tolist() == [2, 3, 4]
    assert model(rl.ones(2)).tolist() == [1, 2]


def test_an_index_out_of_range_stays_an_error():
    session = session_of(export(lambda x, i: x[i], (rl.ones(3), rl.tensor([0, 2]))))
    with pytest.raises(Exception, match="out of data bounds"):
        session.run(None, {"x": np.ones(3, np.float32), "i": np.array([0, 3])})


def test_float16():
    program = export(
        nn.Sequential(nn.Conv2d(1, 2, 3), nn.ReLU()).half(), rl.ones(1, 1, 4, 4).half()
    )
    assert program(rl.ones(1, 1, 4, 4).half())[0].dtype is rl.float16
    assert "Conv" in ops_of(program)


@pytest.mark.parametrize(
    ("model", "options", "error", "message"),
    [
        (
            lambda x: x if x.sum() > 0 else -x,
            {},
            OnnxExporterError,
            r"test_export.py:\d+ needs the",
        ),
        (lambda x: x[x > 0], {}, OnnxExporterError, "needs the value of a tensor"),
        (lambda x: x.numpy(), {}, OnnxExporterError, "needs the value of a tensor"),
        (lambda x: x.cumprod(0), {}, OnnxExporterError, "the op cumprod has no translation"),
        (lambda x: "text", {}, OnnxExporterError, "returns a str"),
        (lambda x: None, {}, OnnxExporterError, "returns no tensor"),
        (lambda x: x.long() & 3, {"opset_version": 17}, OnnxExporterError, "opset 17.*BitwiseAnd"),
        (lambda x: x.view(5), {}, RuntimeError, "view"),
        (rl.Tensor.cfloat, {}, OnnxExporterError, "complex64"),
        (rl.sin, {"opset_version": 9}, ValueError, "from 10 to 23"),
        (rl.sin, {"input_names": "x"}, TypeError, "list of names"),
        (rl.sin, {"input_names": ["x"], "output_names": ["x"]}, ValueError, "share a name"),
        (nn.PReLU(), {"input_names": ["weight"]}, ValueError, "name of a weight"),
        (rl.add, {"kwargs": {"other": SimpleNamespace(y=rl.ones(1))}}, TypeError, "constants"),
        (rl.sin, {"report": True}, NotImplementedError, "report"),
    ],
)
def test_refusals_say_why_and_write_nothing(model, options, error, message, tmp_path):
    with pytest.raises(error, match=message):
        export(model, (rl.ones(3),), tmp_path / "m.onnx", **options)
    assert not list(tmp_path.iterdir())
    assert (rl.ones(2) + 1).tolist() == [2, 2]


def test_without_the_package_it_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install 'rushlight\[onnx\]'"):
        export(nn.ReLU(), rl.ones(2))
