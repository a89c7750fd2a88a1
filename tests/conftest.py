import os

import pytest

import rushlight as rl


@pytest.fixture(scope="session", autouse=True)
def _private_kernel_cache(tmp_path_factory):
    """Keep this run's kernels, its subprocesses' included, out of the user's cache."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "kernel-cache"
    with pytest.MonkeyPatch.context() as patch, rl.settings.override(cache_dir=folder):
        patch.setenv("RUSHLIGHT_CACHE_DIR", str(folder))
        yield


@pytest.fixture(params=["interpreted", "compiled"])
def engine(request):
    with rl.settings.override(engine=request.param):
        yield request.param
