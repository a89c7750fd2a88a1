import gc
import os

import pytest

import rushlight as rl
from rushlight.backends import registry
from support import devices, quick

#: `make stress` names this folder, which is the only way to have it collected.
collect_ignore = ["stress"]

_ON_DEVICE = pytest.param("device", marks=pytest.mark.device)
_FORKING = "tests/utils/data/", "tests/multiprocessing/"


def pytest_addoption(parser):
    parser.addoption("--device", default="opencl", help="where the tests marked `device` run")
    parser.addoption("--quick", action="store_true", help="leave out the tests marked `long`")


def pytest_configure(config):
    """Set up the environment that pytest's workers and the tests' subprocesses start in."""
    # Or each of some hundreds of processes compiles all of Rushlight's source again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # The idle threads of PyTorch and OpenBLAS would spin, on cores that other tests need.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    if config.getoption("quick"):  # this more than halves the time that PoCL takes over a kernel
        os.environ[quick.BUILD_OPTIONS] = "-cl-opt-disable"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        given = item.callspec.params if hasattr(item, "callspec") else {}
        if "device" in item.fixturenames and "device" not in given:
            item.add_marker("device")
    # A fork costs in proportion to the memory in use, which grows to gigabytes as caches fill.
    items.sort(key=lambda item: not item.nodeid.startswith(_FORKING))
    quick.mark_most_of_each_sweep_as_long(items)
    if config.getoption("quick"):
        quick.deselect_the_long(config, items)


@pytest.fixture(scope="session", autouse=True)
def _private_kernel_cache(tmp_path_factory):
    """Keep this run's kernels, its subprocesses' included, out of the user's cache."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "kernel-cache"
    with pytest.MonkeyPatch.context() as patch, rl.settings.override(cache_dir=folder):
        patch.setenv("RUSHLIGHT_CACHE_DIR", str(folder))
        yield


@pytest.fixture(scope="module", autouse=True)
def _less_garbage_collection():
    """Or it takes a tenth of the time, going over PyTorch and what earlier files have cached."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture
def device(request):
    """The name of the device under test, with its index. In CI its absence is a failure."""
    chosen = rl.device(request.config.getoption("device"))
    return devices.require(f"{chosen.type}:{chosen.index or 0}")


@pytest.fixture
def optimised_kernels(request, device, monkeypatch):
    """For a test that computes much, which `--quick` would otherwise make twenty times slower."""
    if request.config.getoption("quick"):
        monkeypatch.delenv(quick.BUILD_OPTIONS)
        monkeypatch.setattr(registry.runtime(device), "_kernels", quick.OPTIMISED_KERNELS[device])


@pytest.fixture(params=["interpreted", "compiled"])
def cpu_engine(request):
    """Each way of running on the CPU, for tests of what only the CPU has."""
    with rl.settings.override(engine=request.param):
        yield request.param


@pytest.fixture(params=["interpreted", "compiled", _ON_DEVICE])
def engine(request):
    """Each way of running on the CPU, and then the device under test as the default device."""
    if request.param == "device":
        chosen = {"default_device": request.getfixturevalue("device")}
    else:
        chosen = {"engine": request.param}
    with rl.settings.override(**chosen):
        yield request.param
