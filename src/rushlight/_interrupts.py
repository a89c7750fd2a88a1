"""Hold Ctrl-C back from work that must not be left half done."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

# The public functions try to turn each handler into an enum member, which on Python 3.11 adds
# 20 µs to every flush. The C functions that they wrap have the same signatures.
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal


class Uninterrupted:
    """A Ctrl-C that comes during the block is delivered when it ends."""

    __slots__ = ("_handler", "_received")

    def __enter__(self) -> None:
        self._handler: Any = None
        self._received: tuple[Any, ...] | None = None
        if callable(_current_handler()):
            self._handler = signal.signal(signal.SIGINT, self)

    def __call__(self, *arguments: Any) -> None:
        self._received = arguments

    def __exit__(self, *_: object) -> None:
        if self._handler is not None:
            signal.signal(signal.SIGINT, self._handler)
            if self._received is not None:
                self._handler(*self._received)


@contextmanager
def interruptible() -> Iterator[None]:
    """Let Ctrl-C through for a part of an `Uninterrupted` block, such as the user's own code."""
    if not isinstance(block := _current_handler(), Uninterrupted):
        yield
        return
    try:
        block.__exit__()
        yield
    finally:
        block.__enter__()


def _current_handler() -> Any:
    """None in other threads than the main one, since signals never stop those."""
    is_main = threading.get_ident() == threading.main_thread().ident
    return signal.getsignal(signal.SIGINT) if is_main else None
