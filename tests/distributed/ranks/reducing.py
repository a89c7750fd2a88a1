"""Run on each of two ranks: reduced gradients are those of one process on the joined batch."""

import copy
import sys

import rushlight as rl
from rushlight import nn
from rushlight.distributed._reducer import Reducer
from rushlight.distributed._world import world
from rushlight.testing import assert_close

group, device = world().all, sys.argv[1]
rank = group.rank


def model():
    rl.manual_seed(0)
    layers = nn.Conv2d(2, 4, 3), nn.Tanh(), nn.Flatten(), nn.Linear(36, 8), nn.Linear(8, 1)
    return nn.Sequential(*layers)


def unequal_batches(engine, where, is_captured):
    alone = model()
    own = copy.deepcopy(alone).to(where)
    reducer = Reducer(own.parameters(), group, bucket_bytes=64)
    optimizers = [rl.optim.SGD(each.parameters(), 0.1, momentum=0.9) for each in (alone, own)]

    def step(x, weight):
        optimizers[1].zero_grad()
        own(x).square().mean().backward()
        reducer.reduce(weight)
        optimizers[1].step()

    step = rl.capture(step) if is_captured else step
    # The ranks record anew at different steps, and once one has no items.
    for sizes in [(3, 5), (3, 5), (3, 2), (3, 2), (3, 5), (0, 5), (3, 5)]:
        x = rl.randn(sum(sizes), 2, 5, 5)
        optimizers[0].zero_grad()
        alone(x).square().mean().backward()
        optimizers[0].step()
        with rl.settings.override(engine=engine):
            step(x.split(sizes)[rank].clone().to(where), float(sizes[rank]))
    assert_close([x.cpu() for x in own.parameters()], list(alone.parameters()))
    flat = rl.cat([x.detach().cpu().flatten() for x in own.parameters()]).numpy()
    first, second = group.all_gather(flat)
    assert first.tobytes() == second.tobytes()


def missing_gradients_and_dtypes():
    kinds = rl.float32, rl.float32, rl.float64, rl.bfloat16, rl.complex64
    some, none, *others = parameters = [rl.ones(3, dtype=x, requires_grad=True) for x in kinds]
    reducer = Reducer(parameters, group)
    for each in others + [some] * rank:
        each.grad = rl.full_like(each, 2 + 4 * rank) * (1 + 1j if each.is_complex() else 1)
    reducer.reduce()
    assert some.grad.tolist() == [3] * 3
    assert none.grad is None
    assert [each.grad.tolist() for each in others] == [[4] * 3, [4] * 3, [4 + 4j] * 3]


def sparse_rows():
    rl.manual_seed(0)
    alone = nn.Embedding(1000, 4, sparse=True)
    own = copy.deepcopy(alone)
    reducer = Reducer(own.parameters(), group)
    for sizes in [(0, 4), (1, 3)]:
        ids = rl.tensor([7, 3, 7, 900])
        alone.zero_grad(), own.zero_grad()
        alone(ids).square().mean().backward()
        if sizes[rank]:
            own(ids.split(sizes)[rank]).square().mean().backward()
        reducer.reduce(rl.tensor(sizes[rank]))
        assert own.weight.grad._nnz() == 4
        assert_close(own.weight.grad.to_dense(), alone.weight.grad.to_dense())


def dropped_results_still_run():
    own = model()
    reducer = Reducer(own.parameters(), group)
    for _ in range(2):
        own(rl.randn(2, 2, 5, 5)).sum().backward()
        reducer.reduce()
        if rank == 0:
            assert own[0].bias.grad.isfinite().all()
        own.zero_grad()


if device == "cpu":
    unequal_batches("interpreted", device, False)
    rl.settings.engine = "compiled"
    missing_gradients_and_dtypes()
    rl.settings.engine = "auto"
    missing_gradients_and_dtypes()
    sparse_rows()
unequal_batches("compiled", device, False)
unequal_batches("compiled", device, True)
dropped_results_still_run()
print("checked", rank)
