import subprocess
import sys
from pathlib import Path

import pytest

from rushlight import __version__
from rushlight.cli import main


def run_python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize(("arguments", "listed"), [([], "train"), ([], "run")])
def test_a_group_without_a_command_lists_its_commands(capsys, arguments, listed):
    main(arguments)
    output, errors = capsys.readouterr()
    assert listed in output
    assert errors == ""


def test_help_succeeds(capsys):
    assert main(["train", "cnn", "--help"]) == 0
    assert "Passes over" in capsys.readouterr().out


def test_the_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"rushlight {__version__}\n"


def test_running_the_module_passes_on_the_exit_status(tmp_path):
    process = run_python("-m", "rushlight", "train", "cnn", "--data", tmp_path / "absent")
    assert process.returncode == 1
    assert process.stderr == f"rushlight: error: {tmp_path / 'absent'}: no such folder\n"


def test_importing_the_library_leaves_out_the_command_line():
    code = "import sys, rushlight; print(sorted({'typer', 'rich', 'torch'} & set(sys.modules)))"
    assert run_python("-c", code).stdout == "[]\n"


@pytest.mark.parametrize(
    "command",
    [[sys.executable, "-m", "rushlight"], [Path(sys.executable).with_name("rushlight")]],
    ids=["module", "script"],
)
def test_bad_settings_stop_the_command_with_one_line(tmp_path, command):
    path = tmp_path / "rushlight.toml"
    path.write_text("thread = 2")
    process = subprocess.run([*command, "info"], capture_output=True, text=True, cwd=tmp_path)
    assert process.returncode == 1
    assert process.stderr == (
        f"rushlight: error: {path}: there is no setting 'thread'; did you mean 'threads'?\n"
    )


def test_bad_settings_raise_in_a_program_that_imports_the_library(monkeypatch):
    monkeypatch.setenv("RUSHLIGHT_THREADS", "many")
    code = "try:\n import rushlight\nexcept ValueError as error:\n print(error)"
    assert run_python("-c", code).stdout.startswith("RUSHLIGHT_THREADS cannot be 'many'")
