"""The commands that take a job. Each imports what it needs, so that help is quick."""

from __future__ import annotations

import sys
from typing import Any

from rushlight.train._display import table

Flags = dict[str, Any]


def train(job: str, flags: Flags, dashboard: bool) -> int:
    """Train a model, saving checkpoints and a record of the run.

    Examples:

    rushlight train cnn

    rushlight train mlp --data houses.csv --target price --save-dir houses

    rushlight train my_job.py --config-args width=256 --num-passes 20

    rushlight train mlp --save-dir houses --resume
    """
    from rushlight.cli._trainers import training

    with training(job, flags, dashboard=dashboard) as trainer:
        outcome = trainer.train()
    return 128 + outcome.signal if outcome.signal else 0


def test(job: str, flags: Flags) -> None:
    """Score a trained model on --data, or on the job's own test data.

    Example: rushlight test mlp --save-dir houses --data sold_later.csv
    """
    from rushlight.cli._trainers import trained
    from rushlight.train._measuring import described

    data = flags.pop("data", None)
    print(described(trained(job, flags).test(data)))


def predict(job: str, flags: Flags) -> None:
    """Write a trained model's predictions for --data as CSV, in the order of the input.

    Example: rushlight predict mlp --save-dir houses --data unsold.csv --predict-file prices.csv
    """
    from rushlight.cli._trainers import trained
    from rushlight.train._predicting import lines

    data = flags.pop("data", None)
    rows = trained(job, flags).predict(data)
    if "predict_file" in flags:
        print(f"Wrote {len(rows):,} predictions to {flags['predict_file']}")
    else:
        sys.stdout.writelines(f"{line}\n" for line in lines(rows))


def generate(job: str, flags: Flags) -> None:
    """Have a trained language model go on from a prompt.

    Example: rushlight generate gpt --save-dir plays --prompt "ROMEO:" --length 300
    """
    from rushlight.cli._trainers import trained

    print(*trained(job, flags).generate(), sep="\n\n")


def checkgrad(job: str, flags: Flags) -> int:
    """Compare each parameter's gradient with a central difference in float64. Above 1% it fails.

    Example: rushlight checkgrad my_job.py --batch-size 8
    """
    from rushlight.cli._trainers import untrained

    checks = untrained(job, flags).checkgrad()
    rows = [
        [
            each.name,
            f"{each.step:.1e}",
            f"{each.analytic:.6e}",
            f"{each.numeric:.6e}",
            f"{each.error:.4%}",
            "ok" if each.passed else "WRONG",
        ]
        for each in checks
    ]
    print(*table([["parameter", "step", "backward", "difference", "error", ""], *rows]), sep="\n")
    wrong = sum(not each.passed for each in checks)
    print(f"{wrong} of {len(checks)} gradients are off by more than 1%.")
    return int(wrong > 0)


def time(job: str, flags: Flags) -> None:
    """Time the training step, and give each layer's share of it.

    Example: rushlight time cnn --batch-size 128
    """
    from rushlight.cli._trainers import untrained

    timing = untrained(job, flags).time()
    print(f"First step: {timing.first_seconds:.2f} s")
    print(f"Step: {timing.step_seconds * 1e3:.3f} ms, {timing.samples_per_second:,.0f} samples/s")
    rows = [[name, f"{share:.1%}"] for name, share in timing.shares.items()]
    print(*table([["layer", "share"], *rows]), sep="\n")


def export(job: str, flags: Flags) -> None:
    """Write a trained model as ONNX, safetensors or a PyTorch state_dict.

    Example: rushlight export cnn --save-dir digits --output digits.onnx
    """
    from rushlight.cli._trainers import trained

    print(f"Wrote {trained(job, flags).export()}")


COMMANDS = (train, test, predict, generate, checkgrad, time, export)
