import pytest
import torch

import rushlight as rl
from rushlight import nn


def model(fw):
    return fw.nn.Sequential(fw.nn.Linear(2, 3), fw.nn.BatchNorm1d(3))


def test_entries_share_memory_but_not_history(engine):
    layer = nn.Linear(1, 1)
    saved = layer.state_dict()["bias"]
    assert not saved.requires_grad
    saved.fill_(7)
    assert layer.bias.tolist() == [7]
    assert layer.state_dict(keep_vars=True)["bias"] is layer.bias


def test_loading_copies_into_the_same_tensors(engine):
    source, target = model(rl).double(), model(rl)
    weight = target[0].weight
    assert repr(target.load_state_dict(source.state_dict())) == "<All keys matched successfully>"
    assert target[0].weight is weight
    assert weight.dtype == rl.float32
    assert weight.tolist() == source[0].weight.tolist()


def test_assigning_replaces_tensors():
    target = model(rl)
    target[0].bias.requires_grad_(False)
    state = model(rl).double().state_dict()
    target.load_state_dict(state, assign=True)
    assert isinstance(target[0].weight, nn.Parameter)
    assert target[0].weight.dtype == rl.float64
    assert [p.requires_grad for p in target[0].parameters()] == [True, False]
    assert target[1].running_mean is state["1.running_mean"]


def test_lenient_loading_reports_keys():
    def report(fw):
        keys = ["1.extra", "0.bias", "0.weight.part", "2.weight", "0", "1.running_var"]
        return model(fw).load_state_dict(dict.fromkeys(keys, fw.ones(3)), strict=False)

    assert report(rl) == report(torch)
    assert repr(report(rl)) == repr(report(torch))


def test_one_error_lists_every_problem():
    state = model(rl).state_dict()
    state.update({"0.weight": rl.ones(3, 1), "1.bias": [0, 0, 0], "stray": state.pop("0.bias")})
    with pytest.raises(RuntimeError) as caught:
        model(rl).load_state_dict(state)
    assert str(caught.value).split("\n\t") == [
        "Error(s) in loading state_dict for Sequential:",
        'Missing key(s) in state_dict: "0.bias".',
        'Unexpected key(s) in state_dict: "stray".',
        "size mismatch for 0.weight: the state_dict has shape (3, 1) and the module has (3, 2).",
        '"1.bias" must be a Tensor, not list.',
    ]
    with pytest.raises(RuntimeError, match="size mismatch"):
        model(rl).load_state_dict(state, strict=False)


def test_extra_state():
    class Vocabulary(nn.Module):
        words = ()

        def get_extra_state(self):
            return self.words

        def set_extra_state(self, state):
            self.words = state

    net = nn.Sequential(Vocabulary())
    net.load_state_dict({"0._extra_state": ("rush", "light")})
    assert net.state_dict() == {"0._extra_state": ("rush", "light")}
    assert net.load_state_dict({}, strict=False).missing_keys == ["0._extra_state"]


@pytest.mark.parametrize("fw", [rl, torch])
def test_overrides_see_the_saved_version(fw, tmp_path):
    class Scale(fw.nn.Module):
        _version = 3

        def __init__(self):
            super().__init__()
            self.inner = fw.nn.Linear(1, 1, bias=False)

        def _save_to_state_dict(self, destination, prefix, keep_vars):
            super()._save_to_state_dict(destination, prefix, keep_vars)
            destination[prefix + "gamma"] = fw.full((1, 1), 4.0)

        def _load_from_state_dict(self, state, prefix, metadata, *rest):
            state[prefix + "inner.weight"] = state.pop(prefix + "gamma") * metadata["version"]
            super()._load_from_state_dict(state, prefix, metadata, *rest)

    net = fw.nn.Sequential(Scale())
    fw.save(net.state_dict(), tmp_path / "net.pt")
    state = fw.load(tmp_path / "net.pt")
    assert state._metadata == {"": {"version": 1}, "0": {"version": 3}, "0.inner": {"version": 1}}
    net.load_state_dict(state)
    assert net[0].inner.weight.tolist() == [[12]]
    assert list(state) == ["0.gamma", "0.inner.weight"]


@pytest.mark.parametrize("fw", [rl, torch])
def test_hooks(fw):
    def to_file(module, state, prefix, metadata):
        state[prefix + "w"] = state.pop(prefix + "weight")

    def from_file(state, prefix, *rest):
        state[prefix + "weight"] = state.pop(prefix + "w") + 1

    layer = fw.nn.Linear(1, 1)
    net, calls = fw.nn.Sequential(layer), []
    layer.register_state_dict_pre_hook(lambda module, *rest: calls.append(rest))
    layer.register_state_dict_post_hook(to_file)
    layer._register_load_state_dict_pre_hook(from_file)
    layer.register_load_state_dict_pre_hook(lambda module, *rest: calls.append(module))
    with net.register_load_state_dict_post_hook(lambda module, keys: keys.missing_keys.clear()):
        assert list(net.state_dict()) == ["0.bias", "0.w"]
        net.load_state_dict({"0.w": fw.ones(1, 1)})
    assert (layer.weight.tolist(), calls) == ([[2]], [("0.", False), layer])
    assert net.load_state_dict({"0.w": fw.ones(1, 1)}, strict=False).missing_keys == ["0.bias"]

    with net._register_state_dict_hook(lambda module, state, *rest: len(state)):
        assert net.state_dict() == 2
    net.register_state_dict_post_hook(lambda module, state, *rest: state)
    with pytest.raises(RuntimeError):
        net.state_dict()


def test_a_number_that_was_saved_as_a_vector():
    layer = nn.BatchNorm1d(2)
    layer.load_state_dict({"num_batches_tracked": rl.tensor([7])}, strict=False)
    assert layer.num_batches_tracked.tolist() == 7


def test_versions_follow_their_modules_when_a_prefix_is_taken_off():
    def versions(fw):
        state = fw.nn.ModuleDict({"module": model(fw)}).state_dict()
        fw.nn.modules.utils.consume_prefix_in_state_dict_if_present(state, "module.")
        return list(state), dict(state._metadata)

    assert versions(rl) == versions(torch)
