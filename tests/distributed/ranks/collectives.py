"""Run on each of three ranks, as a script for torchrun."""

import os

import numpy as np
import torch
import torch.distributed as dist
from torch.utils.data import DistributedSampler

dist.init_process_group("nccl", init_method="env://")
rank = dist.get_rank()
assert [os.environ[x] for x in ("RANK", "LOCAL_RANK", "WORLD_SIZE")] == [f"{rank}", f"{rank}", "3"]
assert torch.get_num_threads() == int(os.environ["OMP_NUM_THREADS"])
assert torch.get_num_threads() <= max(1, os.cpu_count() // 3)
assert dist.get_backend() == "nccl"
assert list(DistributedSampler(range(6), shuffle=False)) == [rank, rank + 3]


def refused(error, text, call, *args):
    try:
        call(*args)
    except error as raised:
        return text in str(raised)
    return False


def own(*shape, dtype=torch.float32):
    return torch.full(shape, rank + 1, dtype=dtype)


results = {"SUM": 6, "PRODUCT": 6, "MIN": 1, "MAX": 3, "BAND": 0, "BOR": 3, "BXOR": 0}
for name, result in results.items():
    dist.all_reduce(x := own(dtype=torch.int64), getattr(dist.ReduceOp, name))
    assert x.item() == result
for dtype in (torch.float16, torch.bfloat16, torch.float64, torch.complex64):
    dist.all_reduce(x := own(2, dtype=dtype), dist.ReduceOp.AVG)
    assert x.tolist() == [2, 2]
assert refused(RuntimeError, "cannot combine", dist.all_reduce, own(1), dist.ReduceOp.BOR)

# Sums are in the order of the ranks, in one round or two, whichever is waited for first.
terms = [np.random.default_rng(n).normal(size=(3, n)).astype("f") for n in (0, 5, 100_003)]
tensors = [torch.from_numpy(each[rank].copy()) for each in terms]
works = [dist.all_reduce(each, async_op=True) for each in tensors]
assert all(each.wait() and each.is_completed() for each in works[rank:] + works[:rank])
for tensor, (a, b, c) in zip(tensors, terms, strict=True):
    assert tensor.numpy().tobytes() == (a + b + c).tobytes()

x = own(2, 2)
dist.broadcast(x[:, 1], 2)
assert x.tolist() == [[rank + 1, 3]] * 2
dist.reduce(x := own(1), 1)
assert x.item() == [1, 6, 3][rank]
dist.all_gather(parts := [torch.zeros(n + 1) for n in range(3)], own(rank + 1))
assert torch.cat(parts).tolist() == [1, 2, 2, 3, 3, 3]
dist.all_gather_into_tensor(x := torch.zeros(3, 2), own(2))
assert x.tolist() == [[1, 1], [2, 2], [3, 3]]
dist.gather(own(1), parts := [torch.zeros(1) for _ in range(3)] if rank == 0 else None)
dist.scatter(x := torch.zeros(1), parts and parts[::-1])
assert x.item() == 3 - rank
dist.reduce_scatter(x, list((own(3) * torch.arange(3)).split(1)))
assert x.item() == 6 * rank
dist.reduce_scatter_tensor(x, own(3) * torch.arange(3), dist.ReduceOp.MAX)
assert x.item() == 3 * rank
dist.all_to_all_single(x := torch.zeros(6), own(3 * rank + 3), [1, 2, 3])
assert x.tolist() == [1, 2, 2, 3, 3, 3]
dist.all_to_all(list((x := torch.zeros(3)).split(1)), list((own(3) + torch.arange(3)).split(1)))
assert x.tolist() == [1 + rank, 2 + rank, 3 + rank]

after, before = (rank + 1) % 3, (rank - 1) % 3
x = torch.zeros(50_000)
ring = [dist.P2POp(dist.isend, own(50_000), after), dist.P2POp(dist.irecv, x, before)]
assert all(each.wait() for each in dist.batch_isend_irecv(ring))
assert x.mean().item() == before + 1

outer = dist.new_group([0, 2])
assert dist.get_rank(outer) == [0, -1, 1][rank]
if rank != 1:
    dist.broadcast(x := own(1), 2, outer)
    assert x.item() == 3
    assert refused(ValueError, "not in the group", dist.broadcast, x, 1, outer)
if rank == 2:
    dist.send(own(1), 0, outer, tag=7)
    dist.send_object_list(["é", {1: 2}], 0)
elif rank == 0:
    assert dist.recv(x, group=outer, tag=7) == 2
    assert dist.recv_object_list(found := [None, None]) == 2
    assert found == ["é", {1: 2}]

dist.all_gather_object(found := [None] * 3, {"x": (rank, own(1))})
assert [(each["x"][0], each["x"][1].item()) for each in found] == [(0, 1), (1, 2), (2, 3)]
dist.broadcast_object_list(found := [rank, "a" * rank], 2)
assert found == [2, "aa"]
dist.gather_object(np.float32(rank), found := [None] * 3 if rank == 0 else None)
dist.scatter_object_list(one := [None], found)
assert one == [rank]
assert refused(TypeError, "nothing is pickled", dist.all_gather_object, [None] * 3, object())
assert refused(RuntimeError, "shapes differ", dist.all_reduce, own(rank + 1))

dist.barrier()
dist.destroy_process_group()
assert not dist.is_initialized()
print("checked", rank)
