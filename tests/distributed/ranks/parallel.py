"""Run on each of two ranks: DistributedDataParallel against one process on the joined batch."""

import contextlib

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close

import rushlight

dist.init_process_group("gloo")
rank = dist.get_rank()


class Net(nn.Module):
    def __init__(self, seed, sparse):
        super().__init__()
        torch.manual_seed(seed)
        self.table = nn.Embedding(9, 4, sparse=sparse)
        self.heads = nn.ModuleList(nn.Linear(4, 1) for _ in range(3))
        self.register_buffer("scale", torch.tensor(1.0 + seed))
        self.register_buffer("calls", torch.tensor(0))

    def forward(self, ids, head):
        self.calls += 1 + rank
        return (self.heads[head](self.table(ids)) * self.scale).square().mean()


def compare(*, is_captured):
    alone, own = Net(0, not is_captured), Net(rank, not is_captured)
    wrapped = DistributedDataParallel(own, find_unused_parameters=True, bucket_cap_mb=1e-5)
    first, second = (torch.optim.SGD(each.parameters(), 0.1) for each in (alone, wrapped))
    heads = (0, 0) if is_captured else (0, 1)

    def step(batches):
        second.zero_grad()
        for n, ids in enumerate(batches):
            with contextlib.nullcontext() if n else wrapped.no_sync():
                wrapped(ids, heads[rank]).backward()
        second.step()

    step = rushlight.capture(step) if is_captured else step
    torch.manual_seed(5)
    for ids in torch.randint(9, (5, 2, 2, 3)):
        first.zero_grad()
        sum(alone(x, heads[r]) / 2 for r in (0, 1) for x in ids[r]).backward()
        first.step()
        step(ids[rank])
    assert_close(list(own.parameters()), list(alone.parameters()))
    assert own.heads[2].weight.grad is None
    assert own.table.weight.grad.is_sparse != is_captured
    # Buffers came from rank 0 before the last step's two calls.
    assert own.calls.item() == 8 + 2 * (1 + rank)
    assert next(iter(wrapped.state_dict())) == "module.scale"


compare(is_captured=False)
compare(is_captured=True)
try:
    DistributedDataParallel(nn.Linear(2, 1 + rank))
except RuntimeError as error:
    print(error)
