"""What the engine asks of a back end.

A `Backend` finds devices and opens them. An open device is a `Runtime`, which holds blocks of
memory and turns programs into plans. The engine calls a runtime from one thread at a time.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

from rushlight.graph.primitive import Array
from rushlight.graph.program import Program, Signature

#: How many `plans`, `schedules` and `kernels` this process has built. Tests assert on these.
built: Counter[str] = Counter()


class Plan(Protocol):
    """A program that is ready to run at its exact shapes."""

    def demand(self) -> int:
        """The bytes that one run takes at its height, besides its inputs."""

    def allocate(self) -> Any:
        """Take the memory for one run. If this fails, nothing has changed."""

    def run(self, inputs: Sequence[Any], allocation: Any) -> list[Any]:
        """Compute a block for each output from a block or a Python number for each input."""


class Planner(Protocol):
    def prepare(self, program: Program) -> Plan: ...


class DeviceBlock:
    """A value on a device. It has no gaps, and no other live block shares its memory."""

    __slots__ = ("__weakref__", "bounds", "layout", "memory")

    def __init__(self, layout: Signature, memory: Any) -> None:
        self.layout = layout
        #: Whatever the runtime needs to find it.
        self.memory = memory
        #: Its least and greatest integer, if known. Whoever overwrites it resets this.
        self.bounds: tuple[int, int] | None = None

    def is_private(self) -> bool:
        return True


class Usage(NamedTuple):
    """Bytes of a device's memory: what tensors take, and what is held from the driver."""

    allocated: int = 0
    peak_allocated: int = 0
    reserved: int = 0
    peak_reserved: int = 0


class Runtime(ABC):
    """One open device. It may work ahead of Python, but in the order of these calls."""

    @abstractmethod
    def prepare(self, program: Program) -> Plan:
        """The plan's inputs and outputs are `DeviceBlock`s. An output that is the result of
        `ROW_MAJOR` must be stored in that order."""

    @abstractmethod
    def allocate(self, layout: Signature) -> DeviceBlock:
        """An uninitialised row-major block. Raises `OutOfMemoryError`."""

    @abstractmethod
    def upload(self, array: Array, block: DeviceBlock) -> None:
        """Fill a new block. The array may change as soon as this returns."""

    @abstractmethod
    def download(self, block: DeviceBlock) -> Array:
        """A new array with the block's values and strides."""

    @abstractmethod
    def synchronize(self) -> None:
        """Wait for all that has been started."""

    def can_hold(self, nbytes: int) -> bool:
        """Whether a block of this size could be allocated now."""
        return True

    def usage(self) -> Usage:
        return Usage()

    def free_memory(self) -> int | None:
        """The bytes that no process holds, if the driver tells."""
        return None

    def reset_peaks(self) -> None:  # noqa: B027 (optional)
        """Start the peaks in `usage` afresh."""

    def empty_cache(self) -> None:  # noqa: B027 (optional)
        """Give the driver back all memory that holds no tensor."""


@dataclass(frozen=True, kw_only=True)
class Hardware:
    """What a back end knows of a device without opening it."""

    model: str
    driver: str = ""
    #: In bytes.
    memory: int | None = None
    #: False for a device that is really the CPU.
    is_accelerator: bool = True
    has_float64: bool = True
    #: NVIDIA's compute capability.
    capability: tuple[int, int] = (0, 0)


class Backend(ABC):
    """A kind of device. Making one must be cheap, and must not touch a driver."""

    #: `device="auto"` takes the working accelerator whose back end has the highest.
    priority: ClassVar[int] = 0
    #: The command that installs what it needs, shown when it is unavailable.
    install: ClassVar[str] = ""

    @abstractmethod
    def discover(self) -> Sequence[Hardware]:
        """Its devices, the best first. Any exception means that it is unavailable, and says why."""

    @abstractmethod
    def open(self, device: str) -> Runtime:
        """Start the device with a name such as `cuda:1`. Called once; raises if it fails."""
