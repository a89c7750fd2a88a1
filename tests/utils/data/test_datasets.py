"""Datasets, samplers and collation, beside PyTorch's."""

import collections
import importlib
import inspect
import types

import numpy as np
import pytest
import torch
import torch.utils.data

import rushlight as rl
from rushlight.utils import data

Point = collections.namedtuple("Point", "x y")


def described(value):
    if isinstance(value, rl.Tensor | torch.Tensor):
        dtype = str(value.dtype).partition(".")[2]
        return dtype, tuple(value.shape), value.stride(), value.tolist(), value.requires_grad
    if isinstance(value, collections.abc.Mapping):
        return type(value), {key: described(each) for key, each in value.items()}
    if isinstance(value, list | tuple | collections.deque):
        return type(value), [described(each) for each in value]
    return repr(value)


def assert_same(case):
    outcomes = []
    for library in (torch, rl):
        try:
            outcomes.append(described(case(library, library.utils.data)))
        except Exception as error:
            outcomes.append(type(error))
    assert outcomes[1] == outcomes[0]


def stream(d, count):
    class Stream(d.IterableDataset[int]):
        def __iter__(self):
            return iter(range(count))

        def __len__(self):
            return count

    return Stream()


def table(t, d):
    return d.TensorDataset(t.arange(21.0).view(3, 7).t(), t.arange(7))


def passed(loader):
    return len(loader), list(loader)


@pytest.mark.parametrize("name", sorted(set(data.__all__) - {"Sampler"}))
def test_signatures(name):
    ours, theirs = (inspect.signature(getattr(d, name)) for d in (data, torch.utils.data))
    assert [(x.name, x.kind) for x in ours.parameters.values()] == [
        (x.name, x.kind) for x in theirs.parameters.values()
    ]


SAMPLES = [
    lambda t: [1, 2],
    lambda t: [1, 2.5],
    lambda t: [2.5, 1],
    lambda t: [True, False],
    lambda t: [True, 2],
    lambda t: ["a", "b"],
    lambda t: [b"a", b"b"],
    lambda t: [None, None],
    lambda t: [np.float32(1), np.float32(2)],
    lambda t: [np.float64(1), 2.0],
    lambda t: [np.uint8(1), np.uint8(2)],
    lambda t: [np.True_, np.False_],
    lambda t: [np.str_("a"), np.str_("b")],
    lambda t: [np.array(1), np.array(2)],
    lambda t: [np.ones((2, 3)).T, np.zeros((2, 3)).T],
    lambda t: [np.ones(2, np.int32), np.ones(2, np.float32)],
    lambda t: [np.ones(2), np.ones(3)],
    lambda t: [np.array(["a"]), np.array(["b"])],
    lambda t: [t.ones(4, 5, 3).permute(2, 0, 1)] * 2,
    lambda t: [t.tensor(1).bfloat16(), t.tensor(2).bfloat16()],
    lambda t: [t.ones(0), t.ones(0)],
    lambda t: [t.ones(2).long(), t.ones(2)],
    lambda t: [t.ones(2), t.ones(3)],
    lambda t: [t.ones(2), 1],
    lambda t: [t.ones(2), t.ones(2, requires_grad=True)],
    lambda t: [(1, "a", [np.ones(1), 2.0])] * 2,
    lambda t: [[1, 2], [3]],
    lambda t: [Point(1, np.ones(2))] * 2,
    lambda t: [{"a": 1, "b": {"c": np.ones(1)}}] * 2,
    lambda t: [collections.OrderedDict(a=1), collections.defaultdict(int, a=2)],
    lambda t: [collections.defaultdict(list, a=1)] * 2,
    lambda t: [types.MappingProxyType({"a": np.ones(1)})] * 2,
    lambda t: [collections.deque([1, 2])] * 2,
    lambda t: [range(2)] * 2,
]


@pytest.mark.parametrize("samples", SAMPLES)
def test_collation(samples):
    assert_same(lambda t, d: d.default_collate(samples(t)))
    assert_same(lambda t, d: list(d.DataLoader(samples(t), 2)))
    assert_same(lambda t, d: d.default_convert(samples(t)))


@pytest.mark.parametrize(
    "case",
    [
        lambda t, d: table(t, d)[2],
        lambda t, d: d.TensorDataset(t.ones(2), t.ones(3)),
        lambda t, d: d.Dataset()[0],
        lambda t, d: d.Subset(table(t, d), [4, 1, 2])[[0, 2]],
        lambda t, d: d.Subset(range(9), [4, 1]).__getitems__([1, 0]),
        lambda t, d: d.StackDataset(a=range(3), b="xyz").__getitems__([2, 0]),
        lambda t, d: d.StackDataset(range(3), "xyz")[1],
        lambda t, d: d.StackDataset(range(3), "xy"),
        lambda t, d: d.StackDataset(range(3), a="xyz"),
        lambda t, d: d.StackDataset(),
        lambda t, d: [d.ConcatDataset(["ab", "", "c"])[n] for n in range(-3, 3)],
        lambda t, d: d.ConcatDataset(["ab"])[2],
        lambda t, d: d.ConcatDataset(["ab"])[-3],
        lambda t, d: d.ConcatDataset([]),
        lambda t, d: d.ConcatDataset([stream(d, 1)]),
        lambda t, d: (table(t, d) + table(t, d)).cumulative_sizes,
        lambda t, d: passed(d.DataLoader(stream(d, 3) + stream(d, 2), 2)),
        lambda t, d: list(d.ChainDataset([range(2)])),
        lambda t, d: [len(x) for x in d.random_split(range(11), [0.3, 0.3, 0.4])],
        lambda t, d: sorted(n for x in d.random_split(range(5), [2, 0, 3]) for n in x),
        lambda t, d: d.random_split(range(5), [2, 2]),
        lambda t, d: d.random_split(range(5), [1.5, -0.5]),
        lambda t, d: d.RandomSampler([]),
        lambda t, d: d.RandomSampler([1], replacement=1),
        lambda t, d: sorted(d.RandomSampler(range(3), num_samples=6)),
        lambda t, d: len(list(d.RandomSampler(range(3), True, 5000))),
        lambda t, d: sorted(d.SubsetRandomSampler([7, 3, 5])),
        lambda t, d: sorted(d.WeightedRandomSampler([1, 0, 2], 2, False)),
        lambda t, d: list(d.WeightedRandomSampler(t.tensor([0, 3, 0]), 4)),
        lambda t, d: list(d.WeightedRandomSampler([1, 2], 3, False)),
        lambda t, d: list(d.WeightedRandomSampler([1, -1], 1)),
        lambda t, d: list(d.WeightedRandomSampler([0, 0], 1)),
        lambda t, d: d.WeightedRandomSampler([[1]], 1),
        lambda t, d: d.WeightedRandomSampler([1], 0),
        lambda t, d: d.BatchSampler(range(3), True, False),
        lambda t, d: d.BatchSampler(range(3), 2, 0),
        lambda t, d: d.DistributedSampler(range(3), 2, 2),
        lambda t, d: [
            (len(x), list(x))
            for size in (0, 1, 7, 8)
            for drop in (False, True)
            for x in (d.DistributedSampler(range(size), 4, n, False, 0, drop) for n in range(4))
        ],
        lambda t, d: passed(d.DataLoader(table(t, d), 3)),
        lambda t, d: passed(d.DataLoader(table(t, d), 3, drop_last=True, pin_memory=False)),
        lambda t, d: passed(d.DataLoader(table(t, d), None)),
        lambda t, d: passed(d.DataLoader(table(t, d), None, sampler=[[0, 2], [1]]))[2][0][1],
        lambda t, d: passed(d.DataLoader(table(t, d), batch_sampler=[[-1, 0], t.tensor([2])])),
        lambda t, d: passed(d.DataLoader(table(t, d), 2, sampler=[0, 7])),
        lambda t, d: passed(d.DataLoader(d.Subset(table(t, d), t.tensor([5, 1, 2])), 2)),
        lambda t, d: passed(d.DataLoader(d.Subset(d.Subset(table(t, d), range(2, 6)), [3, 0]), 2)),
        lambda t, d: passed(d.DataLoader(d.TensorDataset(t.ones(3, 2, requires_grad=True)), 2)),
        lambda t, d: passed(d.DataLoader({"a": 1, "b": 2}, 2, sampler="ba")),
        lambda t, d: passed(d.DataLoader(stream(d, 5), 2, drop_last=True, collate_fn=sum)),
        lambda t, d: passed(d.DataLoader(stream(d, 2), None)),
        lambda t, d: passed(d.DataLoader([], 2)),
        lambda t, d: len(iter(d.DataLoader(range(5), 2))),
        lambda t, d: setattr(d.DataLoader([]), "batch_size", 2),
        lambda t, d: d.DataLoader(stream(d, 2), shuffle=True),
    ],
)
def test_as_in_pytorch(case):
    assert_same(case)


@pytest.mark.parametrize(
    "options",
    [
        {"num_workers": -1},
        {"timeout": -1},
        {"batch_size": 0},
        {"prefetch_factor": 2},
        {"prefetch_factor": -1, "num_workers": 1},
        {"persistent_workers": True},
        {"multiprocessing_context": "fork"},
        {"multiprocessing_context": "knife", "num_workers": 1},
        {"multiprocessing_context": 3, "num_workers": 1},
        {"shuffle": True, "sampler": [0]},
        {"batch_sampler": [[0]], "batch_size": 2},
        {"batch_size": None, "drop_last": True},
    ],
)
def test_options_that_are_refused(options):
    assert_same(lambda t, d: d.DataLoader(range(3), **options))


@pytest.mark.parametrize(
    ("sampler", "expected"),
    [
        (lambda: data.RandomSampler(range(3)), [1 / 3] * 3),
        (lambda: data.RandomSampler(range(3), True), [1 / 3] * 3),
        (lambda: data.SubsetRandomSampler(range(3)), [1 / 3] * 3),
        (lambda: data.WeightedRandomSampler([1, 2, 7], 2), [0.1, 0.2, 0.7]),
        (lambda: data.WeightedRandomSampler([1, 2, 7], 2, False), [0.2583, 0.4889, 0.2528]),
    ],
)
def test_the_distribution_of_the_second_index(sampler, expected):
    rl.manual_seed(0)
    made = sampler()
    counts = np.bincount([list(made)[1] for _ in range(2000)])
    np.testing.assert_allclose(counts / 2000, expected, atol=0.04)


def test_ranks_split_one_order_that_changes_with_the_epoch(monkeypatch):
    monkeypatch.delenv("WORLD_SIZE", raising=False)
    with pytest.raises(ValueError, match="WORLD_SIZE"):
        data.DistributedSampler(range(20))
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    first, second = data.DistributedSampler(range(20), rank=0), data.DistributedSampler(range(20))
    before = list(first)
    assert sorted([*first, *second]) == list(range(20))
    first.set_epoch(1)
    assert list(first) != before


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("dataset", "Subset"),
        ("sampler", "BatchSampler"),
        ("dataloader", "default_collate"),
        ("distributed", "DistributedSampler"),
        ("_utils.collate", "default_convert"),
    ],
)
def test_pytorchs_modules_can_be_imported(module, name):
    assert getattr(importlib.import_module(f"{data.__name__}.{module}"), name) is getattr(
        data, name
    )
