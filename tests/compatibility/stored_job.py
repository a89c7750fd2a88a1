"""The job of the stored checkpoints. A change to it makes them useless."""

import rushlight as rl
from rushlight import nn
from rushlight.train import Data, Job


class Stored(Job):
    classes = ("low", "high")

    def data(self, source):
        ids = rl.arange(72).view(24, 3).square() % 7
        return Data(train=(ids, (ids.sum(1) > 6).long()))

    def model(self):
        table = nn.Embedding(7, 2, sparse=True)
        return nn.Sequential(table, nn.Flatten(), nn.BatchNorm1d(6), nn.Linear(6, 2))

    def optimizer(self, model):
        return rl.optim.Adagrad(model.parameters(), lr=0.1, initial_accumulator_value=0.1)
