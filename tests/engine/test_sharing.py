"""Memory that NumPy also sees."""

import numpy as np
import pytest

import rushlight as rl
import rushlight.nn.functional as F
from rushlight.engine.node import local
from rushlight.engine.storage import LARGEST_SNAPSHOT

pytestmark = pytest.mark.usefixtures("cpu_engine")

SIZES = [6, LARGEST_SNAPSHOT // 2]


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(
    "use",
    [
        lambda x: x * 1,
        lambda x: x.clone(),
        lambda x: x.view(2, -1).T.reshape(-1),
        lambda x: x.double(),
        lambda x: rl.cat([x]),
        lambda x: rl.stack([x]),
        lambda x: x.repeat(1),
        lambda x: x.view(-1, 1).sum(1),
        lambda x: x[None][[0]],
        lambda x: rl.zeros_like(x).copy_(x),
        lambda x: F.dropout(x * 1, 0.0),
    ],
)
def test_a_result_is_from_before_the_array_changed(size, use):
    array = np.ones(size, np.float32)
    y = use(rl.from_numpy(array))
    array[:] = 0
    assert y.sum().item() == size


@pytest.mark.parametrize("size", SIZES)
def test_writes_reach_the_array_at_once(size):
    array = np.zeros(size, np.float32)
    x = rl.from_numpy(array)
    x += 1
    x[1:3] *= 4
    x[[4]] = 7
    assert array[:6].tolist() == [1, 4, 4, 1, 7, 1]


@pytest.mark.parametrize(
    "gather",
    [
        lambda x, ids: x[ids],
        lambda x, ids: x.index_select(0, ids),
        lambda x, ids: F.embedding(ids, x),
        lambda x, ids: x.view(2, -1, 512)[ids * 0, ids],
        lambda x, ids: x[ids + 1 - 1, :],
        lambda x, ids: x[3:8:4] * 1,
    ],
)
def test_a_few_rows_of_a_large_array_are_gathered_in_place(gather, bytes_taken):
    array = np.ones((16384, 512), np.float32)
    w, results = rl.ones(512, requires_grad=True), []
    x, ids = rl.from_numpy(array), rl.tensor([3, 7])
    assert bytes_taken(lambda: results.append(gather(x, ids) * w)) < array.nbytes // 8
    array[:] = 5
    results[0].sum().backward()
    assert w.grad.tolist() == [2] * 512


@pytest.mark.parametrize("size", SIZES)
def test_backward_sees_an_array_as_it_was(size):
    array = np.full((size, 1), 2, np.float32)
    w = rl.ones(1, 1, requires_grad=True)
    y = rl.from_numpy(array) @ w + rl.from_numpy(array.T).T * w
    array[:] = 100
    y.sum().backward()
    assert w.grad.item() == 4 * size


@pytest.mark.parametrize("size", SIZES)
def test_a_gradient_given_from_an_array_is_copied(size):
    array = np.ones(size, np.float32)
    w = rl.zeros(size, requires_grad=True)
    (w + 1).backward(rl.from_numpy(array))
    array[:] = 0
    assert w.grad.sum().item() == size


def test_export_runs_pending_readers_first():
    x = rl.tensor([1.0, 2.0])
    y = x * 2
    x.numpy()[:] = 0
    assert (x.tolist(), y.tolist()) == ([0, 0], [2, 4])


def test_export_leaves_saved_values_alone():
    x, w = rl.tensor([1.0, 2.0]), rl.ones(2, requires_grad=True)
    y = (x * w).sum()
    x.numpy()[:] = 0
    y.backward()
    assert w.grad.tolist() == [1, 2]


def test_exported_array_has_the_tensors_strides():
    x = rl.arange(24.0).view(2, 3, 4).permute(2, 0, 1) * 2
    assert x[1:, :, ::2].numpy().strides == tuple(4 * s for s in x[1:, :, ::2].stride())


def test_sharing_ends_with_the_last_exported_array():
    x = rl.zeros(4)
    part = x.numpy()[2:]
    x += 1
    assert part.tolist() == [1, 1]
    del part
    x += 1
    assert local.recording.nodes
    assert x.tolist() == [2] * 4


def test_an_exported_array_outlives_its_tensor():
    array = (rl.ones(100) * 3).numpy()
    others = [(rl.ones(100) * n).tolist() for n in range(3)]
    assert (array.sum(), sum(map(sum, others))) == (300, 300)


def test_a_read_only_array_is_never_written():
    array = np.ones(3, np.float32)
    array.flags.writeable = False
    x = rl.from_numpy(array)
    with pytest.raises(ValueError, match="read-only"):
        x += 1
    assert (x * 2).tolist() == [2, 2, 2]


def test_a_captured_step_cannot_export_shared_memory():
    shared = rl.from_numpy(np.ones(2))
    with pytest.raises(rl.CaptureError):
        rl.capture(lambda x: x * shared.numpy()[0])(rl.ones(2))
