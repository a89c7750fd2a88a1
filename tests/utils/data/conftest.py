import multiprocessing

import pytest


@pytest.fixture(autouse=True)
def _workers_are_forked():
    """These datasets are local, and from Python 3.14 the default method would pickle them."""
    before = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_start_method("fork", force=True)
    yield
    multiprocessing.set_start_method(before, force=True)
