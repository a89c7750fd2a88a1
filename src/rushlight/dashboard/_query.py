"""The parameters of a request, checked."""

from __future__ import annotations

import re
from collections.abc import Mapping

LAST_STEP = 2**63 - 1
_WHOLE = re.compile(r"-?[0-9]{1,19}")


class QueryError(Exception):
    """A parameter is missing, malformed or past its limit."""


class Query:
    def __init__(self, given: Mapping[str, str]) -> None:
        self._given = given

    def optional(self, name: str) -> str | None:
        return self._given.get(name)

    def text(self, name: str) -> str:
        if name not in self._given:
            raise QueryError(f"the parameter {name} is missing")
        return self._given[name]

    def whole(self, name: str, least: int, most: int, default: int | None = None) -> int:
        if default is not None and name not in self._given:
            return default
        if not _WHOLE.fullmatch(text := self.text(name)) or not least <= int(text) <= most:
            raise QueryError(f"{name} must be a whole number from {least:,} to {most:,}")
        return int(text)

    @property
    def run(self) -> str:
        return self.text("run")

    @property
    def worker(self) -> int:
        return self.whole("worker", 0, 2**31 - 1, default=0)
