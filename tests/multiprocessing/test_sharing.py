"""Tensors in memory that several processes see."""

import copy
import gc
import multiprocessing
import pickle
from multiprocessing.reduction import ForkingPickler

import psutil
import pytest

import rushlight as rl
import rushlight.multiprocessing as mp
from rushlight import nn, optim
from support import processes


def sent(value):
    return pickle.loads(ForkingPickler.dumps(value))


def in_two_processes(function):
    barrier = mp.get_context("fork").Barrier(2)

    def run(rank):
        barrier.wait()
        function(rank)

    mp.start_processes(run, nprocs=2, start_method="fork")


def test_sharing_moves_the_storage_with_its_views(cpu_engine):
    x = rl.arange(6.0).view(2, 3).t() * 1
    column, before = x[:, 1], x * 2
    assert not x.is_shared()
    assert x.share_memory_() is x
    assert (x.is_shared(), column.is_shared(), x.stride()) == (True, True, (1, 3))
    column.zero_()
    del column
    x.numpy()
    gc.collect()
    assert (x.tolist(), before[0, 1].item()) == ([[0, 0], [1, 0], [2, 0]], 6)
    assert x.is_shared()
    copies = x.clone(), copy.deepcopy(x), pickle.loads(pickle.dumps(x))
    assert not any(each.is_shared() for each in copies)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x,
        lambda x: x[1:, ::2].t(),
        lambda x: x[2, 1],
        lambda x: x[:0],
        lambda x: x[0].expand(2, 4),
        lambda x: x.diagonal(),
        lambda x: x.unfold(1, 2, 2),
        lambda x: x.as_strided((2, 2), (5, 1), 1),
        lambda x: rl.view_as_complex(x.view(4, 2, 2)).imag,
    ],
)
def test_a_view_arrives_as_the_same_view(view):
    x = rl.arange(16.0).view(4, 4)
    ours = view(x)
    theirs = sent(ours)
    x += 1
    assert rl.equal(theirs, ours)
    assert (theirs.stride(), theirs.storage_offset()) == (ours.stride(), ours.storage_offset())


def test_a_gradient_is_shared_only_if_it_was():
    p = nn.Parameter(rl.ones(2))
    p.grad, p.note = rl.ones(2), p
    first = sent(p)
    p.grad.share_memory_()
    second = sent(p)
    p.grad += 1
    assert (first.grad.tolist(), second.grad.tolist()) == ([1, 1], [2, 2])
    assert first.note is first


def test_what_cannot_be_shared():
    with pytest.raises(RuntimeError, match="detach"):
        sent(rl.ones(1, requires_grad=True) * 2)
    with pytest.raises(rl.CaptureError, match="shared memory"):
        rl.capture(lambda x: x.share_memory_())(rl.ones(1))
    assert rl.equal(sent(rl.eye(2).to_sparse()).to_dense(), rl.eye(2))


def test_a_tensor_on_a_gpu_is_copied(device):
    x = rl.ones(2, device=device)
    with pytest.raises(NotImplementedError, match="share_memory_"):
        x.share_memory_()
    assert (sent(x).device, sent(x).tolist(), x.is_shared()) == (x.device, [1, 1], False)


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_arguments_and_queues(method):
    context = multiprocessing.get_context(method)
    first, inbox, outbox = rl.zeros(2).share_memory_(), context.Queue(), context.Queue()
    child = context.Process(target=processes.serve, args=(first[1:], inbox, outbox), daemon=True)
    child.start()

    def call(*message):
        inbox.put(message)
        return outbox.get(timeout=60)

    x, p = rl.zeros(3, 4), nn.Parameter(rl.zeros(2).bfloat16())
    assert call(processes.increment, x[1:].t(), x, p) == [
        (rl.Tensor, (4, 2), (1, 4), 4, False),
        (rl.Tensor, (3, 4), (4, 1), 0, False),
        (nn.Parameter, (2,), (1,), 0, True),
    ]
    assert (first.tolist(), x[:, 0].tolist(), p.tolist()) == ([0, 1], [1, 2, 2], [1, 1])
    made = call(processes.make)
    call(processes.increment, made)
    assert made.tolist() == [1, 2, 3]

    model = nn.Linear(3, 2)
    optimizer = optim.Adam(model.parameters(), lr=0.1)
    processes.step(model, optimizer)
    twins = copy.deepcopy((model, optimizer))
    for _ in range(2):
        call(processes.step, model, optimizer)
        processes.step(*twins)
    assert rl.allclose(model.weight, twins[0].weight)
    assert optimizer.state[model.weight]["step"].item() == 3
    inbox.put(None)
    child.join()


def test_a_pool():
    x = rl.zeros(4, 2)
    with mp.get_context("fork").Pool(2) as pool:
        pool.map(processes.increment, list(x))
        assert pool.apply(processes.make).tolist() == [0, 1, 2]
    assert x.tolist() == [[1, 1]] * 4


def test_a_sender_that_has_gone_is_named():
    context = mp.get_context("fork")
    queue = context.SimpleQueue()
    mp.start_processes(lambda _: queue.put(rl.ones(1)), start_method="fork")
    with pytest.raises(OSError, match="must live until"):
        queue.get()


def test_writes_to_different_rows_are_all_kept():
    table = rl.zeros(200, 3).share_memory_()

    def fill(rank):
        for row in range(rank, 200, 2):
            table[rl.tensor([row])] = rl.ones(1, 3)

    in_two_processes(fill)
    assert table.sum().item() == 600


@pytest.mark.parametrize("update", ["fused", "by hand"])
def test_no_update_is_lost(cpu_engine, update):
    p = nn.Parameter(rl.zeros(5)).share_memory_()

    def train(_):
        optimizer = optim.SGD([p], lr=1)
        for _ in range(100):
            optimizer.zero_grad()
            p.sum().backward()
            if update == "fused":
                optimizer.step()
            else:
                p.data.add_(p.grad, alpha=-1)

    in_two_processes(train)
    assert p.tolist() == [-200] * 5


def test_small_tensors_take_few_descriptors_and_give_them_back():
    gc.collect()
    before = psutil.Process().num_fds()
    tensors = [rl.full((n,), n).share_memory_() for n in (*range(500), 1 << 20)]
    assert psutil.Process().num_fds() <= before + 4
    assert all(x.tolist() == [len(x)] * len(x) for x in tensors)
    del tensors
    assert psutil.Process().num_fds() == before
