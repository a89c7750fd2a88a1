"""Plotly's script, from the installed package, cut down to what draws lines.

The script is a row of modules, each a function that is called by those that need it:

    var a=M(…);var b=M(… a() …);var main=M(… .register([b(),c(),…]) …);return main();
"""

from __future__ import annotations

import importlib.util
import itertools
import re
from collections import Counter
from pathlib import Path

#: Some fifty kinds of chart, and three quarters of the script. Lines are not on this list.
_OTHER_KINDS = re.compile(rb"\.register\(\[(?:[\w$]+\(\),){30,}[\w$]+\(\)\]\)")
_END = re.compile(rb"return ([\w$]+)\(\);?\}\)\(\);")
_CALL = re.compile(rb"(?<![\w$])([\w$]+)\(\)")
#: An ES module has no clear start, so it is kept or dropped with the module before it.
_ES_MODULE = re.compile(rb"[ ,]([\w$]+)=([\w$]+)\(\(\)=>\{")
#: Chromium then compiles it on another thread as it arrives, and not bit by bit while drawing.
_EAGER = b"//# allFunctionsCalledOnLoad\n"


def whole() -> bytes:
    found = importlib.util.find_spec("plotly")  # importing it would take long
    assert found is not None
    return (Path(str(found.origin)).with_name("package_data") / "plotly.min.js").read_bytes()


def for_lines(script: bytes) -> bytes:
    """A release that is laid out differently is left whole, and only starts more slowly."""
    if not (kinds := _OTHER_KINDS.search(script)) or not (end := _END.search(script, kinds.end())):
        return script
    body = script[: kinds.start()] + b".register([])" + script[kinds.end() : end.start()]
    if not (main := re.search(rb"var %b=([\w$]+)\(" % re.escape(end[1]), body)):
        return script
    found = re.finditer(rb"var [\w$]+=%b\(" % re.escape(main[1]), body)
    starts = [each.start() for each in found]
    modules = [body[start:stop] for start, stop in itertools.pairwise([*starts, None])]
    return b"".join([_EAGER, body[: starts[0]], *_needed_by_last(modules), script[end.start() :]])


def _needed_by_last(modules: list[bytes]) -> list[bytes]:
    """Whatever looks like a call of a module counts as one, so a mistake keeps too much."""
    places = {each[len(b"var ") : each.index(b"=")]: n for n, each in enumerate(modules)}
    others = [
        (name, wrapper, n)
        for n, each in enumerate(modules)
        for name, wrapper in _ES_MODULE.findall(each)
        if name not in places
    ]
    for wrapper, _ in Counter(by for _, by, _ in others).most_common(1):
        places |= {name: n for name, by, n in others if by == wrapper}
    needed, waiting = set(), {len(modules) - 1}
    while waiting:
        needed.add(n := waiting.pop())
        waiting |= {places[x] for x in _CALL.findall(modules[n]) if x in places} - needed
    return [modules[n] for n in sorted(needed)]
