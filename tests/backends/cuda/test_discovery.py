"""Listing and opening devices, and the reasons given when that cannot be done."""

import subprocess
import sys
import warnings
from unittest import mock

import cuda.pathfinder
import pytest
from cuda.bindings import driver as cu, nvrtc

from rushlight.backends.cuda import cublas
from rushlight.backends.cuda.backend import CudaBackend
from rushlight.backends.cuda.driver import CudaDriver
from rushlight.backends.interface import Hardware
from support.cuda_stand_in.emulator import Program

_WITHOUT_THE_PACKAGE = """
import sys
sys.modules["cuda"] = None
from rushlight.backends.cuda.backend import CudaBackend
try:
    CudaBackend().discover()
except RuntimeError as error:
    print(error)
"""


def test_devices_are_listed_without_making_a_context(machine):
    assert CudaBackend().discover() == [
        Hardware(model="Stand-in Hopper", driver="CUDA 13.0", memory=128 << 20, capability=(9, 0)),
        Hardware(model="Stand-in Ampere", driver="CUDA 13.0", memory=128 << 20, capability=(8, 0)),
    ]
    assert machine.calls["cuDevicePrimaryCtxRetain"] == 0


def test_a_missing_package_is_named():
    output = subprocess.check_output([sys.executable, "-c", _WITHOUT_THE_PACKAGE], text=True)
    assert output == "the package cuda-bindings is not installed\n"


@pytest.mark.parametrize(
    ("module", "first_call", "reason"),
    [
        (cu, "cuInit", "driver is not installed"),
        (nvrtc, "nvrtcVersion", "NVRTC.* cannot be loaded"),
    ],
)
def test_a_missing_library_is_named(machine, module, first_call, reason):
    with (
        mock.patch.object(module, first_call, side_effect=RuntimeError("Failed to dlopen")),
        pytest.raises(RuntimeError, match=reason),
    ):
        CudaBackend().discover()


def test_a_driver_without_devices_says_so(machine):
    machine.devices.clear()
    with pytest.raises(RuntimeError, match=r"finds no GPU.*cuInit failed with .*NO_DEVICE \(100\)"):
        CudaBackend().discover()


def test_the_driver_must_have_nvrtcs_major_version(machine):
    machine.driver_version, machine.nvrtc_version = 13000, (13, 5)
    assert len(CudaBackend().discover()) == 2
    machine.driver_version = 12080
    with pytest.raises(RuntimeError, match=r"supports CUDA 12\.8, which is too old for NVRTC 13"):
        CudaBackend().discover()


@pytest.mark.parametrize(
    ("architecture", "output"), [(86, "nvrtcGetCUBIN"), (87, "nvrtcGetPTX"), (130, "nvrtcGetPTX")]
)
def test_a_device_that_nvrtc_does_not_know_is_given_ptx(machine, architecture, output):
    machine.devices[0].architecture = architecture
    CudaBackend().discover()
    CudaDriver(0).close()
    assert machine.calls[output] == 1


def test_a_device_that_is_too_old_is_refused(machine):
    machine.devices[1].architecture = 61
    CudaBackend().discover()
    with pytest.raises(RuntimeError, match=r"capability is 6\.1, and NVRTC 13 needs 7\.5"):
        CudaDriver(1)
    assert machine.holdings() == {}


def test_a_device_that_computes_nothing_is_refused(machine):
    CudaBackend().discover()
    with mock.patch.object(Program, "run"), pytest.raises(RuntimeError, match="wrong results"):
        CudaDriver(0)


def test_without_cublas_there_is_one_warning():
    missing = cuda.pathfinder.DynamicLibNotFoundError("no libcublas.so.13\nin any folder")
    cublas.load.cache_clear()
    try:
        with (
            mock.patch.object(cuda.pathfinder, "load_nvidia_dynamic_lib", side_effect=missing),
            warnings.catch_warnings(record=True, action="always") as caught,
        ):
            assert [cublas.load(), cublas.load()] == [None, None]
    finally:
        cublas.load.cache_clear()
    (warning,) = caught
    assert "use a slower kernel (no libcublas.so.13)" in str(warning.message)
