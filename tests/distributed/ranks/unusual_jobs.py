"""Jobs that do more than the usual step. As a script, each rank writes down how they all end."""

import json
import os
from pathlib import Path

import rushlight as rl
from rushlight import nn
from rushlight.train import Data, Job, JobError, Trainer
from rushlight.utils.data import DataLoader, DistributedSampler, RandomSampler, TensorDataset

RANK, WORKERS = int(os.environ.get("RANK", "0")), int(os.environ.get("WORLD_SIZE", "1"))


class Plain(Job):
    defaults = {"num_passes": 2, "batch_size": 8 // WORKERS}  # noqa: RUF012

    def samples(self, count=19):
        return TensorDataset(x := rl.randn(count, 3), (x[:, 0] > 0).long())

    def data(self, source):
        return Data(self.samples())

    def model(self):
        return nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2))

    def optimizer(self, model):
        return rl.optim.SGD(model.parameters(), 0.5)


class Clipping(Plain):
    def step(self, model, optimizers, batch):
        model.zero_grad()
        (results := self.forward(model, batch))["loss"].backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizers[0].step()
        return results


class Adversaries(Plain):
    defaults = Plain.defaults | {"capture": True}

    def optimizer(self, model):
        return [rl.optim.SGD(model[n].parameters(), 0.5) for n in (0, 2)]

    def step(self, model, optimizers, batch):
        for sign, optimizer in zip((-1, 1), optimizers, strict=True):
            model.zero_grad()
            (sign * (results := self.forward(model, batch))["loss"]).backward()
            nn.utils.clip_grad_value_(model.parameters(), 0.05)
            optimizer.step()
        return results


class Closing(Plain):
    defaults = Plain.defaults | {"clip_norm": 0.1}

    def step(self, model, optimizers, batch):
        def closure():
            model.zero_grad()
            (loss := self.forward(model, batch)["loss"]).backward()
            return loss

        return {"loss": optimizers[0].step(closure)}


class Assigning(Plain):
    def step(self, model, optimizers, batch):
        results, parameters = self.forward(model, batch), [*model.parameters()]
        for each, grad in zip(
            parameters, rl.autograd.grad(results["loss"], parameters), strict=True
        ):
            each.grad = grad
        optimizers[0].step()
        return results


class Hooked(Plain):
    def optimizer(self, model):
        def clip(*_):
            nn.utils.clip_grad_norm_(model.parameters(), 0.1)

        (optimizer := super().optimizer(model)).register_step_pre_hook(clip)
        return optimizer


class Thawing(Plain):
    def model(self):
        (model := super().model())[0].requires_grad_(False)
        return model

    def forward(self, model, batch):
        results = super().forward(model, batch)
        model.requires_grad_(True)
        return results


class Loading(Plain):
    def data(self, source):
        train, held = self.samples(), self.samples(12)
        sampler = DistributedSampler(held, WORKERS, RANK)
        return Data(
            DataLoader(train, source.batch_size),
            DataLoader(held, 2, shuffle=True),
            DataLoader(held, 2, sampler=sampler),
        )


class Disagreeing(Plain):
    def data(self, source):
        return Data(self.samples(19 + RANK))


class Replacing(Plain):
    def data(self, source):
        return Data(DataLoader(given := self.samples(), 4, sampler=RandomSampler(given, True)))


class Searching(Closing):
    def optimizer(self, model):
        return rl.optim.LBFGS(model.parameters())


class Growing(Plain):
    def optimizer(self, model):
        self.own = rl.optim.SGD(model[0].parameters(), 0.5)
        return self.own

    def forward(self, model, batch):
        self.own.add_param_group({"params": model[2].parameters()})
        return super().forward(model, batch)


SOUND = Clipping, Adversaries, Closing, Assigning, Hooked, Thawing, Loading
REFUSED = {
    Disagreeing: "differ in number of samples: 19 in trainer 0, and 20 in trainer 1",
    Replacing: "several workers need training data that",
    Searching: "LBFGS",
    Growing: "cannot change its parameters",
}


def ending(job):
    """Its weights and its losses, or why it was refused."""
    try:
        outcome = Trainer(job).train()
    except JobError as error:
        return str(error)
    if RANK == 0:  # which must not wait for the other
        outcome.model(rl.ones(3)).sum().backward()
    weights = nn.utils.parameters_to_vector(outcome.model.parameters()).tolist()
    return weights + [each["loss"] for each in outcome.metrics.values()]


if __name__ == "__main__":
    endings = {each.__name__: ending(each) for each in (*SOUND, *REFUSED)}
    Path(f"{RANK}.json").write_text(json.dumps(endings))
