"""The standard `multiprocessing`, and a way to run one function in several processes.

With either module, a tensor that goes to another process moves to memory that both then see.
"""

import multiprocessing as _standard
from multiprocessing import *  # noqa: F403

from rushlight import _lazy
from rushlight.multiprocessing.spawn import (
    ProcessContext,
    ProcessExitedException,
    ProcessRaisedException,
    spawn,
    start_processes,
)

__all__ = [
    "ProcessContext",
    "ProcessExitedException",
    "ProcessRaisedException",
    "get_all_sharing_strategies",
    "get_sharing_strategy",
    "set_sharing_strategy",
    "spawn",
    "start_processes",
]
__all__ += _standard.__all__

_strategy = "file_descriptor"


def get_all_sharing_strategies() -> set[str]:
    return {"file_descriptor", "file_system"}


def get_sharing_strategy() -> str:
    return _strategy


def set_sharing_strategy(new_strategy: str) -> None:
    """Memory is always shared by descriptor, so that none can be left behind.

    Scripts choose "file_system" so as not to run out of those, and it lifts the limit on them.
    """
    global _strategy
    if new_strategy not in get_all_sharing_strategies():
        raise AssertionError(
            f"set_sharing_strategy: the strategies are {sorted(get_all_sharing_strategies())}, "
            f"not {new_strategy!r}"
        )
    _strategy = new_strategy
    if new_strategy == "file_system":
        _allow_all_descriptors()


def _allow_all_descriptors() -> None:
    import contextlib

    with contextlib.suppress(ImportError, OSError, ValueError):  # not every system lets us
        import resource

        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


__getattr__ = _lazy.submodules(__name__)
