"""Look into what a run has left in its folder."""

from pathlib import Path

import rushlight as rl


def checkpoints(folder="run"):
    return sorted(each.name for each in Path(folder).glob("pass-*"))


def weights(folder="run", name=None):
    path = Path(folder, name or checkpoints(folder)[-1], "model.safetensors")
    return {key: each.numpy() for key, each in rl.io.read(path).items()}


def bits(folder="run", name=None):
    return {key: each.tobytes() for key, each in weights(folder, name).items()}
