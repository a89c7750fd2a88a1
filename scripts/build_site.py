"""Build the docs and an API reference into build/site. Arguments are passed on to Sphinx."""

import inspect
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from sphinx.cmd.build import main as sphinx

import rushlight
from scripts import surface

ROOT = Path(__file__).parents[1]
SOURCE, SITE = ROOT / "build" / "site-source", ROOT / "build" / "site"


def gather_pages() -> None:
    """In the repository's own layout, so that the same links work in both."""
    shutil.rmtree(SOURCE, ignore_errors=True)
    shutil.copytree(ROOT / "docs", SOURCE / "docs")
    (SOURCE / "examples").mkdir()
    for name in ("README.md", "LICENSE", "examples/toy_backend.py"):
        shutil.copy(ROOT / name, SOURCE / name)
    for page in SOURCE.glob("docs/*.md"):
        page.write_text(page.read_text("utf-8").replace("../README.md", "../index.md"), "utf-8")
    readme = (SOURCE / "README.md").rename(SOURCE / "index.md")
    readme.write_text((text := readme.read_text("utf-8")) + "".join(_contents(text)), "utf-8")


def _contents(readme: str) -> Iterator[str]:
    """The side bar follows the README's table of pages."""
    rows = re.findall(r"^\| (.*?) \| (\[.*)", readme.partition("## Documentation")[2], re.MULTILINE)
    for part, links in [*rows, ("Reference", "(api/index.rst)")]:
        pages = "\n".join(re.findall(r"\(([\w/]+)\.\w+\)", links))
        yield f"\n```{{toctree}}\n:hidden:\n:caption: {part}\n\n{pages}\n```\n"


def write_reference() -> None:
    pages = dict(_reference())
    names = "".join(f"   {name}\n" for name in sorted(pages, key=lambda x: (x == "results", x)))
    about = "A name that PyTorch has too means the same here, so many need no text.\n\n"
    pages["index"] = f"{about}.. toctree::\n   :maxdepth: 1\n\n{names}"
    (folder := SOURCE / "api").mkdir()
    for name, text in pages.items():
        title = {"index": "API reference", "results": "Results"}.get(name, name)
        (folder / f"{name}.rst").write_text(f"{title}\n{'=' * len(title)}\n\n{text}", "utf-8")


def _reference() -> Iterator[tuple[str, str]]:
    homes: dict[type, str] = {}
    yield "rushlight.Tensor", _entry("rushlight", "Tensor", rushlight.Tensor, homes)
    for module in surface.modules():
        exports = surface.own_exports(module).items()
        if entries := "".join(_entry(module.__name__, *each, homes) for each in exports):
            yield module.__name__, entries
    results = [_entry(x.__module__, name, x, homes) for name, x in surface.results().items()]
    yield "results", "".join(["Calls give these, which have no public names.\n\n", *results])


def _entry(module: str, name: str, value: object, homes: dict[type, str]) -> str:
    """`homes` has the name under which each class so far is described."""
    if not surface.is_ours(value) or not (inspect.isclass(value) or inspect.isroutine(value)):
        return f".. data:: {name}\n   :module: {module}\n\n"
    if inspect.ismethod(value):  # Sphinx drops a parameter each time that it looks at one
        return f".. autofunction:: {module}::{name}{_untyped(inspect.signature(value))}\n\n"
    if not inspect.isclass(value):
        return f".. autofunction:: {module}::{name}\n\n"
    if value in homes:
        return f".. class:: {name}\n   :no-index:\n\n   See :class:`{homes[value]}`.\n\n"
    homes[value] = f"{module}.{name}"
    shown = [each for each in surface.members(value) if each[0] != "_" or each == "__call__"]
    members = f"   :members: {', '.join(shown)}\n   :undoc-members:\n" if shown else ""
    return f".. autoclass:: {module}::{name}\n{members}\n"


def _untyped(signature: inspect.Signature) -> inspect.Signature:
    parameters = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return inspect.Signature(parameters)


if __name__ == "__main__":
    gather_pages()
    write_reference()
    options = ["--quiet", "--fail-on-warning", "--conf-dir", str(ROOT / "docs"), *sys.argv[1:]]
    status = sphinx([*options, "--doctree-dir", str(SOURCE / ".doctrees"), str(SOURCE), str(SITE)])
    print(f"Open {SITE / 'index.html'}")
    sys.exit(status)
