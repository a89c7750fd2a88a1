"""Scripts in ordinary PyTorch style learn, save, reload and sample, under both frameworks."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
RUNNERS = {"python": [], "rushlight run": ["-m", "rushlight", "run"]}

#: Each script's flags, and what must hold of the figures that it prints.
SCRIPTS = {
    "dcgan": ("--steps 150 --out .", "last_distance < 0.3 and variety > 0.5"),
    "graph_attention": ("", "accuracy > 0.85 and accuracy_without_edges < 0.75"),
    "physics_informed": ("--steps 400", "last_error < 0.05"),
    "reinforce": ("--updates 15", "last_lifetime > 60"),
    "shared_model": ("", "fewest_steps == 300 and final_loss < 0.2 < 0.9 < initial_loss"),
    "sine_waves": ("", "last_loss < 0.02 < 0.3 < first_loss and forecast_error < 0.01"),
    "super_resolution": ("--epochs 5 --out .", "model_psnr > bicubic_psnr + 1"),
    "transformer_translation": ("--steps 150", "accuracy > 0.9"),
    "vae": ("--epochs 4 --out .", "last_loss < 60"),
    "word_language_model": ("", "perplexity < 3.2 < vocabulary / 4"),
}


def figures_of(words, folder):
    # PyTorch's threads wait for each other, and so for the tests that run beside them.
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    process = subprocess.run(
        [sys.executable, *words], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    lines = re.findall(r"^([\w ]+): ([-+.e\d]+)$", process.stdout, re.MULTILINE)
    return {name.replace(" ", "_"): float(number) for name, number in lines}


def test_every_script_is_listed():
    assert sorted(each.stem for each in EXAMPLES.glob("pytorch/*.py")) == sorted(SCRIPTS)


def _case(name, runner):
    """Under PyTorch a script says nothing about Rushlight, so one stands for all in a quick run."""
    is_long = runner == "python" and name != "graph_attention"
    return pytest.param(name, runner, marks=[pytest.mark.long] if is_long else [])


@pytest.mark.parametrize(("name", "runner"), [_case(x, y) for x in SCRIPTS for y in RUNNERS])
def test_a_script_runs_unedited(name, runner, tmp_path):
    flags, condition = SCRIPTS[name]
    script = EXAMPLES / "pytorch" / f"{name}.py"
    figures = figures_of([*RUNNERS[runner], script, *flags.split()], tmp_path)
    assert eval(condition, {}, figures), figures
    assert figures["reload_difference"] < 1e-6


def test_a_model_whose_structure_changes_with_every_sample(tmp_path):
    figures = figures_of([EXAMPLES / "syntax_trees.py", "--samples", "800"], tmp_path)
    assert figures["accuracy"] > figures["always_the_commonest"] + 0.2
