"""A job on a machine with three toy GPUs. Each trainer leaves a file named after its own."""

import os
from pathlib import Path

from toy_job import Toy

from rushlight.backends import register
from support.toy_devices import GPU, Listed

register("fast", Listed(GPU, GPU, GPU, priority=1000))


class Noting(Toy):
    def loss(self, output, target):
        Path(f"{output.device} of {os.environ['RANK']}").touch()
        return super().loss(output, target)
