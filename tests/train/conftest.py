from pathlib import Path

import pytest

from rushlight.cli import main

TOY = str(Path(__file__).with_name("toy_job.py"))


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capsys):
    """Run a command on the toy job, or on `job`. Gives what it printed, or its one-line error."""

    def run(words, *more, job=TOY, status=0):
        name, *flags = words.split()
        assert main([name, str(job), *flags, *map(str, more)]) == status
        output, errors = capsys.readouterr()
        if "rushlight: error: " not in errors:
            return output
        assert "Traceback" not in errors
        return errors.splitlines()[-1]

    return run
