"""Whole models, run by ONNX Runtime at sizes that the exporter has not tried."""

import math
import warnings

import pytest

import onnx
import rushlight as rl
import rushlight.nn.functional as F
from rushlight import nn
from rushlight.export import Dim
from rushlight.vision import models
from support.exporting import assert_agrees, ops_of, session_of

BATCH, LENGTH = Dim("batch"), Dim("length")


def trained(model, *shape):
    """With running statistics that are not the initial ones."""
    model(rl.randn(4, *shape) * 2 + 1)
    return model.eval()


def classifier():
    return nn.Sequential(
        *(nn.Conv2d(3, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(4, 6, 3, 2, groups=2), nn.LeakyReLU(0.2), nn.AvgPool2d(2, 1), nn.Flatten()),
        *(nn.Dropout(), nn.Linear(6, 5), nn.LogSoftmax(1)),
    )


@pytest.mark.parametrize("opset", [10, 11, 13, 17, 18, 20, 23])
def test_a_convolutional_classifier(opset):
    model = trained(classifier(), 3, 12, 12)
    example = (rl.zeros(1, 3, 12, 12),)
    program = rl.onnx.export(model, example, dynamic_axes={"input": [0]}, opset_version=opset)
    assert_agrees(program, model, (rl.randn(1, 3, 12, 12),), (rl.randn(11, 3, 12, 12),))
    assert {"Conv", "MaxPool", "AveragePool", "Gemm", "LeakyRelu", "LogSoftmax"} <= ops_of(program)
    assert program.model_proto.opset_import[0].version == opset


def test_a_perceptron_on_any_engine(engine):
    model = nn.Sequential(nn.Linear(5, 8), nn.GELU(), nn.LayerNorm(8), nn.Linear(8, 3))
    program = rl.onnx.export(model, (rl.randn(2, 5),), dynamic_shapes=({0: BATCH},), verify=True)
    assert_agrees(program, model, (rl.randn(19, 5),))
    assert ops_of(program) == {"Gemm", "Gelu", "LayerNormalization", "Identity"}


def test_a_resnet_whose_batch_norms_the_runtime_can_fold(tmp_path):
    model = trained(models.ResNet(models.resnet.BasicBlock, [1, 1, 1, 1], 10), 3, 33, 33)
    program = rl.onnx.export(model, rl.randn(1, 3, 32, 32), dynamic_axes={"x": [0, 2, 3]})
    assert_agrees(program, model, (rl.randn(2, 3, 45, 23),))
    session_of(program, saved_as=tmp_path / "folded.onnx")
    nodes = onnx.load(tmp_path / "folded.onnx").graph.node
    assert all(node.name.startswith("size") for node in nodes if node.op_type in ("Sub", "Mul"))


IMAGE_MODELS = {
    "super-resolution": lambda: nn.Sequential(
        nn.Conv2d(3, 4, 5, padding=2), nn.ReLU(), nn.Conv2d(4, 9, 3, padding=1), nn.PixelShuffle(3)
    ),
    "generator": lambda: nn.Sequential(
        *(nn.ConvTranspose2d(3, 4, 4, bias=False), nn.BatchNorm2d(4), nn.ReLU(True)),
        *(nn.ConvTranspose2d(4, 2, 3, 2, 1, output_padding=1, groups=2), nn.Tanh()),
    ),
    "style": lambda: nn.Sequential(
        *(nn.ReflectionPad2d(1), nn.Conv2d(3, 4, 3, 2), nn.InstanceNorm2d(4, affine=True)),
        *(nn.Upsample(scale_factor=2), nn.GroupNorm(2, 4), nn.SiLU(), nn.AdaptiveAvgPool2d(1)),
    ),
}


@pytest.mark.parametrize("name", IMAGE_MODELS)
def test_images_of_any_size(name):
    model = trained(IMAGE_MODELS[name](), 3, 12, 12)
    axes = {"input": {0: "batch", 2: "height", 3: "width"}}
    program = rl.onnx.export(model, rl.randn(1, 3, 12, 12), dynamic_axes=axes)
    assert_agrees(program, model, (rl.randn(1, 3, 17, 9),), (rl.randn(9, 3, 22, 29),))
    assert ("ConvTranspose" in ops_of(program)) == (name == "generator")


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (lambda: nn.Conv1d(2, 3, 4, padding="same", dilation=2), (2, 9)),
        (lambda: nn.Conv3d(2, 3, 2, padding=1), (2, 3, 4, 5)),
        (lambda: nn.ConvTranspose1d(2, 3, 3, 2), (2, 5)),
        (lambda: nn.Conv2d(2, 3, 3, stride=2).double(), (2, 6, 7)),
        (lambda: nn.MaxPool2d(3, 2, 1, ceil_mode=True, return_indices=True), (2, 6, 7)),
        (lambda: nn.AdaptiveAvgPool2d((4, 3)), (2, 6, 7)),
        (lambda: nn.Upsample((9, 11), mode="bilinear"), (2, 6, 7)),
    ],
)
def test_other_spatial_layers(layer, shape):
    model = layer()
    dtype = next(model.parameters(), rl.zeros(1)).dtype
    first, second = ((rl.randn(n, *shape, dtype=dtype),) for n in (1, 9))
    assert_agrees(rl.onnx.export(model, first, dynamic_shapes=({0: BATCH},)), model, first, second)


class Gpt(nn.Module):
    """It attends once by hand, with a stored mask, and once by the fused function."""

    def __init__(self, longest):
        super().__init__()
        self.words, self.places = nn.Embedding(20, 8), nn.Embedding(longest, 8)
        self.norm, self.mix = nn.LayerNorm(8), nn.Linear(8, 24)
        self.register_buffer("mask", rl.ones(longest, longest).tril().view(1, 1, longest, longest))

    def forward(self, tokens):
        batch, length = tokens.shape
        x = self.norm(self.words(tokens) + self.places(rl.arange(length)))
        q, k, v = (y.view(batch, length, 2, 4).transpose(1, 2) for y in self.mix(x).split(8, 2))
        scores = (q @ k.mT / 2).masked_fill(self.mask[:, :, :length, :length] == 0, -math.inf)
        y = F.scaled_dot_product_attention(q, k, scores.softmax(-1) @ v, is_causal=True)
        logits = F.linear(y.transpose(1, 2).reshape(batch, length, 8), self.words.weight)
        return logits[:, -1], F.cross_entropy(logits.view(-1, 20), tokens.view(-1), ignore_index=3)


@pytest.mark.parametrize("example", [(1, 1), (2, 5), (1, 24)])
def test_a_language_model(example):
    model = Gpt(longest=24)
    tokens = (rl.randint(20, example),)
    program = rl.onnx.export(model, tokens, dynamic_shapes={"tokens": (BATCH, LENGTH)})
    assert_agrees(program, model, *((rl.randint(20, x),) for x in [(1, 1), (9, 17), (2, 24)]))
    stored = {each.name: tuple(each.dims) for each in program.model_proto.graph.initializer}
    assert {key: x.shape for key, x in model.state_dict().items()}.items() <= stored.items()


def test_a_key_value_cache():
    def step(x, past, allowed):
        keys = rl.cat([past, x], 1)
        places = rl.arange(past.shape[1], keys.shape[1])
        mask = (rl.arange(keys.shape[1]) <= places[:, None]) & allowed[:, None, None]
        return F.scaled_dot_product_attention(x, keys, keys, mask), keys

    def call(new, old):
        return rl.randn(2, new, 4), rl.randn(2, old, 4), rl.tensor([True, False])

    program = rl.onnx.export(step, call(1, 3), dynamic_shapes=({1: "new"}, {1: "old"}, None))
    assert_agrees(program, step, call(1, 19), call(10, 1), call(11, 14))


def test_a_model_that_differentiates():
    net = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1))

    def slope(x):
        return rl.autograd.grad(net(x.requires_grad_()).sum(), x)

    program = rl.onnx.export(slope, rl.randn(3, 2), dynamic_shapes=({0: BATCH},))
    assert_agrees(program, slope, (rl.randn(10, 2),))


@pytest.mark.parametrize("norm_first", [False, True])
def test_a_transformer(norm_first):
    class Translator(nn.Transformer):
        def forward(self, source, target, padding):
            causal = self.generate_square_subsequent_mask(target.shape[1])
            masks = {"src_key_padding_mask": padding, "memory_key_padding_mask": padding}
            return super().forward(source, target, tgt_mask=causal, **masks)

    def call(batch, read, written):
        padding = rl.arange(read) > rl.randint(read, (batch, 1))
        return rl.randn(batch, read, 8), rl.randn(batch, written, 8), padding

    with warnings.catch_warnings(action="ignore"):  # of nested tensors
        model = Translator(8, 2, 1, 1, 16, batch_first=True, norm_first=norm_first).eval()
    shapes = {0: BATCH, 1: "read"}, {0: BATCH, 1: "written"}, {0: BATCH, 1: "read"}
    program = rl.onnx.export(model, call(1, 5, 5), dynamic_shapes=shapes)
    assert_agrees(program, model, call(1, 1, 1), call(9, 13, 10))


@pytest.mark.parametrize(
    ("kind", "options", "op"),
    [
        (nn.LSTM, {"num_layers": 2, "bidirectional": True}, "LSTM"),
        (nn.LSTM, {"batch_first": True, "bias": False}, "LSTM"),
        (nn.GRU, {"num_layers": 2, "bidirectional": True}, "GRU"),
        (nn.RNN, {"bidirectional": True}, "RNN"),
        (nn.RNN, {"nonlinearity": "relu"}, "RNN"),
        (nn.LSTM, {"proj_size": 2, "bidirectional": True}, "Scan"),
        (nn.GRU, {"dtype": rl.float64, "bidirectional": True}, "Scan"),
    ],
)
def test_recurrent_layers(kind, options, op):
    model = kind(3, 4, **options)

    def call(*shape):
        x = rl.randn(*shape, 3, dtype=options.get("dtype"))
        return x, model(x)[1]

    def stateless(*shape):
        return call(*shape)[:1]

    axes = dict(enumerate([BATCH, LENGTH] if model.batch_first else [LENGTH, BATCH]))
    states = [{1: BATCH}] * 2 if kind is nn.LSTM else {1: BATCH}
    for arguments, shapes in ((call, (axes, states)), (stateless, (axes,))):
        program = rl.onnx.export(model, arguments(5, 1), dynamic_shapes=shapes)
        assert_agrees(program, model, arguments(1, 1), arguments(13, 9))
        assert ops_of(program) & {"LSTM", "GRU", "RNN", "Scan"} == {op}


@pytest.mark.parametrize("reverse", [False, True])
def test_scan_and_its_gradient(reverse):
    table, cell = nn.Embedding(7, 3), nn.GRUCell(3, 4)

    def turn(h, token):
        h = cell(table(token), h)
        return h, (h.mean(0), token)

    def model(tokens):
        last, outputs = rl.scan(turn, rl.zeros(tokens.shape[1], 4), tokens, reverse=reverse)
        return last, outputs, rl.autograd.grad(last.sum(), cell.weight_hh)

    program = rl.onnx.export(model, rl.randint(7, (5, 2)), dynamic_shapes=((LENGTH, BATCH),))
    assert_agrees(program, model, (rl.randint(7, (1, 1)),), (rl.randint(7, (13, 9)),))
