"""A job with a sparse table and no randomness, which any number of workers train alike."""

import rushlight as rl
from rushlight import nn
from rushlight.train import Data, Job


class Words(Job):
    defaults = {"num_passes": 2}  # noqa: RUF012

    def data(self, source):
        ids = rl.randint(40, (70, 3))
        return Data((ids, ids[:, 0] % 2))

    def model(self):
        return nn.Sequential(nn.Embedding(40, 4, sparse=True), nn.Flatten(), nn.Linear(12, 2))

    def optimizer(self, model):
        return rl.optim.Adagrad(model.parameters(), lr=0.1, initial_accumulator_value=0.1)
