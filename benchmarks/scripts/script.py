"""The process of one script: `python -m benchmarks.scripts.script SCRIPT CONTENDER STEPS`.

Its last line of output is JSON.
"""

import importlib
import json
import statistics
import sys
import time
from dataclasses import dataclass

from benchmarks.catalogue import CATALOGUE
from benchmarks.contenders import CONTENDERS
from benchmarks.scripts import feeds
from benchmarks.worker import peak_memory

_EPOCH = 938  # batches of 64 in 60,000 images
_FINAL_STEPS = 10


@dataclass(frozen=True)
class Script:
    """A workload, trained for a number of steps on what a feed gives."""

    workload: str
    feed: feeds.Feed
    steps: int
    quick_steps: int


SCRIPTS = {
    "fashion-mlp": Script("mlp", feeds.fashion, _EPOCH, 200),
    "fashion-vision": Script("mlp", feeds.fashion_by_library, _EPOCH, 200),
    "fashion-cnn": Script("cnn", feeds.fashion, _EPOCH, 60),
    "unrolled": Script("unrolled", feeds.drawn, 30, 8),
    "lengths": Script("gpt", feeds.random_lengths, 150, 30),
    "tree": Script("tree", feeds.drawn, 1000, 200),
    "text": Script("gpt", feeds.text, 300, 30),
}


def main(name: str, contender_name: str, steps: str) -> None:
    script, contender = SCRIPTS[name], CONTENDERS[contender_name]
    workload = CATALOGUE[script.workload]
    framework = importlib.import_module(contender.framework)
    framework.manual_seed(0)
    step = contender.build_step(framework, workload, contender.device)

    start = time.perf_counter()
    losses = [step(x, y).item() for x, y in script.feed(framework, workload, int(steps))]
    loop = time.perf_counter() - start
    loss = statistics.fmean(losses[-_FINAL_STEPS:])
    print(json.dumps({"loop": loop, "loss": loss, "peak_memory": peak_memory()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
