"""Carry an exception from a worker to the loader's caller."""

from __future__ import annotations

import contextlib
import pickle
import traceback
from collections.abc import Iterator


class Failure:
    """It can always be pickled, whatever the exception holds."""

    def __init__(self, error: Exception, worker: int) -> None:
        self._kinds = [_name(each) for each in type(error).__mro__]
        self._account = (
            f"Caught {type(error).__name__} in DataLoader worker process {worker}.\n"
            f"Original {''.join(traceback.format_exception(error))}"
        )
        self._pickled = b""
        with contextlib.suppress(Exception):
            self._pickled = pickle.dumps(error)

    def rebuilt(self) -> BaseException:
        """An exception of the same class, with the worker's traceback in its message or a note."""
        try:
            error: BaseException = pickle.loads(self._pickled)
        except Exception:  # its class is local, or its constructor wants other arguments
            known = {_name(each): each for each in _descendants(Exception)}
            kind = next(known[each] for each in self._kinds if each in known)
            try:
                error = kind.__new__(kind, self._account)
                str(error)
            except Exception:
                error = RuntimeError()
        if type(error).__str__ is BaseException.__str__ and len(error.args) <= 1:
            error.args = (self._account,)
        else:
            error.add_note(self._account)
        return error


def _name(kind: type) -> tuple[str, str]:
    return kind.__module__, kind.__qualname__


def _descendants(kind: type[BaseException]) -> Iterator[type[BaseException]]:
    yield kind
    for each in kind.__subclasses__():
        yield from _descendants(each)
