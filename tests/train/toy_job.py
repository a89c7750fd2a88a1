"""A small job that draws from every generator: dropout, shuffling and augmentation."""

import random

import numpy as np

import rushlight as rl
from rushlight import nn
from rushlight.train import Data, Job


class Noisy(rl.utils.data.Dataset):
    def __init__(self, x, y):
        self.x, self.y = x, y

    def __len__(self):
        return len(self.y)

    def __getitem__(self, index):
        noise = random.gauss(0, 0.05) + np.random.normal(0, 0.05, 6)  # noqa: NPY002
        return rl.tensor(self.x[index] + noise.astype("f")) + rl.rand(()) / 20, self.y[index]


class Toy(Job):
    defaults = {"batch_size": 16, "num_passes": 2}  # noqa: RUF012

    def __init__(self, width=12, classes=3, samples=100, noisy=False, norm=True, dropout=0.2):
        self.width, self.samples, self.noisy = width, samples, noisy
        self.norm, self.dropout = norm, dropout
        self.classes = ["=ant", "bee, queen", "gnat", "moth"][:classes]

    def data(self, source):
        x = np.random.default_rng(1).standard_normal((self.samples + 30, 6), dtype=np.float32)
        y = x[:, : len(self.classes)].argmax(1)
        train = Noisy(x[30:], y[30:]) if self.noisy else (x[30:], y[30:])
        return Data(train, test=(x[:30], y[:30]))

    def model(self):
        model = nn.Sequential()
        model.body = nn.Sequential(
            nn.Linear(6, self.width),
            nn.BatchNorm1d(self.width) if self.norm else nn.Identity(),
            nn.ReLU(),
            nn.Dropout(self.dropout),
        )
        model.head = nn.Linear(self.width, len(self.classes))
        return model

    def optimizer(self, model):
        return rl.optim.Adam(model.parameters(), lr=0.03)

    def metrics(self, output, target):
        return {"accuracy": (output.argmax(1) == target).float().mean()}
