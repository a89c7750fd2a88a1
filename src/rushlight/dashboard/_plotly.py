"""Plotly's script, from the installed package."""

from __future__ import annotations

import importlib.util
import re
from pathlib import Path

#: The script ends by setting up some fifty kinds of chart, which is most of the time that a page
#: takes to start. Lines, the only kind that is used, are built in and not on this list.
_OTHER_KINDS = re.compile(rb"\.register\(\[(?:[\w$]+\(\),){30,}[\w$]+\(\)\]\)")


def script() -> bytes:
    """If a release words that list differently, its script is served whole, and works as well."""
    found = importlib.util.find_spec("plotly")  # importing it would take long
    assert found is not None
    path = Path(str(found.origin)).with_name("package_data") / "plotly.min.js"
    return _OTHER_KINDS.sub(b".register([])", path.read_bytes(), count=1)
