"""Small runs that are really trained, each with one fault or none."""

import math

import rushlight as rl
from rushlight import nn, runs
from rushlight.nn import functional as F

#: Names that a page, Plotly or a spreadsheet would act on, if they took them for more than text.
MARKUP = "<img src=x onerror=alert(1)><b>%{y}&amp;$x$"
FORMULA = "=1+1"


def mlp(activation=nn.ReLU, depth=1, width=16):
    hidden = [x for _ in range(depth) for x in (nn.Linear(width, width), activation())]
    return nn.Sequential(nn.Linear(8, width), activation(), *hidden, nn.Linear(width, 2))


class Through(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def train(folder, build=mlp, *, lr=3e-3, steps=40, period=10, examples=256, **faults):
    """Tell points by their first coordinate's sign, or with `noise`, learn labels by heart."""
    rl.manual_seed(0)
    model, (x, held_x) = build(), rl.randn(2, examples, 8)
    y, held_y = ((rl.randn(examples) if faults.get("noise") else z[:, 0]) > 0 for z in (x, held_x))
    optimizer = faults.get("optimizer", rl.optim.Adam)(model.parameters(), lr=lr)
    loss_of = faults.get("loss", F.cross_entropy)
    with runs.Run(folder, flags={"lr": lr}) as run:
        run.watch(model, optimizer, period=period)
        for step in range(1, steps + 1):
            optimizer.zero_grad()
            loss = loss_of(model(x * math.nan if step == faults.get("nan_at") else x), y.long())
            loss.backward()
            optimizer.step()
            run.log(step, {"loss": loss})
            if step % period == 0:
                with rl.no_grad():
                    run.log(step, {"loss": loss_of(model(held_x), held_y.long())}, "test")


def _squared_error(output, target):
    return F.mse_loss(output[:, 0], target.float())


def _switched_off():
    model = mlp()
    nn.init.constant_(model[2].bias, -10.0)
    return model


def _with(function):
    return lambda: nn.Sequential(nn.Linear(8, 8), Through(function), nn.Linear(8, 2))


class _Spoiling(rl.optim.SGD):
    def step(self):
        self.param_groups[0]["params"][2].data.fill_(math.inf)
        super().step()


#: By the finding that each must raise.
FAULTS = {
    "nan_loss": {"nan_at": 13},
    "nan_activation": {"build": _with(rl.log)},
    "nan_gradient": {"build": _with(lambda x: (x * 0).sqrt())},
    "nan_parameter": {"optimizer": _Spoiling},
    "exploding_gradients": {
        "build": lambda: mlp(nn.Identity),
        "optimizer": rl.optim.SGD,
        "loss": _squared_error,
        "lr": 1.5,
        "steps": 6,
        "period": 1,
    },
    "vanishing_gradients": {"build": lambda: mlp(nn.Sigmoid, depth=9), "optimizer": rl.optim.SGD},
    "no_gradient": {"build": _with(rl.Tensor.detach)},
    "dead_units": {"build": _switched_off},
    "high_ratio": {"lr": 3.0, "steps": 6, "period": 1},
    "low_ratio": {"lr": 1e-7},
    "overfitting": {"noise": True, "examples": 32, "lr": 0.02},
    "stalled": {"lr": 1e-7, "steps": 200, "period": 100},
}
