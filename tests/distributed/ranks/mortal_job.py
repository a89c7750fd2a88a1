"""A job in which trainer 0 kills the rank that VICTIM names, once, in its second pass."""

import os

import psutil

import rushlight as rl
from rushlight import nn
from rushlight.train import Data, Job


def kill(rank):
    for keeper in psutil.Process().parent().parent().children():
        if keeper.environ()["PMI_RANK"] == rank:
            keeper.children()[0].kill()


class Mortal(Job):
    defaults = {"num_passes": 3, "batch_size": 4, "saving_period": 2}  # noqa: RUF012
    steps = 0

    def data(self, source):
        ids = rl.randint(40, (60, 3))
        return Data((ids, ids[:, 0] % 2))

    def model(self):
        table = nn.Embedding(40, 4, sparse=True)
        return nn.Sequential(table, nn.Flatten(), nn.Dropout(0.2), nn.Linear(12, 2))

    def optimizer(self, model):
        return rl.optim.Adagrad(model.parameters(), lr=0.1)

    def forward(self, model, batch):
        self.steps += model.training
        is_first = os.environ["RANK"] == os.environ["LAUNCH_RESTARTS"] == "0"
        if is_first and self.steps == 11 and "VICTIM" in os.environ:
            kill(os.environ["VICTIM"])
        return super().forward(model, batch)
