import pytest

import rushlight as rl


@pytest.fixture(autouse=True)
def _interpreted(request):
    """The engine only supplies what to expect, so tests need not wait for the compiler."""
    rl.manual_seed(0)
    chosen = {} if "engine" in request.fixturenames else {"engine": "interpreted"}
    with rl.settings.override(**chosen):
        yield
