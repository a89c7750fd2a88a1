"""Multi-head attention and the Transformer layers."""

import io

import pytest
import torch

import rushlight as rl
from rushlight import nn
from rushlight.nn.attention import SDPBackend, sdpa_kernel
from support.differential import check, floats
from tests.capture.lockstep import lockstep, snapshot
from tests.nn.twins import assert_close, assert_same_error, assert_same_step, build, normal, twins

pytestmark = pytest.mark.filterwarnings("ignore:.*(nested.tensor|mismatched)")


def evaluate(source, layer, *inputs):
    """A call, with masks for 2 sequences of 3 queries and 5 keys."""
    fw = rl if isinstance(layer, nn.Module) else torch
    names = {
        "m": layer,
        "causal": fw.nn.Transformer.generate_square_subsequent_mask,
        "padding": fw.arange(5) >= fw.tensor([[5], [3]]),
        "hidden": fw.ones(3, 5).triu(2).bool(),
        "bias": lambda *shape: fw.tensor(normal(*shape, seed=9)),
    }
    result = eval(source, names | dict(zip("qkv", inputs, strict=False)))
    return tuple(x for x in result if x is not None) if isinstance(result, tuple) else result


def assert_same(layer, source, *shapes):
    ours, theirs = twins(layer)
    assert repr(ours) == repr(theirs)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    arrays = [normal(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    assert_same_step(ours, theirs, *arrays, call=lambda *args: evaluate(source, *args))


@pytest.mark.parametrize("need_weights", [False, True])
@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ("", "q, q, q"),
        ("", "q, q, q, attn_mask=causal(3), is_causal=True"),
        ("", "k, k, k, padding, attn_mask=causal(5), is_causal=True"),
        ("", "q, k, k, padding, attn_mask=hidden"),
        ("", "q, k, v, bias(2, 5), attn_mask=bias(8, 3, 5), average_attn_weights=False"),
        ("", "q[:, 0], k[:, 0], v[:, 0], padding[1], attn_mask=bias(4, 3, 5)"),
        ("dropout=1.0, bias=False", "q, k, k"),
        ("add_bias_kv=True, add_zero_attn=True", "q, k, v, padding, attn_mask=hidden"),
        ("add_zero_attn=True", "q, q, q, attn_mask=causal(3), is_causal=True"),
        ("kdim=6, vdim=2, add_bias_kv=True", "q, k[..., :6], v[..., :2]"),
        ("batch_first=True", "*(x.transpose(0, 1) for x in (q, k, v)), padding"),
        ("batch_first=True", "q[:, 0], k[:, 0], k[:, 0], average_attn_weights=False"),
    ],
)
def test_attention(options, arguments, need_weights):
    layer, call = f"MultiheadAttention(8, 4, {options})", f"m({arguments}, {need_weights=})"
    assert_same(layer, call, (3, 2, 8), (5, 2, 8), (5, 2, 8))


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("training", [False, True])
def test_strides(batch_first, training):
    def strides(fw):
        layer, x = fw.nn.MultiheadAttention(4, 2, batch_first=batch_first), fw.ones(2, 3, 4)
        with fw.set_grad_enabled(training):
            return layer.train(training)(x, x, x)[0].stride()

    assert strides(rl) == strides(torch)


@pytest.mark.parametrize("need_weights", [False, True])
def test_under_autocast(need_weights):
    outputs = []
    for fw, layer in zip((rl, torch), twins("MultiheadAttention(8, 2)"), strict=True):
        with fw.autocast("cpu"):
            call = f"m(q, q, q, attn_mask=causal(3), {need_weights=})"
            outputs.append(evaluate(call, layer, fw.tensor(normal(3, 2, 8)))[0])
        assert outputs[-1].dtype == fw.bfloat16
    ours, theirs = (each.float().flatten().tolist() for each in outputs)
    assert ours == pytest.approx(theirs, abs=4 * 2**-7)  # a few steps of bfloat16 near 1


def test_the_function_takes_static_keys_and_values():
    check(
        "F.multi_head_attention_forward(q, q, q, 4, 2, w, None, None, None, True, 0.5, w[:4], None,"
        " training=False, static_k=k, static_v=k * 2)",
        q=floats(3, 2, 4),
        w=floats(12, 4),
        k=floats(4, 5, 2),
    )


@pytest.mark.parametrize(
    "source",
    [
        "m(q[None], k, k)",
        "m(q, k, k[:4])",
        "m(q[..., :4], k, k)",
        "m(q, k[:, :1], k[:, :1])",
        "m(q, k, k, is_causal=True)",
        "m(q, k, k, padding.T)",
        "m(q, k, k, padding.long())",
        "m(q, k, k, attn_mask=hidden.T)",
        "m(q, k, k, attn_mask=bias(2, 3, 5))",
        "m(q, k, k, attn_mask=bias(2, 4, 3, 5))",
        "type(m)(8, 3)",
        "type(m)(8, 0)",
    ],
)
def test_refusals(source):
    assert_same_error(
        lambda fw: evaluate(
            source, fw.nn.MultiheadAttention(8, 4), fw.ones(3, 2, 8), fw.ones(5, 2, 8)
        )
    )


def test_a_whole_transformer(engine):
    call = "m(k, q, None, causal(3), None, padding, None, padding, tgt_is_causal=True)"
    assert_same("Transformer(8, 2, 1, 1, 12, 0.0, batch_first=True)", call, (2, 3, 8), (2, 5, 8))


@pytest.mark.parametrize(
    ("layer", "call"),
    [
        ("TransformerEncoderLayer(8, 2, 6, 0.0, 'gelu', 0.1)", "m(k, causal(5) < 0, padding)"),
        ("TransformerEncoderLayer(8, 1, 6, 0.0, Tanh(), norm_first=True)", "m(k[:, 0])"),
        ("TransformerEncoderLayer(8, 2, 6, 1.0, bias=False)", "m(k)"),
        ("TransformerDecoderLayer(8, 2, 6, 0.0, norm_first=True)", "m(q, k, causal(3), hidden)"),
        ("TransformerDecoderLayer(8, 2, 6, 0.5, fw.sin).eval()", "m(q, k)"),
        ("TransformerEncoder(TransformerEncoderLayer(8, 2, 6, 0.0), 2)", "m(k, causal(5))"),
        (
            "TransformerDecoder(TransformerDecoderLayer(8, 2, 6, 0.0), 2)",
            "m(k, q, None, None, padding)",
        ),
        ("Transformer(8, 2, 2, 1, 6, 0.0, bias=False)", "m(k, q, bias(5, 5), causal(3), hidden)"),
    ],
)
def test_layers(layer, call):
    assert_same(layer, call, (3, 2, 8), (5, 2, 8))


@pytest.mark.parametrize("padding", ["padding", "padding.flip(1)"])
@pytest.mark.parametrize("options", ["2", "1", "2, norm_first=True"])
def test_padding_in_inference(options, padding):
    layer = f"TransformerEncoderLayer(8, {options}, dim_feedforward=6, batch_first=True)"
    outputs = []
    for fw, encoder in zip(
        (rl, torch), twins(f"TransformerEncoder({layer}, 2, LayerNorm(8))"), strict=True
    ):
        with fw.no_grad():
            outputs.append(evaluate(f"m(bias(2, 5, 8), None, {padding})", encoder.eval()))
    assert_close(*outputs)


@pytest.mark.parametrize(
    "source",
    ["MultiheadAttention(256, 2, add_bias_kv=True, kdim=9)", "Transformer(64, 2, 1, 1, 512)"],
)
def test_initial_spread(source):
    rl.manual_seed(0)
    torch.manual_seed(0)
    for ours, theirs in zip(*(build(source, fw).parameters() for fw in (rl, torch)), strict=True):
        assert ours.std().item() == pytest.approx(theirs.std().item(), rel=0.2)


def test_a_subclass_that_replaces_its_decoder_and_a_block():
    def build_model(fw):
        class Halved(fw.nn.TransformerEncoderLayer):
            def _sa_block(self, x, attn_mask, key_padding_mask, is_causal=False):
                return super()._sa_block(x, attn_mask, key_padding_mask, is_causal) / 2

        class LanguageModel(fw.nn.Transformer):
            def __init__(self):
                super().__init__(4, 2, num_encoder_layers=1, dim_feedforward=6, dropout=0.0)
                self.encoder.layers.append(Halved(4, 2, 6, 0.0))
                self.decoder = fw.nn.Linear(4, 7)

            def forward(self, x):
                return self.decoder(self.encoder(x, mask=fw.ones(3, 3).tril().log()))

        return LanguageModel()

    torch.manual_seed(0)
    ours, theirs = build_model(rl), build_model(torch)
    ours.load_state_dict({key: rl.tensor(x.numpy()) for key, x in theirs.state_dict().items()})
    assert_same_step(ours, theirs, normal(3, 2, 4))


def test_a_whole_model_is_saved_and_safely_loaded():
    model = nn.Transformer(4, 2, 1, 1, 4).eval()
    rl.save(model, file := io.BytesIO())
    file.seek(0)
    with rl.serialization.safe_globals([nn.functional.relu, *map(type, model.modules())]):
        loaded = rl.load(file)
    x = rl.randn(3, 4)
    with sdpa_kernel([SDPBackend.MATH]):
        assert loaded(x, x).tolist() == model(x, x).tolist()


@lockstep
def test_under_capture(capture):
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 4), 1)
    optimizer = rl.optim.SGD(model.parameters(), lr=0.1)

    @capture
    def step(x):
        optimizer.zero_grad()
        output = model(x, nn.Transformer.generate_square_subsequent_mask(3))
        (output * x).sum().backward()
        optimizer.step()
        return output

    yield [step(rl.randn(3, 2, 4)) for _ in range(5)], snapshot(model)


@pytest.mark.parametrize("shape", [(), (2, 5)])
@pytest.mark.parametrize("bias", [False, True])
def test_bilinear(shape, bias):
    assert_same(f"Bilinear(3, 4, 2, {bias})", "m(q, k)", (*shape, 3), (*shape, 4))
    assert_same_error(lambda fw: fw.nn.Bilinear(3, 4, 2)(fw.ones(1, 3), fw.ones(2, 4)))
