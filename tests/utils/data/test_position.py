"""A restored loader goes on as an unbroken one does."""

import copy
import itertools
import json
import math
import pickle
import random

import numpy as np
import pytest

import rushlight as rl
from rushlight.utils import data
from rushlight.utils.data import _plain, _progress
from support import loading
from support.loading import listed, noise, seed_all

WORKERS = {
    "none": {},
    "two": {"num_workers": 2},
    "persistent": {"num_workers": 2, "persistent_workers": True, "prefetch_factor": 1},
}
SOURCES = {
    "shuffled": lambda: {"dataset": loading.Noisy(), "shuffle": True},
    "own generator": lambda: {
        "dataset": data.Subset(loading.OwnGenerator(), range(10)),
        "shuffle": True,
        "generator": rl.Generator().manual_seed(random.getrandbits(32)),
        "worker_init_fn": loading.seed_numpy,
    },
    "wandering sampler": lambda: {"dataset": loading.Noisy(), "sampler": loading.Wandering()},
    "sampler with state": lambda: {"dataset": loading.Noisy(), "sampler": loading.Counting()},
    "stream": lambda: {"dataset": loading.NoisyStream(), "worker_init_fn": loading.seed_numpy},
    "stream with state": lambda: {"dataset": loading.Bookmarked()},
}


def events(loader, passes):
    """Each batch with what a training step draws after it, and None at the end of each pass."""
    for _ in range(passes):
        for batch in loader:
            yield listed(batch), noise()
        yield None


def stored(loader):
    return json.loads(json.dumps(loader.state_dict(), allow_nan=False))


def check_resumption(make, stride=1):
    seed_all(1)
    loader = make()
    unbroken, states = [], [stored(loader)]
    for each in events(loader, 3):
        unbroken.append(each)
        states.append(stored(loader))
    assert unbroken[0] != unbroken[unbroken.index(None) + 1]
    for cut in range(0, len(unbroken) * 2 // 3 + 1, stride):
        seed_all(2)
        resumed = make()
        resumed.load_state_dict(states[cut])
        assert stored(resumed) == states[cut]
        later = events(resumed, 3 - unbroken[:cut].count(None))
        assert next(later) == unbroken[cut], cut
        again = stored(resumed)
        if cut % 4 == 2:  # a run may be broken more than once
            resumed = make()
            resumed.load_state_dict(again)
            later = events(resumed, 3 - unbroken[: cut + 1].count(None))
        assert list(later) == unbroken[cut + 1 :], cut


@pytest.mark.parametrize("workers", WORKERS)
@pytest.mark.parametrize("source", SOURCES)
def test_the_rest_is_that_of_an_unbroken_run(source, workers):
    check_resumption(
        lambda: data.DataLoader(batch_size=3, **SOURCES[source](), **WORKERS[workers]),
        stride=1 if workers == "none" else 2,
    )


@pytest.mark.parametrize("batching", [{"batch_size": None}, {"batch_size": 4, "drop_last": True}])
@pytest.mark.parametrize("source", ["shuffled", "stream", "stream with state"])
def test_other_ways_to_batch(source, batching):
    check_resumption(lambda: data.DataLoader(**SOURCES[source](), **batching))


def test_saving_does_not_change_the_run():
    runs = []
    for saves in (False, True):
        seed_all(0)
        loader = data.DataLoader(loading.Noisy(), 3, sampler=loading.Wandering())
        runs.append([(each, saves and bool(loader.state_dict()))[0] for each in events(loader, 2)])
    assert runs[0] == runs[1]


@pytest.mark.parametrize("source", ["shuffled", "stream with state"])
def test_skipped_samples_are_not_loaded(source):
    loader, resumed = (data.DataLoader(batch_size=3, **SOURCES[source]()) for _ in range(2))
    list(itertools.islice(loader, 2))
    resumed.load_state_dict(stored(loader))
    rest = [index for batch in resumed for index in batch[0].tolist()]
    assert resumed.dataset.loaded == rest
    assert sorted(loader.dataset.loaded + rest) == list(range(len(rest) + 6))


@pytest.mark.parametrize(("before", "after"), [(2, 0), (0, 2), (2, 3)])
def test_the_number_of_workers_may_change(before, after):
    def make(workers):
        return data.DataLoader(range(40), 2, shuffle=True, num_workers=workers)

    batches = iter(loader := make(before))
    next(batches)
    state, rest = stored(loader), listed(list(batches))
    (resumed := make(after)).load_state_dict(state)
    assert listed(list(resumed)) == rest


def test_batches_out_of_order_each_come_once():
    def make():
        return data.DataLoader(range(30), 2, shuffle=True, num_workers=2, in_order=False)

    loader, resumed = make(), make()
    first = list(itertools.islice(loader, 5))
    resumed.load_state_dict(stored(loader))
    assert sorted(rl.cat(first + list(resumed)).tolist()) == list(range(30))


def test_a_pass_that_was_cut_short_is_resumed_and_dropped():
    def make():
        return data.DataLoader(batch_size=2, **SOURCES["own generator"](), **WORKERS["persistent"])

    next(iter(loader := make()))
    state, following = stored(loader), listed(list(loader))
    (resumed := make()).load_state_dict(state)
    iter(resumed)
    assert listed(list(resumed)) == following


def test_the_epoch_of_a_distributed_sampler_is_restored():
    def make():
        return data.DataLoader(range(20), 2, sampler=data.DistributedSampler(range(20), 2, 1))

    loader, resumed = make(), make()
    loader.sampler.set_epoch(7)
    next(batches := iter(loader))
    resumed.load_state_dict(stored(loader))
    assert listed(list(resumed)) == listed(list(batches))


def test_a_sampler_that_training_steers():
    class Steered:
        offset = 0

        def __iter__(self):
            return (self.offset + n for n in range(8))

        def state_dict(self):
            return self.offset

        def load_state_dict(self, state):
            self.offset = state

    loader, resumed = (data.DataLoader(range(99), sampler=Steered(), num_workers=1) for _ in "ab")
    batches = iter(loader)
    for _ in range(3):
        loader.sampler.offset += 10
        next(batches)
    resumed.load_state_dict(stored(loader))
    assert listed(list(resumed)) == listed(list(batches)) == [[23], [34], [35], [36], [37]]


def test_a_sampler_with_hidden_state_is_found_out():
    class Rotating:
        def __init__(self):
            self.order = list(range(6))

        def __iter__(self):
            self.order.append(self.order.pop(0))
            return iter(self.order)

    loader, resumed = (data.DataLoader(range(6), sampler=Rotating()) for _ in range(2))
    list(loader)
    next(iter(loader))
    resumed.load_state_dict(stored(loader))
    with pytest.raises(RuntimeError, match=r"other indices.*state_dict"):
        iter(resumed)


def test_a_journal_that_grows_too_long_stops_saving_but_not_loading(monkeypatch):
    monkeypatch.setattr(_progress, "_MOST_JOURNAL_BYTES", 30_000)
    loader = data.DataLoader(range(10), sampler=loading.Wandering())
    run = events(loader, 1)
    list(itertools.islice(run, 5))
    with pytest.raises(RuntimeError, match="for too long"):
        loader.state_dict()
    assert len(list(run)) == 6
    assert not stored(loader)["position"]["is_in_pass"]


@pytest.mark.parametrize("workers", ["none", "two"])
def test_a_state_that_cannot_be_saved_matters_only_when_it_is_asked_for(workers):
    dataset = loading.Bookmarked()
    dataset.state_dict = object
    loader = data.DataLoader(dataset, **WORKERS[workers])
    next(iter(loader))
    with pytest.raises(RuntimeError, match="object cannot be saved"):
        loader.state_dict()


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"version": 2}, "reads format 1"),
        ({"version": None}, "no format"),
        ({"position": {"seed": 1}}, "damaged"),
        ({"generators": [1, 2, 3]}, "damaged"),
        ({"holders": {"9": {"own": 1}}}, "other samplers"),
    ],
)
def test_a_bad_state_is_refused_and_changes_nothing(change, complaint):
    loader = data.DataLoader(range(6), 2, shuffle=True)
    state = stored(loader)
    next(iter(loader))
    before = stored(loader)
    with pytest.raises(ValueError, match=complaint):
        loader.load_state_dict(state | change)
    assert stored(loader) == before


@pytest.mark.parametrize(
    "other", [{"batch_size": 3}, {"dataset": range(7)}, {"shuffle": True}, {"drop_last": True}]
)
def test_another_loaders_state_is_refused(other):
    options = {"dataset": range(6), "batch_size": 2}
    with pytest.raises(ValueError, match="was saved with"):
        data.DataLoader(**options | other).load_state_dict(data.DataLoader(**options).state_dict())


def test_a_stream_needs_the_same_workers():
    next(iter(loader := data.DataLoader(loading.NoisyStream())))
    with pytest.raises(ValueError, match="num_workers 0, and this loader has 2"):
        data.DataLoader(loading.NoisyStream(), num_workers=2).load_state_dict(loader.state_dict())


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_loader_at_work_can_be_copied(copied):
    next(iter(loader := data.DataLoader(range(4), 2, **WORKERS["persistent"])))
    assert listed(list(copied(loader))) == [[0, 1], [2, 3]]


def random_value(stream, depth=3):
    leaves = [None, True, 1 << 70, -0.0, math.inf, math.nan, "$", "é", b"\0\xff", np.float32(1.5)]
    leaves += [np.arange(4).reshape(2, 2), rl.ones(2, 0), rl.tensor(3.0).bfloat16(), {1}]
    kind = stream.choice([None, list, tuple, dict]) if depth else None
    if kind is None:
        return stream.choice(leaves)
    items = [random_value(stream, depth - 1) for _ in range(stream.randrange(4))]
    if kind is dict:
        return {stream.choice(["a", "b", "$", 1, (2, 3)]): each for each in items}
    return kind(items)


def test_values_survive_json():
    stream = random.Random(0)
    for _ in range(150):
        value = random_value(stream)
        text = json.dumps(_plain.encode(value), allow_nan=False)
        assert repr(_plain.decode(json.loads(text))) == repr(value)
