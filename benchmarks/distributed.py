"""Time two single-threaded workers against one, and against PyTorch's on Gloo.

    python -m benchmarks.distributed [--workload resnet20] [--steps 30] [--rounds 3]

Each worker takes a whole batch of the workload. Contenders take turns, and the best round counts.
"""

import argparse
import importlib
import os
import statistics
import subprocess
import sys
import time

from benchmarks.workloads import WORKLOADS, training_step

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
    """As one rank. Rank 0 prints the median seconds of a step."""
    framework, workload = importlib.import_module(_CONTENDERS[contender]), WORKLOADS[name]
    distributed = framework.distributed
    distributed.init_process_group("gloo")
    model = workload.model(framework)
    batches = [
        [framework.from_numpy(each) for each in batch]
        for batch in workload.batches(8, seed=distributed.get_rank())
    ]
    if contender == "PyTorch":
        framework.set_flush_denormal(True)
        if len(workload.input_shape) == 4:
            model = model.to(memory_format=framework.channels_last)
            batches = [[x.to(memory_format=framework.channels_last), y] for x, y in batches]
    if distributed.get_world_size() > 1:
        model = framework.nn.parallel.DistributedDataParallel(model)
    step = training_step(framework, model, workload.optimizer(framework, model.parameters()))
    step = framework.capture(step) if contender.endswith("captured") else step
    seconds = []
    for n in range(_WARM_UP + steps):
        began = time.perf_counter()
        step(*batches[n % len(batches)]).item()
        seconds.append(time.perf_counter() - began)
    if distributed.get_rank() == 0:
        print(statistics.median(seconds[_WARM_UP:]))
    distributed.destroy_process_group()


def measure(contender: str, workers: int, name: str, steps: int) -> float:
    own = ["-m", __spec__.name, "--as", contender, "--workload", name, "--steps", str(steps)]
    if contender == "PyTorch":
        ranks = [{"RANK": str(n), "WORLD_SIZE": str(workers), **_TUNED} for n in range(workers)]
    else:
        own, ranks = ["-m", "rushlight", "launch", "-n", str(workers), "run", *own], [{}]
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
        raise SystemExit(f"{contender} failed with {workers} workers")
    return float(outputs[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--workload", choices=WORKLOADS, default="resnet20")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--as", dest="contender", choices=_CONTENDERS, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.contender:
        work(given.contender, given.workload, given.steps)
        return
    cases = [(contender, workers) for contender in _CONTENDERS for workers in (1, 2)]
    rounds = [
        {case: measure(*case, given.workload, given.steps) for case in cases}
        for _ in range(given.rounds)
    ]
    batch = WORKLOADS[given.workload].input_shape[0]
    print(f"| {given.workload} | One worker, samples/s | Two workers | Gain |\n|---|---|---|---|")
    for contender in _CONTENDERS:
        one, two = (n * batch / min(each[contender, n] for each in rounds) for n in (1, 2))
        print(f"| {contender} | {one:,.0f} | {two:,.0f} | {two / one:.2f} |")


if __name__ == "__main__":
    main()
