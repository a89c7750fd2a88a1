"""Write docs/supported.md, by comparing Rushlight's names with those of the installed PyTorch."""

import importlib
import inspect
import textwrap
from pathlib import Path
from types import ModuleType

from scripts import surface

PAGE = Path(__file__).parents[1] / "docs" / "supported.md"
#: `torch` itself, its `Tensor`, and the modules of which scripts use many names.
AREAS = """
    torch Tensor nn nn.functional nn.init nn.utils nn.utils.rnn optim optim.lr_scheduler autograd
    func linalg fft special signal.windows sparse distributions utils.data distributed amp cuda
""".split()  # noqa: SIM905

_HEAD = """\
# What is supported

Each section has the names that Rushlight shares with PyTorch {version}, and then PyTorch's
documented functions and classes that are not built. `make generated` writes this page.
[Conformance](development.md#conformance) says how well the ops agree, [Differences](differences.md)
which options are missing, and [Images](vision.md) what there is of torchvision.

| Area | Built | Not built |
|---|---|---|
"""


def _owner(area: str, package: str) -> ModuleType | type:
    if area == "Tensor":
        return importlib.import_module(package).Tensor
    return importlib.import_module(package if area == "torch" else f"{package}.{area}")


def _is_documented(value: object) -> bool:
    """Which tells PyTorch's API from the many helpers and imports that lie beside it."""
    if not callable(value) or not value.__doc__:
        return False
    return (getattr(value, "__module__", None) or "torch").startswith("torch")


def compared(area: str) -> tuple[list[str], list[str]]:
    ours, theirs = _owner(area, "rushlight"), _owner(area, "torch")
    offered = surface.members(ours) if inspect.isclass(ours) else surface.exports(ours)
    names = sorted(each for each in dir(theirs) if not each.startswith("_"))
    absent = [each for each in names if not hasattr(ours, each)]
    return (
        [each for each in names if each in offered],
        [each for each in absent if _is_documented(inspect.getattr_static(theirs, each, None))],
    )


def _paragraph(start: str, names: list[str]) -> str:
    return textwrap.fill(start + ", ".join(f"`{each}`" for each in names), 100)


def page() -> str:
    version = importlib.import_module("torch").__version__.partition("+")[0]
    table, sections = _HEAD.format(version=version), []
    for area in AREAS:
        built, missing = compared(area)
        anchor = area.replace(".", "").lower()
        table += f"| [`{area}`](#{anchor}) | {len(built)} | {len(missing)} |\n"
        sections += [f"## `{area}`", _paragraph("", built)]
        sections += [_paragraph("**Not built:** ", missing)] if missing else []
    return table + "\n" + "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
