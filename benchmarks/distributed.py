"""Time two single-threaded workers against one, and against PyTorch's on Gloo.

    python -m benchmarks.distributed [--workload resnet20] [--steps 20] [--rounds 3]

Each worker takes a whole batch of the workload. A job of two takes three kinds of step by turns, so
that a change in the machine's speed falls on all alike: one worker while the other waits, both with
their gradients averaged, and both apart, which is all that the machine can give. Contenders take
turns by rounds, and the median step counts.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

from benchmarks.workloads import WORKLOADS, training_step

#: The seconds of a step by one worker, of one by two together, and of one by two apart.
Turn = list[float]

_WARM_UP = 5
#: Each with its framework.
_CONTENDERS = {"Rushlight": "rushlight", "Rushlight, captured": "rushlight", "PyTorch": "torch"}
_ENVIRONMENT = {
    "RUSHLIGHT_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "MASTER_ADDR": "127.0.0.1",
    "MASTER_PORT": "20134",
}
#: PyTorch is at its best when glibc keeps freed memory.
_TUNED = {"MALLOC_MMAP_THRESHOLD_": str(1 << 30), "MALLOC_TRIM_THRESHOLD_": str(1 << 32)}


def work(contender: str, name: str, steps: int) -> None:
    """As one rank of two. Rank 0 prints its turns."""
    framework, workload = importlib.import_module(_CONTENDERS[contender]), WORKLOADS[name]
    distributed = framework.distributed
    distributed.init_process_group("gloo")
    rank = distributed.get_rank()
    models = [workload.model(framework) for _ in range(2)]
    batches = [list(map(framework.from_numpy, each)) for each in workload.batches(8, seed=rank)]
    if contender == "PyTorch":
        framework.set_flush_denormal(True)
        if len(workload.input_shape) == 4:
            models = [each.to(memory_format=framework.channels_last) for each in models]
            batches = [[x.to(memory_format=framework.channels_last), y] for x, y in batches]

    def step_of(model: Any) -> Any:
        step = training_step(framework, model, workload.optimizer(framework, model.parameters()))
        return framework.capture(step) if contender.endswith("captured") else step

    def timed(step: Callable[..., Any] | None, batch: list[Any]) -> float:
        """The seconds until both ranks have finished."""
        began = time.perf_counter()
        if step is not None:
            step(*batch).item()
        seconds = framework.tensor(time.perf_counter() - began)
        distributed.all_reduce(seconds, distributed.ReduceOp.MAX)
        return float(seconds)

    own = step_of(models[0])
    joint = step_of(framework.nn.parallel.DistributedDataParallel(models[1]))
    turns = []
    for n in range(_WARM_UP + steps):
        lone = own if n % 2 == rank else None
        turns.append([timed(step, batches[n % len(batches)]) for step in (lone, joint, own)])
    if rank == 0:
        print(json.dumps(turns[_WARM_UP:]))
    distributed.destroy_process_group()


def measure(contender: str, name: str, steps: int) -> list[Turn]:
    own = ["-m", __spec__.name, "--as", contender, "--workload", name, "--steps", str(steps)]
    if contender == "PyTorch":
        ranks = [{"RANK": str(n), "WORLD_SIZE": "2", **_TUNED} for n in range(2)]
    else:
        own, ranks = ["-m", "rushlight", "launch", "-n", "2", "run", *own], [{}]
    processes = [
        subprocess.Popen(
            [sys.executable, *own], env=os.environ | _ENVIRONMENT | each, stdout=subprocess.PIPE
        )
        for each in ranks
    ]
    try:
        outputs = [each.communicate(timeout=900)[0] for each in processes]
    finally:
        for each in processes:
            each.kill()
    if any(each.returncode for each in processes):
        raise SystemExit(f"{contender} failed")
    return list(json.loads(outputs[0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--workload", choices=WORKLOADS, default="resnet20")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--as", dest="contender", choices=_CONTENDERS, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.contender:
        work(given.contender, given.workload, given.steps)
        return
    turns: dict[str, list[Turn]] = {contender: [] for contender in _CONTENDERS}
    for _ in range(given.rounds):
        for contender, own in turns.items():
            own += measure(contender, given.workload, given.steps)
    batch = WORKLOADS[given.workload].input_shape[0]
    print(f"| {given.workload} | One worker, samples/s | Two workers | Gain | Two apart | Gain |")
    print("|---" * 6 + "|")
    for contender, own in turns.items():
        one, *others = map(statistics.median, zip(*own, strict=True))
        cells = " | ".join(f"{2 * batch / two:,.0f} | {2 * one / two:.2f}" for two in others)
        print(f"| {contender} | {batch / one:,.0f} | {cells} |")


if __name__ == "__main__":
    main()
