"""`pytest --quick`, which is `make test`: what it leaves to `make test-long`.

PoCL takes a few tenths of a second to build each kernel, which is nearly all that a device test
costs. So a sweep over ops runs whole on both of the CPU's engines, and in part on the device.
"""

import math
import zlib
from collections import defaultdict

from rushlight.caching import BoundedCache

#: PyOpenCL adds this variable to the options of every build.
BUILD_OPTIONS = "PYOPENCL_BUILD_OPTIONS"
#: For each device, the kernels of the tests that ask for the optimiser, apart from the others'.
OPTIMISED_KERNELS = defaultdict(lambda: BoundedCache(4096))
#: Of each test's cases on the device, the share that is not long.
_SHARE = 1 / 8


def mark_most_of_each_sweep_as_long(items):
    sweeps = defaultdict(list)
    for item in items:
        if hasattr(item, "callspec") and item.callspec.params.get("engine") == "device":
            sweeps[item.path, item.originalname].append(item)
    for cases in sweeps.values():
        # Every eighth case in order might always have the same dtype, say.
        cases.sort(key=lambda each: zlib.crc32(each.name.encode()))
        for each in cases[math.ceil(len(cases) * _SHARE) :]:
            each.add_marker("long")


def deselect_the_long(config, items):
    config.hook.pytest_deselected(items=[x for x in items if x.get_closest_marker("long")])
    items[:] = [x for x in items if not x.get_closest_marker("long")]
