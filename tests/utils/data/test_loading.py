"""What loading does, and does not do, to the engine."""

import numpy as np
import pytest

import rushlight as rl
from rushlight.backends.interface import built
from rushlight.engine.node import local
from rushlight.utils import data
from support.loading import listed


class Augmented(data.Dataset):
    def __init__(self, size=4):
        self.images = rl.rand(24, size, size)

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        image = self.images[index]
        return (image.flip(1) if rl.rand(1) < 0.5 else image) * 2 - 1, rl.tensor(index)


@pytest.mark.parametrize("dataset", [Augmented, lambda: data.TensorDataset(rl.rand(24, 3))])
def test_loading_neither_flushes_nor_grows_the_pending_graph(dataset):
    loader = data.DataLoader(dataset(), 8, shuffle=True)
    rl.synchronize()
    pending, recording = rl.ones(3) * 2, local.recording
    before = len(recording.nodes), recording.nbytes, recording.flushes
    for batch in loader:
        assert batch[0].numel() == np.size(batch[0].tolist())
        assert (len(recording.nodes), recording.nbytes, recording.flushes) == before
    assert pending.tolist() == [2, 2, 2]


def test_random_augmentation_compiles_nothing_after_the_first_batches():
    rl.manual_seed(0)
    loader = data.DataLoader(Augmented(size=64), 8, shuffle=True)
    list(loader)
    before = built.copy()
    list(loader)
    assert built == before


def test_a_tensor_dataset_is_read_by_the_batch(engine, monkeypatch):
    x = rl.arange(20.0).view(10, 2)
    loader = data.DataLoader(data.Subset(data.TensorDataset(x), [9, 0, 4]), 2)
    monkeypatch.setattr(data.TensorDataset, "__getitem__", None)
    (first,), (second,) = loader
    assert (first.tolist(), second.tolist()) == ([[18, 19], [0, 1]], [[8, 9]])
    assert first.device == x.device
    first.zero_()
    assert x[9, 0].item() == 18


@pytest.mark.parametrize("base", [data.TensorDataset, data.Subset, data.StackDataset])
def test_a_subclass_is_asked_for_its_samples(base):
    class Changed(base):
        def __getitem__(self, index):
            return -index

    table = rl.arange(3)
    arguments = {data.TensorDataset: [table], data.Subset: [data.TensorDataset(table), [0, 1, 2]]}
    assert listed(list(data.DataLoader(Changed(*arguments.get(base, [range(3)])), 3))) == [
        [0, -1, -2]
    ]


def test_getitems_is_given_the_whole_batch():
    class Batched(data.Dataset):
        def __getitems__(self, indices):
            return [len(indices)] * len(indices)

    loader = data.DataLoader(data.Subset(Batched(), range(5)), 3)
    assert listed(list(loader)) == [[3, 3, 3], [2, 2]]


def test_gradients_reach_a_dataset_and_grad_mode_is_the_callers():
    x = rl.ones(3, requires_grad=True)
    loader = data.DataLoader(data.TensorDataset(x * 2), 2, collate_fn=data.default_collate)
    next(iter(loader))[0].sum().backward()
    assert x.grad.tolist() == [2, 2, 0]
    with rl.no_grad():
        assert not next(iter(loader))[0].requires_grad


def test_a_captured_step_takes_batches_but_cannot_load_them():
    loader = data.DataLoader(data.TensorDataset(rl.arange(12.0)), 2)
    step = rl.capture(lambda x: x.sum())
    assert [step(x).item() for (x,) in loader] == [1, 5, 9, 13, 17, 21]
    batches = iter(loader)
    with pytest.raises(rl.CaptureError, match="loads a batch"):
        rl.capture(lambda: next(batches)[0] + 1)()
