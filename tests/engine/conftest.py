import tracemalloc

import pytest

import rushlight as rl
from rushlight.backends import memory


@pytest.fixture
def bytes_taken():
    """A function that runs another, and gives the most memory that it took at any one time."""

    def measure(work):
        rl.synchronize()
        memory._spares.clear()  # a reused block would go unseen
        tracemalloc.start()
        try:
            work()
            rl.synchronize()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    return measure
