"""Process-wide switches, which a TOML file and `RUSHLIGHT_<NAME>` variables can preset."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from rushlight import dtypes
from rushlight.settings._fields import FIELDS, checked, no_such_setting
from rushlight.settings._file import read
from rushlight.settings._presets import presets


class Settings:
    """The switches. Assign to one, `load` a file, or change several for a while with `override`."""

    # Hot paths read these, and a `__getattr__` or a property would slow every such read.
    __slots__ = tuple(FIELDS)

    #: Where new tensors are made, in threads that have not chosen otherwise.
    default_device: str
    #: The type that Python floats become.
    default_dtype: dtypes.dtype
    #: The strides of new tensors: row-major or column-major.
    memory_order: Literal["C", "F"]
    #: Back ends that `device="auto"` tries first, in order.
    backend_priority: tuple[str, ...]
    #: Threads that run a kernel; 0 takes every core that this process may use.
    threads: int
    #: The least size at which an elementwise kernel is split across threads; 0 goes by its work.
    parallel_from: int
    #: `auto` interprets tiny graphs on NumPy and compiles the rest.
    engine: Literal["auto", "compiled", "interpreted"]
    #: Run every op at its call.
    eager: bool
    #: Raise at the first op that makes a NaN, an infinity or either. None is off.
    panic: Literal["nan", "inf", "any"] | None
    #: Compiled code treats denormal floats as zero, which is faster on some processors.
    flush_denormals: bool
    #: Where compiled kernels are kept between runs; None keeps them in memory only.
    cache_dir: Path | None
    #: Prefixes of LLVM's names for processor features to do without, such as `avx512`.
    disabled_cpu_features: tuple[str, ...]
    #: Print each new graph, its schedule and its kernels to standard error.
    debug: bool

    def __init__(self) -> None:
        self._store(presets())

    def __setattr__(self, name: str, value: object) -> None:
        self._store(_from_code({name: value}))

    def __repr__(self) -> str:
        return f"Settings({', '.join(f'{name}={getattr(self, name)!r}' for name in FIELDS)})"

    def load(self, path: str | os.PathLike[str]) -> None:
        """Assign the settings that a TOML file holds: all of them or, if one is bad, none."""
        self._store(read(Path(path), trusted=True))

    @contextmanager
    def override(self, **values: Any) -> Iterator[None]:
        """Change settings inside a `with` block, and restore them on leaving it."""
        values = _from_code(values)
        before = {name: getattr(self, name) for name in values}
        try:
            self._store(values)
            yield
        finally:
            self._store(before)

    def _store(self, values: Mapping[str, object]) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)


def _from_code(values: Mapping[str, object]) -> dict[str, object]:
    for name in values:
        if name not in FIELDS:
            raise AttributeError(no_such_setting(name))
    return {name: checked(name, value, f"settings.{name}") for name, value in values.items()}


settings = Settings()
