"""Sphinx's settings. `scripts/build_site.py` gathers the pages and writes the API reference."""

import re

import rushlight

project = "Rushlight"
release = rushlight.__version__
html_title = f"{project} {release}"

extensions = ["myst_parser", "sphinx.ext.autodoc"]
myst_heading_anchors = 4
default_role = "code"  # docstrings put code in single backticks, as Markdown does
highlight_language = "text"

autodoc_typehints = "none"  # many name aliases that are internal
autodoc_preserve_defaults = True
autodoc_inherit_docstrings = False
add_module_names = False
toc_object_entries = False  # the theme would copy thousands of them for each page

html_theme = "furo"
html_static_path = html_css_files = ["site.css"]
html_show_search_summary = False  # which a site that is opened as a file cannot fetch
html_copy_source = False
html_show_copyright = False


def _as_rst(paragraph: str) -> str:
    """Docstrings are plain text: what is indented or laid out in columns must stay as it is."""
    if re.search(r"^[ |]", paragraph, re.MULTILINE):
        return "::\n\n" + re.sub(r"^", "    ", paragraph, flags=re.MULTILINE)
    return re.sub(r"(`[^`]*`)|[*|]", lambda found: found[1] or f"\\{found[0]}", paragraph)


def _convert(_app, _kind, _name, _value, _options, lines: list[str]) -> None:
    paragraphs = re.sub(r"^Alias for field number \d+", "", "\n".join(lines)).split("\n\n")
    lines[:] = "\n\n".join(map(_as_rst, paragraphs)).split("\n")


def setup(app) -> None:
    app.connect("autodoc-process-docstring", _convert)
