import subprocess
import sys

import pytest

from rushlight.cli import main


def run_python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize(("arguments", "listed"), [([], "train"), (["train"], "cnn")])
def test_a_group_without_a_command_lists_its_commands(capsys, arguments, listed):
    main(arguments)
    output, errors = capsys.readouterr()
    assert listed in output
    assert errors == ""


def test_help_succeeds(capsys):
    assert main(["train", "cnn", "--help"]) == 0
    assert "Passes over" in capsys.readouterr().out


def test_running_the_module_passes_on_the_exit_status(tmp_path):
    process = run_python("-m", "rushlight", "train", "cnn", "--data", tmp_path / "absent")
    assert process.returncode == 1
    assert process.stderr == f"rushlight: error: {tmp_path / 'absent'}: no such folder\n"


def test_importing_the_library_leaves_out_the_command_line():
    code = "import sys, rushlight; print(sorted({'typer', 'rich', 'torch'} & set(sys.modules)))"
    assert run_python("-c", code).stdout == "[]\n"
