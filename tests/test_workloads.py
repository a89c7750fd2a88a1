"""The reference workloads train as PyTorch trains them, at their real sizes."""

import functools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import rushlight as rl
from benchmarks.workloads import WORKLOADS, training_step

STEPS = 5


def _model(framework, name):
    model = WORKLOADS[name].model(framework)
    # Rounding to float32 alone moves this network's weight changes by a tenth.
    return model.double() if name == "resnet20" else model


def _weights(model):
    return {key: value.cpu().numpy().copy() for key, value in model.state_dict().items()}


def _train(framework, name, model, shape, wrap=lambda step: step, device="cpu"):
    workload, start = WORKLOADS[name], _weights(model)
    step = wrap(training_step(framework, model, workload.optimizer(framework, model.parameters())))
    losses = []
    for x, y in workload.batches(STEPS, shape=shape):
        x = x.astype(np.float64) if name == "resnet20" else x
        losses.append(step(*(framework.from_numpy(each).to(device) for each in (x, y))).item())
    return losses, {key: value - start[key] for key, value in _weights(model).items()}


@functools.lru_cache(maxsize=1)
def _pytorch(name, shape):
    """The initial weights, the losses and each weight's change."""
    torch.manual_seed(0)
    model = _model(torch, name)
    with torch.sparse.check_sparse_tensor_invariants(False):
        return _weights(model), *_train(torch, name, model, shape)


def errors(name, captured, device="cpu", shape=None):
    """The worst difference in loss, and the relative error of each tensor's change."""
    start, expected_losses, expected = _pytorch(name, shape)
    model = _model(rl, name).to(device)
    model.load_state_dict({key: rl.tensor(value) for key, value in start.items()})
    wrap = rl.capture if captured else lambda step: step
    losses, changes = _train(rl, name, model, shape, wrap, device)
    assert changes.keys() == expected.keys()
    return np.abs(np.subtract(losses, expected_losses)).max(), {
        key: np.linalg.norm(changes[key] - change) / np.linalg.norm(change)
        for key, change in expected.items()
    }


@pytest.mark.parametrize("captured", [False, True], ids=["plain", "captured"])
@pytest.mark.parametrize("name", WORKLOADS)
def test_five_steps_give_pytorchs_losses_and_weight_changes(name, captured):
    loss_error, change_errors = errors(name, captured)
    assert loss_error <= 1e-3
    assert {key: error for key, error in change_errors.items() if not error <= 0.02} == {}


@pytest.mark.filterwarnings("error:.*has no kernel")
@pytest.mark.parametrize("captured", [False, True], ids=["plain", "captured"])
@pytest.mark.parametrize("name", WORKLOADS)
@pytest.mark.parametrize("batch", ["small", pytest.param("whole", marks=pytest.mark.long)])
@pytest.mark.usefixtures("optimised_kernels")
def test_the_same_on_a_device(device, name, captured, batch):
    workload = WORKLOADS[name]
    small = (2, 12) if workload.label_per_token else (2, *workload.input_shape[1:])
    loss_error, change_errors = errors(name, captured, device, small if batch == "small" else None)
    assert loss_error <= 1e-3
    assert {key: error for key, error in change_errors.items() if not error <= 0.02} == {}


def test_resnet20_gives_pytorchs_losses_in_float32_too():
    workload = WORKLOADS["resnet20"]
    torch.manual_seed(0)
    theirs, steps = workload.model(torch), {}
    for name, wrap in {"plain": lambda step: step, "captured": rl.capture}.items():
        ours = workload.model(rl)
        ours.load_state_dict({key: rl.tensor(value) for key, value in _weights(theirs).items()})
        steps[name] = wrap(training_step(rl, ours, workload.optimizer(rl, ours.parameters())))
    their_step = training_step(torch, theirs, workload.optimizer(torch, theirs.parameters()))
    for batch in workload.batches(STEPS):
        expected = their_step(*map(torch.from_numpy, batch)).item()
        for name, step in steps.items():
            assert abs(step(*map(rl.from_numpy, batch)).item() - expected) <= 1e-3, name


_LENGTHS = """
import numpy as np
import rushlight as rl
from benchmarks.workloads import WORKLOADS, training_step
from rushlight.backends.interface import built

workload = WORKLOADS["gpt"]
model = workload.model(rl)
step = training_step(rl, model, workload.optimizer(rl, model.parameters()))
for count in (10, 100):
    for length in np.linspace(20, 128, count).round().astype(int).tolist():
        ((x, y),) = workload.batches(1, shape=(2, length))
        assert np.isfinite(step(rl.from_numpy(x), rl.from_numpy(y)).item())
    print(built["kernels"])
"""


def test_a_hundred_sequence_lengths_compile_no_more_kernels_than_ten():
    # In a process of its own, where no other test has compiled the kernels that are counted.
    root = Path(__file__).parent.parent
    command = [sys.executable, "-c", _LENGTHS]
    output = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    assert output.returncode == 0, output.stderr
    after_ten, after_a_hundred = map(int, output.stdout.split())
    assert 0 < after_ten == after_a_hundred
