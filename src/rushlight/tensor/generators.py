"""Random generators, each a position in one long stream of bits, and their saved state."""

from __future__ import annotations

import json
import os
import re
import threading
from typing import TYPE_CHECKING, Any

import numpy as np

from rushlight import dtypes
from rushlight.errors import CaptureError, user_line
from rushlight.graph import random
from rushlight.graph.placement import backend_name
from rushlight.graph.primitive import Array
from rushlight.tensor import core, dispatch, factories, placing
from rushlight.tensor.placing import DeviceLike

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor

#: A state is this line, then JSON: `[seed, position, {device: [seed, position, {}], ...}]`.
_HEADER = b"rushlight generator 1\n"
_ANY_HEADER = re.compile(rb"rushlight generator (\d{1,9})\n")
_PERIOD = 1 << 64
_drawing = threading.Lock()


class Generator:
    """A stream of random numbers of its own."""

    def __init__(self, device: DeviceLike = "cpu") -> None:
        #: As given. The numbers are the same on all devices, so it may draw for any.
        self.device = placing.device("cpu" if device is None else device)
        self.manual_seed(0)

    def manual_seed(self, seed: int) -> Generator:
        _refuse_under_capture("seeds")
        if not -_PERIOD // 2 <= int(seed) < _PERIOD:
            raise ValueError(f"manual_seed: {seed} does not fit in 64 bits")
        self._seed = int(seed) % _PERIOD
        # Hashing the seed puts the streams of neighbouring seeds far apart.
        self._position = int(random.scramble(np.array([self._seed], np.uint64) + 1)[0])
        #: The streams of devices and back ends that have been seeded apart since.
        self._apart: dict[str, Generator] = {}
        return self

    def seed(self) -> int:
        """Reseed from the operating system, and give the new seed."""
        return self.manual_seed(int.from_bytes(os.urandom(8))).initial_seed()

    def initial_seed(self) -> int:
        return self._seed

    def get_state(self) -> Tensor:
        """Bytes on the CPU. The default generator's include the streams of all devices."""
        return _as_tensor(_encoded(self._fields()))

    def set_state(self, new_state: Tensor) -> Generator:
        if not isinstance(new_state, core.Tensor) or new_state.dtype is not dtypes.uint8:
            raise TypeError("set_state: expected the uint8 tensor that get_state gave")
        _refuse_under_capture("restores")
        return self._restore(dispatch.peek(new_state).tobytes())

    def clone_state(self) -> Generator:
        return Generator(self.device).set_state(self.get_state())

    def __getstate__(self) -> tuple[str, bytes]:
        return str(self.device), _encoded(self._fields())

    def __setstate__(self, saved: tuple[str, bytes]) -> None:
        self.device = placing.device(saved[0])
        self._restore(saved[1])

    def _fields(self) -> tuple[int, int, dict[str, Any]]:
        apart = {name: each._fields() for name, each in self._apart.items()}
        return self._seed, self._position, apart

    def _restore(self, state: bytes) -> Generator:
        try:
            if (later := _ANY_HEADER.match(state)) and later[0] != _HEADER:
                raise ValueError(f"it has format version {int(later[1])}; upgrade Rushlight")
            if not state.startswith(_HEADER):
                raise ValueError(f"it starts with {state[: len(_HEADER)]!r}, not {_HEADER!r}")
            return self._assume(*json.loads(state.removeprefix(_HEADER)))
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise RuntimeError(
                f"set_state: this is not a state that this version of Rushlight can read: {error}"
            ) from None

    def _assume(self, seed: int, position: int, apart: dict[str, Any]) -> Generator:
        if not all(type(each) is int and 0 <= each < _PERIOD for each in (seed, position)):
            raise ValueError("its seed and position must be integers of 64 bits")
        self._apart = {name: Generator()._assume(*each) for name, each in apart.items()}
        self._seed, self._position = seed, position
        return self

    def _take(self, count: int) -> list[int]:
        with _drawing:
            first, self._position = self._position, (self._position + count) % _PERIOD
        return [first]

    def _draw(self, count: int) -> Array:
        """The next numbers of 63 bits, at once. Nothing is recorded, so nothing is flushed."""
        _refuse_under_capture("samples from")
        positions = np.arange(count, dtype=np.uint64) + np.uint64(self._take(count)[0])
        drawn: Array = (random.scramble(positions) >> 1).astype(np.int64)
        return drawn


def _refuse_under_capture(verb: str) -> None:
    if dispatch.is_tracing():
        raise CaptureError(f"capture: {user_line()} {verb} a generator, which a replay would not")


def _encoded(fields: tuple[int, int, dict[str, Any]]) -> bytes:
    _refuse_under_capture("saves")
    return _HEADER + json.dumps(fields, sort_keys=True).encode()


def _as_tensor(state: bytes) -> Tensor:
    return factories.tensor(np.frombuffer(state, np.uint8), device="cpu")


default_generator = Generator()
default_generator.seed()


def manual_seed(seed: int) -> Generator:
    return default_generator.manual_seed(seed)


def seed() -> int:
    return default_generator.seed()


def initial_seed() -> int:
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """The state of the default generator, for all devices."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    default_generator.set_state(new_state)


def stream_of(device: str) -> Generator:
    """What a device draws from if it is given no generator."""
    apart = default_generator._apart
    return apart.get(device) or apart.get(backend_name(device)) or default_generator


def seed_devices(name: str, seed: int) -> None:
    _give(name, Generator().manual_seed(seed))


def device_state(device: str) -> Tensor:
    stream = stream_of(device)
    return _as_tensor(_encoded((stream._seed, stream._position, {})))


def set_device_state(device: str, state: Tensor) -> None:
    own = Generator().set_state(state)
    if own._position != stream_of(device)._position:
        _give(device, own)


def _give(name: str, own: Generator) -> None:
    """Give a stream to a device, or to all of a back end's.

    If the CPU stands at the same place, they go on sharing its stream. So a script that gives one
    seed to all draws the same numbers on any device.
    """
    apart = default_generator._apart
    for each in [each for each in apart if name in (each, backend_name(each))]:
        del apart[each]
    if own._position != default_generator._position or backend_name(name) in apart:
        apart[name] = own
