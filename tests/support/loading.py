"""Datasets and samplers for tests of loading. Spawned workers must be able to import them."""

import os
import random
import signal
import time

import numpy as np

import rushlight as rl
from rushlight.utils import data

# ruff: noqa: NPY002  # NumPy's global generator is what is being tested


def noise():
    """One number from each global generator."""
    return [rl.rand(1).item(), random.random(), np.random.rand()]


def seed_all(seed):
    rl.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed)


def seed_numpy(worker):
    np.random.seed(100 + worker)


def listed(batch):
    if isinstance(batch, list):
        return [listed(each) for each in batch]
    return batch.tolist() if isinstance(batch, rl.Tensor) else batch


class Noisy(data.Dataset):
    def __init__(self, length=10):
        self.length, self.loaded = length, []

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        self.loaded.append(index)
        return index, *noise()


class Acting(data.Dataset):
    """Gives its index, but first calls `action` at sample 5."""

    def __init__(self, action):
        self.action = action

    def __len__(self):
        return 8

    def __getitem__(self, index):
        if index == 5:
            self.action()
        return index


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def hang():
    time.sleep(60)


class Describing(data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        info = data.get_worker_info()
        assert info.dataset is self
        assert rl.initial_seed() == info.seed
        return info.id, info.num_workers, info.seed, os.getpid()


def share(items):
    info = data.get_worker_info()
    return items if info is None else items[info.id :: info.num_workers]


class NoisyStream(data.IterableDataset):
    """Each step depends on all that was drawn before."""

    def __iter__(self):
        total = 0
        for index in share(range(9)):
            total += sum(noise())
            yield index, total


class Bookmarked(data.IterableDataset):
    """A stream that keeps its own place."""

    def __init__(self):
        self.place, self.passes, self.loaded = 0, 0, []

    def __iter__(self):
        for index in share(range(9))[self.place :]:
            self.place += 1
            self.loaded.append(index)
            yield index, self.passes, *noise()
        self.place, self.passes = 0, self.passes + 1

    def state_dict(self):
        return {"at": (self.place, self.passes)}

    def load_state_dict(self, state):
        self.place, self.passes = state["at"]


class OwnGenerator(Noisy):
    def __init__(self):
        super().__init__()
        self.rng = np.random.default_rng(random.getrandbits(32))

    def __getitem__(self, index):
        return index, self.rng.random()


class Wandering(data.Sampler):
    """Draws from the global generators at every step, and remembers what it drew."""

    def __iter__(self):
        at = 0
        for _ in range(10):
            at = (at + int(10 * sum(noise()))) % 10
            yield at


class Counting(data.Sampler):
    """Keeps its place and its generator in a state of its own."""

    def __init__(self):
        self.place, self.stream = 0, rl.Generator().manual_seed(random.getrandbits(32))

    def __iter__(self):
        while self.place < 10:
            self.place += 1
            yield rl.randint(10, (1,), generator=self.stream).item()
        self.place = 0

    def state_dict(self):
        return {"place": self.place, "stream": self.stream.get_state()}

    def load_state_dict(self, state):
        self.place = state["place"]
        self.stream.set_state(state["stream"])
