"""The parts of parameter servers that need no MPI."""

import json
import random
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy

import rushlight as rl
from rushlight import nn
from rushlight.distributed._servers import (
    INDEX,
    ShardError,
    assemble,
    first_values,
    gradients,
    placement,
    shards,
    tables,
    verify,
)
from rushlight.distributed._servers.gradients import Gradient
from rushlight.distributed._servers.messages import Message
from rushlight.distributed._servers.shards import Piece, Stored
from rushlight.io import _sealed


def test_every_row_has_one_server_and_the_loads_are_even():
    shapes = [(), (3,), (1000, 64), (2, 5000), (64,), (50_000,), *[(16, 16, 3, 3)] * 9]
    placed, loads = placement.blocks(shapes, [4, 5, 6]), {4: 0, 5: 0, 6: 0}
    for shape, own in zip(map(placement.as_rows, shapes), placed, strict=True):
        assert sorted(row for rows in own.values() for row in rows) == [*range(shape[0])]
        for server, rows in own.items():
            loads[server] += len(rows) * np.prod(shape[1:])
    assert max(loads.values()) < 1.1 * min(loads.values())
    assert placement.dealt(5, [7, 8]) == {7: range(0, 5, 2), 8: range(1, 5, 2)}
    assert [*placement.dealt(1, [7, 8])] == [7]


def test_messages_keep_types_shapes_and_values():
    draw = random.Random(0)
    for _ in range(50):
        arrays = {}
        for n in range(draw.randrange(4)):
            dtype = draw.choice([rl.bool, rl.int64, rl.bfloat16, rl.float64, rl.complex64]).numpy
            shape = [draw.randrange(4) for _ in range(draw.randrange(4))]
            arrays[f"é{n}"] = np.arange(int(np.prod(shape))).reshape(shape).astype(dtype).T
        head, found = Message.unpacked(Message({"text": "x" * draw.randrange(20)}, arrays).packed())
        assert [*head] == ["text"]
        assert [*found] == [*arrays]
        for key, each in arrays.items():
            np.testing.assert_array_equal(found[key], each, strict=True)


def test_dense_and_sparse_gradients_join():
    dense = Gradient(np.full((3, 1), 4, rl.bfloat16.numpy))
    sparse = Gradient(np.array([[8], [16]], np.float32), np.array([0, 2]))
    both = gradients.joined([(0.25, dense), (0.75, sparse)], (3, 1))
    assert (both.ids, both.values.dtype) == (None, np.float32)
    assert both.values.tolist() == [[7], [1], [13]]
    rows = gradients.joined([(0.5, sparse), (0.5, sparse._replace(ids=np.array([1, 2])))], (3, 1))
    assert (rows.ids.tolist(), rows.values.tolist()) == ([0, 1, 2], [[4], [4], [16]])


_PIECEWISE = [
    lambda x: x,
    lambda x: nn.init.trunc_normal_(x, std=0.1),
    lambda x: nn.init.xavier_uniform_(x).detach().mul_(rl.arange(5.0)),
    lambda x: nn.init.constant_(x, 2).detach()[-1, 1:3].fill_(7),
]


@pytest.mark.parametrize("initialise", [*_PIECEWISE, lambda x: x.detach().sub_(x.detach().mean(0))])
def test_first_values_equal_those_of_one_process(monkeypatch, initialise):
    def made():
        rl.manual_seed(3)
        initialise(table := nn.Embedding(41, 5, padding_idx=17).weight)
        return table

    monkeypatch.setattr(placement, "CHUNK", 40)
    with rl.settings.override(engine="compiled"):
        assert first_values.of(made()).whole().tolist() == made().tolist()


@pytest.mark.parametrize("initialise", _PIECEWISE)
def test_a_table_beyond_any_memory_has_first_values(initialise):
    first_values.keep_pending()
    initialise(table := nn.Embedding(1 << 40, 5, padding_idx=-1).weight)
    values = first_values.of(table)
    with tables.hollowed({"table": table}):
        rl.optim.Adagrad([table])
    last = values.read(values.rows[-20:])
    assert table.shape == (1 << 40, 5)
    assert last[:-1, 1:].all()
    assert np.isfinite(last).all()


@pytest.mark.parametrize("padding", [None, 3])
def test_look_ups_of_pulled_rows_equal_ordinary_ones(engine, padding):
    rl.manual_seed(0)
    ids, factors = rl.tensor([4, 3, 0, 4, 6, 1, 4]), rl.rand(7)
    options = {"mode": "sum", "include_last_offset": True, "padding_idx": padding, "sparse": True}
    layer = nn.EmbeddingBag(8, 2, **options)
    rows, seed, asked = layer.weight.detach().cpu().numpy().copy(), rl.randn(3, 2), []

    def run():
        layer.zero_grad()
        result = layer(ids, rl.tensor([0, 2, 2, 7]), per_sample_weights=factors)
        result.backward(seed)
        gradient = Gradient.of(layer.weight.grad)
        return result.tolist(), gradient.ids, gradient.values

    expected = run()
    with tables.hollowed({"table": layer.weight}):
        tables.redirect(layer, lambda ids: (asked.append(sorted(ids)), rows[ids])[1])
    for pair in zip(run(), expected, strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-6)
    assert asked == [[0, 1, 3, 4, 6]]


@pytest.fixture
def saved(tmp_path):
    table, digests, pieces = np.arange(10, dtype=np.float32).reshape(5, 2), {}, []
    for n, rows in placement.dealt(5, [0, 1]).items():
        file = f"server-{n}.safetensors"
        digests[file] = shards.write_shard(tmp_path / file, {"model/a/b": table[n::2]})
        pieces.append(Piece(file, "model/a/b", rows))
    flat = {
        "model/a/b": Stored((5, 2), rl.float32, pieces),
        "optimizer/0/param_groups": [{"betas": (0.5, 0.25), "params": [0]}],
        "optimizer/0/0/step": rl.tensor(3.0),
    }
    shards.write_index(tmp_path, flat, digests)
    return tmp_path


def test_shards_are_plain_safetensors_and_assemble_without_mpi(saved):
    weights, (optimizer,) = assemble(saved)
    assert weights["a/b"].flatten().tolist() == [*range(10)]
    assert optimizer["param_groups"] == [{"betas": (0.5, 0.25), "params": [0]}]
    assert optimizer["state"][0]["step"].item() == 3
    own = safetensors.numpy.load_file(saved / "server-1.safetensors")
    assert own["model/a/b"].tolist() == [[2, 3], [6, 7]]
    code = (
        "import pathlib, sys; sys.modules['mpi4py'] = None\n"
        "from rushlight.distributed._servers import assemble; assemble(pathlib.Path(sys.argv[1]))"
    )
    subprocess.run([sys.executable, "-c", code, saved], check=True, timeout=120)


def test_only_the_files_that_have_the_rows_are_read(saved):
    (saved / "server-0.safetensors").unlink()
    opened, rows = shards.Shards(saved), range(1, 5, 2)
    opened.check({"model/a/b": rows})
    assert opened.flat()["model/a/b"].read(rows).tolist() == [[2, 3], [6, 7]]
    with pytest.raises(ShardError, match="lacks server-0"):
        opened.check({"model/a/b": range(1, 5, 3)})


def test_any_damage_is_found(saved):
    draw = random.Random(0)
    for path in sorted(saved.iterdir()):
        good = path.read_bytes()
        for _ in range(40):
            at = draw.choice([n for n, byte in enumerate(good) if not chr(byte).isspace()])
            flipped = good[:at] + bytes([good[at] ^ 0x40]) + good[at + 1 :]
            path.write_bytes(draw.choice([good[:at], flipped]))
            with pytest.raises(ShardError, match=path.name):
                verify(saved)
        path.unlink()
        with pytest.raises(ShardError, match=f"lacks {path.name}"):
            assemble(saved)
        path.write_bytes(good)
    verify(saved)


@pytest.mark.parametrize(
    "change",
    [
        {"shape": [1 << 60, 2]},
        {"shape": [5, 1 << 60]},
        {"dtype": "float64"},
        {"pieces": [["../server-0.safetensors", "model/a/b", 0, 5, 1]]},
        {"pieces": [[f"server-{n}.safetensors", "model/a/b", 0, 3 - n, 1] for n in (0, 1)]},
    ],
)
def test_an_index_that_does_not_describe_its_files_is_refused(saved, change):
    index = json.loads((saved / INDEX).read_text())
    index["state"]["model/a/b"] |= change
    body = {"files": index["files"], "state": index["state"]}
    _sealed.write(saved / INDEX, shards.FORMAT, shards.VERSION, body)
    with pytest.raises(ShardError):
        assemble(saved)


def test_a_later_version_is_named(saved):
    (saved / INDEX).write_text(json.dumps({"format": shards.FORMAT, "version": 2}))
    with pytest.raises(ValueError, match=r"version 2.*upgrade"):
        assemble(saved)
