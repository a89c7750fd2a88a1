"""The default generator's seed and state."""

from collections.abc import Iterator
from contextlib import contextmanager

from rushlight.tensor.generators import (
    default_generator,
    get_rng_state,
    initial_seed,
    manual_seed,
    seed,
    set_rng_state,
)

__all__ = [
    "default_generator",
    "fork_rng",
    "get_rng_state",
    "initial_seed",
    "manual_seed",
    "seed",
    "set_rng_state",
]


@contextmanager
def fork_rng(
    devices: object = None, enabled: bool = True, device_type: str = "cuda"
) -> Iterator[None]:
    """Put the streams of all devices back as they were, when the block ends."""
    state = get_rng_state() if enabled else None
    try:
        yield
    finally:
        if state is not None:
            set_rng_state(state)
