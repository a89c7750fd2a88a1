"""Time two single-threaded workers against one, and against PyTorch's on Gloo.

    python -m benchmarks.distributed [--workload resnet20] [--steps 30] [--rounds 3]

Each worker takes a whole batch of the workload. Contenders take turns, and the best round counts.
"Two apart" are workers that exchange nothing, timed by the slower: all that the machine can give.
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
}
_FIRST_PORT = 20134
#: The sizes of the jobs that run side by side: one worker, two workers, and two apart.
_LAYOUTS = (1,), (2,), (1, 1)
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


def start(
    contender: str, workers: int, port: int, options: list[str]
) -> list[subprocess.Popen[bytes]]:
    own = ["-m", __spec__.name, "--as", contender, *options]
    if contender == "PyTorch":
        world = {"WORLD_SIZE": str(workers), "MASTER_PORT": str(port), **_TUNED}
        ranks = [{"RANK": str(n), **world} for n in range(workers)]
    else:
        launch = ["-m", "rushlight", "launch", "-n", str(workers), "--port", str(port), "run"]
        own, ranks = [*launch, *own], [{}]
    return [
        subprocess.Popen(
            [sys.executable, *own], env=os.environ | _ENVIRONMENT | each, stdout=subprocess.PIPE
        )
        for each in ranks
    ]


def measure(contender: str, layout: tuple[int, ...], options: list[str]) -> float:
    processes = [
        process
        for n, workers in enumerate(layout)
        for process in start(contender, workers, _FIRST_PORT + 100 * n, options)
    ]
    try:
        outputs = [each.communicate(timeout=900)[0] for each in processes]
    finally:
        for each in processes:
            each.kill()
    if any(each.returncode for each in processes):
        raise SystemExit(f"{contender} failed with {sum(layout)} workers")
    return max(map(float, filter(None, outputs)))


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
    options = ["--workload", given.workload, "--steps", str(given.steps)]
    cases = [(contender, layout) for contender in _CONTENDERS for layout in _LAYOUTS]
    rounds = [{case: measure(*case, options) for case in cases} for _ in range(given.rounds)]
    batch = WORKLOADS[given.workload].input_shape[0]
    print(f"| {given.workload} | One worker, samples/s | Two workers | Gain | Two apart | Gain |")
    print("|---" * 6 + "|")
    for contender in _CONTENDERS:
        one, *others = (
            sum(layout) * batch / min(each[contender, layout] for each in rounds)
            for layout in _LAYOUTS
        )
        cells = " | ".join(f"{rate:,.0f} | {rate / one:.2f}" for rate in others)
        print(f"| {contender} | {one:,.0f} | {cells} |")


if __name__ == "__main__":
    main()
