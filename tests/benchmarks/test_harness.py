import numpy as np
import pytest
import torch
from rich.console import Console
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.awkward import AWKWARD
from benchmarks.catalogue import CATALOGUE, select
from benchmarks.contenders import CONTENDERS, Contender
from benchmarks.modes import Tuned
from benchmarks.peak import Peak, Vectors
from benchmarks.race import Result, Schedule, race
from benchmarks.report import print_report, ratios
from benchmarks.workloads import WORKLOADS, loss_function


def result(name, step=None):
    if step is None:
        return Result(CONTENDERS[name], error="RuntimeError: [no] kernel")
    return Result(CONTENDERS[name], steps=[step, step, 100 * step])


@pytest.mark.parametrize("workload", WORKLOADS.values(), ids=WORKLOADS)
def test_batches_depend_on_the_seed_alone(workload):
    (first, second), (again,) = workload.batches(2), workload.batches(1)
    np.testing.assert_equal(first, again)
    assert not np.array_equal(first[0], second[0])


# PyTorch's counter does not see inside its CPU kernels for attention and the LSTM.
@pytest.mark.parametrize("name", ["mlp", "cnn", "resnet20", "recsys"])
def test_stated_arithmetic_matches_pytorchs_count(name):
    workload = WORKLOADS[name]
    batch_size, *row_shape = workload.input_shape
    ((x, y),) = workload.batches(1, shape=(2, *row_shape))
    loss_of = loss_function(torch, workload.model(torch))
    with FlopCounterMode(display=False) as counter:
        loss_of(torch.from_numpy(x), torch.from_numpy(y)).backward()
    assert counter.get_total_flops() * batch_size == workload.flops * 2


@pytest.mark.parametrize("length", [1, 37, 128])
def test_gpt_takes_any_length(length):
    ((x, _),) = WORKLOADS["gpt"].batches(1, shape=(2, length))
    assert WORKLOADS["gpt"].model(torch)(torch.from_numpy(x)).shape == (2, length, 256)


def test_ratios_compare_medians_with_pytorchs_best_finisher():
    field = [
        result("torch-plain", 4),
        result("torch-tuned", 2),
        result("torch-compiled"),
        result("rushlight-plain", 1),
    ]
    assert ratios(field) == {"torch-plain": 0.5, "torch-tuned": 1, "rushlight-plain": 2}
    assert ratios(field[2:]) == {}


def test_the_report_gives_geometric_means_and_failures(capsys):
    results = {
        "mlp": [result("torch-plain", 2), result("rushlight-plain", 1)],
        "cnn": [result("torch-plain", 8), result("torch-compiled"), result("rushlight-plain", 1)],
    }
    print_report(Console(width=100, color_system=None), results, Peak(1e9, 1, Vectors("", 8, 12)))
    output = " ".join(capsys.readouterr().out.split())
    assert "rushlight-plain 4.00 2 of 2" in output
    assert "torch-compiled failed on cnn: RuntimeError: [no] kernel" in output


def test_a_race_goes_on_without_a_contender_that_fails():
    unknown = Contender("unknown", "torch", CONTENDERS["torch-plain"].build_step)
    contenders = [unknown, CONTENDERS["torch-plain"]]
    schedule = Schedule(rounds=2, turn_seconds=0)
    failed, finished = race(WORKLOADS["mlp"], contenders, schedule, announce=lambda _: None)
    assert failed.error == "KeyError: 'unknown'"
    assert finished.error is None
    assert len(finished.steps) == 6
    assert finished.first_step > 0
    assert finished.peak_memory > 10e6


@pytest.mark.parametrize("name", [*AWKWARD, "tree", "unrolled"])
def test_other_workloads_take_steps(name):
    workload = CATALOGUE[name]
    shape = {"words": (3, 2), "unrolled": (2, 4), "tree": None, "sampling": None}
    small = shape.get(name, (2, *workload.input_shape[1:]))
    step = workload.step(Tuned(torch))
    for x, y in workload.batches(2, shape=small):
        assert np.isfinite(step(torch.from_numpy(x), torch.from_numpy(y)).item())


def test_a_step_that_reads_is_not_captured():
    captured = CONTENDERS["rushlight-captured"]
    schedule = Schedule(rounds=1, turn_seconds=0)
    assert race(CATALOGUE["vae"], [captured], schedule, announce=lambda _: None) == []
    assert captured.can_run(CATALOGUE["dcgan"])


def test_groups_stand_for_their_workloads():
    assert [each.name for each in select(["tree", "reference"])] == ["tree", *WORKLOADS]
