"""`save` and `load`, with PyTorch at either end."""

import collections
import functools
import io
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch

import rushlight as rl
from rushlight import nn, serialization
from support.fuzzing import little_memory
from support.samples import DTYPES, described, ours, theirs

legacy_save = functools.partial(torch.save, _use_new_zipfile_serialization=False)
our_legacy_save = functools.partial(rl.save, _use_new_zipfile_serialization=False)
ROUTES = {
    "ours": (rl, rl.save, rl.load),
    "ours, trusted": (rl, rl.save, functools.partial(rl.load, weights_only=False)),
    "ours, protocol 5": (rl, functools.partial(rl.save, pickle_protocol=5), rl.load),
    "ours, mapped": (rl, rl.save, functools.partial(rl.load, mmap=True)),
    "to torch": (rl, rl.save, torch.load),
    "to torch, mapped": (rl, rl.save, functools.partial(torch.load, mmap=True)),
    "from torch": (torch, torch.save, rl.load),
    "from torch, mapped": (torch, torch.save, functools.partial(rl.load, mmap=True)),
    "ours, legacy": (rl, our_legacy_save, rl.load),
    "to torch, legacy": (rl, our_legacy_save, torch.load),
    "legacy": (torch, legacy_save, rl.load),
    "legacy, trusted": (torch, legacy_save, functools.partial(rl.load, weights_only=False)),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "checkpoint.pt"


@pytest.fixture(params=ROUTES)
def route(request, path):
    """The library that saves, and a function that saves an object and loads it."""
    library, save, load = ROUTES[request.param]

    def trip(value):
        save(value, path)
        return load(path)

    return library, trip


def views_of(library):
    x = library.arange(24.0).view(2, 3, 4)
    gaps = library.from_numpy(np.arange(12.0).reshape(3, 4)[:, ::2])
    last = library.arange(24.0).view(1, 2, 3, 4).contiguous(memory_format=library.channels_last)
    return [
        *(x, x[1], x.permute(2, 0, 1), x[:, 1:, ::2], x[1, 2, 3], x[0, 0].expand(2, 4)),
        *(x.diagonal(1, 1, 2), x.unfold(2, 2, 1), x.as_strided((2, 2), (5, 5), 3)),
        *(gaps, gaps[1:], last, last[:, 1], library.zeros(2, 0), library.tensor(2.5)),
    ]


def test_dtypes_strides_and_kinds_survive(route):
    library, trip = route
    tensors = [*map(ours if library is rl else theirs, DTYPES), *views_of(library)]
    leaf = library.ones(2, requires_grad=True)
    frozen = library.nn.Parameter(library.ones(2), requires_grad=False)
    tensors += [leaf, leaf * 2, library.nn.Parameter(library.ones(2, 3).T), frozen]
    for order in tensors, tensors[::-1]:
        loaded = trip(order)
        assert list(map(described, loaded)) == list(map(described, order))
        assert all(each.is_leaf for each in loaded)


@pytest.mark.parametrize("order", [1, -1])
def test_views_of_one_storage_stay_tied(route, order):
    library, trip = route
    x = library.arange(6.0).view(2, 3).T.clone()
    whole, same, row, flipped = trip([x, x.detach(), x[1], x.T][::order])[::order]
    row += 10
    flipped[0, 0] = -1
    assert whole.tolist() == same.tolist() == [[-1, 3], [11, 14], [2, 5]]


def test_plain_data_and_attributes_survive(route):
    library, trip = route
    data = {
        "numbers": [None, True, -5, 2**70, 0.5, 1 + 2j],
        ("a", 1): ("é", b"\xff\0", bytearray(b"ab"), {1, 2}, collections.Counter("aab")),
        "ordered": collections.OrderedDict(b=1, a=[]),
    }
    x, w = library.ones(1), library.nn.Parameter(library.ones(1))
    x.note, w.note = "x", "w"
    extras = [library.float16, library.Size([2, 3]), library.device("cuda", 1), library.strided]
    loaded, x, w, extras = trip([data, x, w, extras])
    assert (loaded, x.note, w.note, type(w).__name__) == (data, "x", "w", "Parameter")
    assert [str(each).split(".")[-1] for each in extras] == [
        *("float16", "Size([2, 3])", "cuda:1", "strided")
    ]


def test_lazily_conjugated_tensors_are_read_as_they_appear(path):
    z = torch.tensor([1 + 2j, 3 - 4j]).conj()
    torch.save([z, torch.tensor([1 + 2j, 3 - 4j]).conj().imag], path)
    assert [each.tolist() for each in rl.load(path)] == [[1 - 2j, 3 + 4j], [-2, 4]]


def network(library):
    layers = library.nn
    model = layers.Sequential(layers.Linear(3, 3), layers.BatchNorm1d(3), layers.Linear(3, 3))
    model[2].weight = model[0].weight
    return model, library.optim.Adam(model.parameters(), lr=0.1, eps=0.01)


def train(library, model, optimizer):
    optimizer.zero_grad()
    loss = model(library.arange(12.0).view(4, 3).sin()).pow(2).mean()
    loss.backward()
    optimizer.step()
    return loss.item()


@pytest.mark.parametrize(("first", "second"), [(rl, torch), (torch, rl)])
def test_training_resumes_in_the_other_library(first, second, path):
    old, new = network(first), network(second)
    train(first, *old)
    first.save([each.state_dict() for each in old], path)
    for each, state in zip(new, second.load(path), strict=True):
        each.load_state_dict(state)
    expected = [train(first, *old) for _ in range(3)]
    assert [train(second, *new) for _ in range(3)] == pytest.approx(expected, rel=1e-4)


@pytest.mark.usefixtures("cpu_engine")
@pytest.mark.parametrize("mmap", [False, True])
def test_a_whole_module_and_its_optimizer_resume_exactly(path, mmap):
    old = network(rl)
    train(rl, *old)
    rl.save(old, path)
    saved = path.read_bytes()
    new = rl.load(path, weights_only=False, mmap=mmap)
    assert new[0][0].weight is new[0][2].weight
    assert [train(rl, *new) for _ in range(3)] == [train(rl, *old) for _ in range(3)]
    assert path.read_bytes() == saved


def test_a_whole_module_loads_once_its_classes_are_allowed(path):
    model, _ = network(rl)
    rl.save(model, path)
    with serialization.safe_globals([nn.Sequential, nn.Linear, nn.BatchNorm1d]):
        loaded = rl.load(path)
    assert loaded(rl.eye(3)).tolist() == model(rl.eye(3)).tolist()
    assert serialization.get_safe_globals() == []


def test_files_are_read_and_written_from_where_they_stand():
    for save, load in (rl.save, rl.load), (rl.save, torch.load), (legacy_save, rl.load):
        file = io.BytesIO()
        file.write(b"preamble")
        save((rl if save is rl.save else torch).arange(3), file)
        file.seek(8)
        assert load(file).tolist() == [0, 1, 2]
    with pytest.raises(EOFError):
        rl.load(file)
    with pytest.raises(ValueError, match="mmap needs a path"):
        rl.load(file, mmap=True)


def test_mapping_reads_nothing_and_survives_saving_over_the_file(path):
    rl.save(rl.from_numpy(np.arange(2_000_000.0).reshape(-1, 2)), path)
    with little_memory(1 << 20):
        x = rl.load(path, mmap=True)
        assert x[-1].tolist() == [1_999_998, 1_999_999]
    rl.save(None, path)
    assert x[1000].tolist() == [2000, 2001]


@pytest.mark.parametrize("is_large", [False, True])
def test_storages_are_aligned_in_small_and_large_archives(path, monkeypatch, is_large):
    if is_large:
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 8)
    rl.save([rl.tensor(list(b"marked" * n), dtype=rl.uint8) for n in (1, 2)], path)
    assert path.read_bytes().index(b"marked" * 2) % 64 == 0
    for load in rl.load, torch.load:
        assert bytes(load(path)[1].tolist()) == b"marked" * 2


@pytest.mark.usefixtures("engine")
def test_parameters_that_are_views_of_one_storage_train(path):
    flat = torch.arange(6.0)
    torch.save([torch.nn.Parameter(each) for each in (flat[:4].view(2, 2).T, flat[4:])], path)
    w, b = rl.load(path, rl.get_default_device())
    optimizer = rl.optim.SGD([w, b], lr=1)
    (w * b).sum().backward()
    optimizer.step()
    assert (w.tolist(), b.tolist()) == ([[-4, -3], [-3, -2]], [3, 0])


def test_numpy_values_and_other_containers_can_be_allowed(path):
    value = {"loss": np.float64(0.5), "seen": collections.defaultdict(int, a=1)}
    rl.save(value, path)
    allowed = [np.float64(0).__reduce__()[0], np.dtype, np.dtypes.Float64DType]
    with serialization.safe_globals([*allowed, collections.defaultdict, int]):
        assert rl.load(path) == value


def test_a_failed_save_leaves_the_old_file(path):
    rl.save(rl.ones(1), path)
    with pytest.raises(TypeError):
        rl.save([rl.zeros(1), (each for each in "")], path)
    assert (rl.load(path).tolist(), list(path.parent.iterdir())) == ([1], [path])
    with pytest.raises(RuntimeError, match="does not exist"):
        rl.save(1, path.parent / "absent" / "x.pt")


def test_every_form_of_map_location(path, device):
    x = rl.tensor([[1.0, 2.0], [3.0, 4.0]], device=device)
    rl.save([x, x[1], rl.ones(1, device="cpu")], path)
    for given, expected in [
        (None, [device, "cpu"]),
        ("cpu", ["cpu", "cpu"]),
        (rl.device(device), [device, device]),
        ({device: "cpu", "cpu": device}, ["cpu", device]),
        (lambda storage, _: storage, ["cpu", "cpu"]),
        (lambda storage, saved: storage.to(device) if saved == "cpu" else None, [device, device]),
    ]:
        whole, row, other = rl.load(path, given)
        row += 1
        assert [str(whole.device), str(other.device)] == expected
        assert whole.tolist() == [[1, 2], [4, 5]]
    assert torch.load(path, map_location="cpu")[1].tolist() == [3, 4]


def test_a_missing_device_is_an_error_that_names_the_remedy(path, monkeypatch):
    monkeypatch.setattr(torch.serialization, "location_tag", lambda _: "cuda:99")
    torch.save(torch.ones(1), path)
    with pytest.raises(RuntimeError, match=r"saved on 'cuda:99'.*map_location='cpu'"):
        rl.load(path)
    assert rl.load(path, {"cuda:99": "cpu"}).tolist() == [1]


def test_load_reads_safetensors_as_pytorch_does(tmp_path):
    rl.io.write(path := tmp_path / "model.safetensors", {"w": rl.arange(3)})
    for load in torch.load, rl.load, functools.partial(rl.load, mmap=True):
        assert load(path)["w"].tolist() == [0, 1, 2]


def test_pytorch_is_never_imported(path):
    torch.save(torch.nn.Linear(1, 1).state_dict(), path)
    torch.save(torch.nn.Linear(1, 1), module := path.with_name("module.pt"))
    script = f"""
import pickle, sys, rushlight as rl
rl.save(rl.load({str(path)!r}, weights_only=False), {str(path)!r})
try:
    rl.load({str(module)!r}, weights_only=False)
except pickle.UnpicklingError as error:
    print("state_dict()" in str(error), "torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True False\n"


@pytest.mark.filterwarnings("ignore:Sparse")
def test_sparse_tensors_survive(route):
    library, trip = route
    dense = library.tensor([[0.0, 2.0, 0.0], [3.0, 0.0, 4.0]])
    repeated = library.sparse_coo_tensor([[1, 1]], [1.0, 2.0], (2,))
    tensors = [repeated, dense.to_sparse(), dense.to_sparse_csr(), dense.to_sparse_csc()]
    loaded = trip(tensors)
    assert [each.is_coalesced() for each in loaded[:2]] == [False, True]
    for before, after in zip(tensors, loaded, strict=True):
        assert str(after.layout).split(".")[1] == str(before.layout).split(".")[1]
        assert after.to_dense().tolist() == before.to_dense().tolist()


def test_what_was_saved_under_a_safetensors_name_loads(tmp_path):
    rl.save({"a": rl.arange(3)}, tmp_path / "model.safetensors")
    assert rl.load(tmp_path / "model.safetensors")["a"].tolist() == [0, 1, 2]


@pytest.mark.parametrize("name", ["x.npy", "x.csv", "x.png"])
def test_a_file_of_another_kind_is_not_called_damaged(tmp_path, name):
    rl.io.write(tmp_path / name, rl.ones(2, 2, dtype=rl.uint8))
    with pytest.raises(pickle.UnpicklingError, match=r"not written by save.*io\.read"):
        rl.load(tmp_path / name)


def test_a_file_that_is_open_as_text_is_refused(tmp_path):
    rl.save(1, tmp_path / "x.pt")
    with (tmp_path / "x.pt").open() as file, pytest.raises(TypeError, match="'rb'"):
        rl.load(file)
