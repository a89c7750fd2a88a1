"""Hold Ctrl-C back from work that must not be left half done."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

# The public functions try to turn each handler into an enum member, which on Python 3.11 adds
# 20 µs to every flush. The C functions that they wrap have the same signatures.
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal

T = TypeVar("T")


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


def interruptibly(work: Callable[[], T]) -> T:
    """Let Ctrl-C through for a part of an `Uninterrupted` block, such as the user's own code.

    As a context manager this could be stopped between two frames, and its `finally` would then run
    after the block had ended, and hold Ctrl-C back for good.
    """
    if not isinstance(block := _current_handler(), Uninterrupted):
        return work()
    try:
        block.__exit__()
        return work()
    finally:
        block.__enter__()


def _current_handler() -> Any:
    """None in other threads than the main one, since signals never stop those."""
    is_main = threading.get_ident() == threading.main_thread().ident
    return signal.getsignal(signal.SIGINT) if is_main else None
