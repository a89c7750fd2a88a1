"""Numbers for the values in a column of text."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from rushlight.graph.primitive import Array
from rushlight.io import _numbers

UNKNOWN = -1
_NO_FRACTION = re.compile(r"(-?[0-9]+)[.,]00?")


class Vocabulary:
    def __init__(self, names: Iterable[str]) -> None:
        """Of several spellings of one value, such as 3 and 3.0, the first is its name."""
        self.names: list[str] = []
        self._exact: dict[str, int] = {}
        for name in dict.fromkeys(names):
            if self._exact.setdefault(_exactly(name), len(self.names)) == len(self.names):
                self.names.append(name)

    def __len__(self) -> int:
        return len(self.names)

    def numbers(self, cells: Sequence[str]) -> Array:
        """Each cell's place among the names, or `UNKNOWN`."""
        found = {each: self._number(each) for each in set(cells)}
        return np.array([found[each] for each in cells], np.int64)

    def lookalikes(self) -> list[str]:
        """The names that differ from another in little more than case."""
        return [each for each in self.names if _loosely(each) not in self._loose]

    def _number(self, cell: str) -> int:
        number = self._exact.get(_exactly(cell))
        return self._loose.get(_loosely(cell), UNKNOWN) if number is None else number

    @functools.cached_property
    def _loose(self) -> dict[str, int]:
        """For a value that another program has written again, as TRUE for true."""
        keys = [_loosely(each) for each in self.names]
        counts = Counter(keys)
        return {key: number for number, key in enumerate(keys) if counts[key] == 1}


def _exactly(name: str) -> str:
    match = _NO_FRACTION.fullmatch(name)
    return match[1] if match else unicodedata.normalize("NFC", name)


def _loosely(name: str) -> str:
    name = _exactly(name)
    number = _numbers.plain(name, ".") or _numbers.plain(name, ",")
    return number or " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
