"""The docs' examples run and print what they show, and their links lead somewhere."""

import re
import shlex
import subprocess
import sys
import tomllib
import warnings
from pathlib import Path

import numpy as np
import pytest
import typer
from PIL import Image

from rushlight.cli._app import app
from scripts import supported
from support import manual

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = {page: manual.blocks(page) for page in PAGES}
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def has_something_to_run(page):
    return any(
        each.language in ("python", "pycon") or any(map(manual.is_run, manual.commands(each)))
        for each in EXAMPLES[page]
    )


def write_stand_ins(folder):
    """The files that the pages take for the reader's own."""
    rows = range(40)
    tables = {
        "houses unsold": ["rooms,town,price", *(f"{n % 7},{'ab'[n % 2]},{n * 1.5}" for n in rows)],
        "penguins new": ["bill,species", *(f"{n % 9}.5,{'AG'[n % 9 > 4]}" for n in rows)],
        "ratings pairs": ["user,item,rating", *(f"{n % 5},{n % 8},{n % 3 + 1}" for n in rows)],
    }
    for names, lines in tables.items():
        for name in names.split():
            (folder / f"{name}.csv").write_text("\n".join(lines))
    for place in ("photos/cats", "photos/dogs", "unsorted"):
        (folder / place).mkdir(parents=True)
        for n in range(6):
            Image.fromarray(np.full((8, 8), n, np.uint8)).save(folder / place / f"{n}.png")
    (folder / "plays.txt").write_text("ROMEO: But soft, what light?\n" * 80)
    (folder / "lines.txt").write_text("But soft\n")
    (folder / "train.py").write_text("import torch\nprint(torch.ones(2))\n")
    (folder / "my_job.py").write_text((ROOT / "tests/train/toy_job.py").read_text())


@pytest.mark.parametrize("page", list(filter(has_something_to_run, PAGES)), ids=lambda x: x.stem)
def test_the_examples(page, tmp_path):
    write_stand_ins(tmp_path)
    process = subprocess.run(
        [sys.executable, manual.__file__, page], cwd=tmp_path, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout + process.stderr


def parse(words):
    """Refuses flags and values as the command would, and runs nothing."""
    name, *rest = words
    context = typer.main.get_command(app).commands[name].make_context(name, rest)
    if name == "launch":
        parse(context.params["command"])


def check(words):
    match words:
        case ["rushlight", *rest]:
            parse(rest)
        case ["srun", *_]:
            check(words[words.index("rushlight") :])
        case ["make", target, *_]:
            assert f"\n{target}:" in (ROOT / "Makefile").read_text()
        case ["pip", "install", *wanted]:
            project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
            for extras in re.findall(r"\[(.*?)\]", " ".join(wanted)):
                assert set(extras.split(",")) <= project["optional-dependencies"].keys()
        case ["python", "-m", module, *_]:
            assert list(ROOT.glob(f"{module.replace('.', '/')}*"))
        case ["python", script, *_]:
            assert (ROOT / script).is_file()


@every_page
def test_commands_that_are_not_run_are_well_formed(page):
    lines = [line for block in EXAMPLES[page] for line in manual.commands(block)]
    in_prose = re.findall(r"`((?:make|pip install|python -m) [^`]+)`", page.read_text("utf-8"))
    for each in (*(line for line in lines if not manual.is_run(line)), *in_prose):
        check(shlex.split(each, comments=True))


@every_page
def test_every_block_is_of_a_kind_that_is_checked(page):
    kinds = {each.language for each in EXAMPLES[page]}
    assert kinds <= {"pycon", "python", "sh", "text", "toml", "json"}
    assert not re.search(r"^\n    (rushlight|python|pip|make) ", prose(page), re.MULTILINE)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def links(page):
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in titles}


@every_page
def test_every_link_leads_somewhere(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{target.name}#{anchor}"


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {target for target, _ in links(PAGES[0])}


def test_the_list_of_what_is_supported_promises_nothing_that_is_missing():
    text = supported.PAGE.read_text("utf-8")
    lists = re.findall(r"^## `(.*?)`\n\n(`.*?)\n\n", text + "\n", re.DOTALL | re.MULTILINE)
    assert len(lists) == len(supported.AREAS)
    for area, names in lists:
        assert set(re.findall("`(.*?)`", names)) <= set(supported.compared(area)[0])
    if text != supported.page():
        warnings.warn("`make generated` brings docs/supported.md up to date", stacklevel=1)


@pytest.mark.parametrize(
    ("printed", "holds"),
    [
        ("in /a/b\nloss 0.52  12.0 s  1,200 samples/s\n", True),
        ("in /a/b\nloss 0.56  1.5 s  90 samples/s\n", False),
        ("in /a/b\nloss nan  1.5 s  90 samples/s\n", False),
        ("in /a/b\nloss 0.50  1.5 s  90 samples/s\nmore\n", False),
    ],
)
def test_output_may_differ_only_in_times_and_by_a_little_drift(printed, holds):
    assert manual.agrees("in ...\nloss 0.50  1.5 s  90 samples/s\n", printed) is holds
