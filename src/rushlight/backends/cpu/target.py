"""What the code generators need to know about a processor."""

import functools
from dataclasses import dataclass

import llvmlite.binding as llvm


@dataclass(frozen=True)
class Target:
    """A processor, in LLVM's terms."""

    triple: str
    cpu: str
    features: tuple[str, ...]

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))

    @functools.cached_property
    def vector_bytes(self) -> int:
        if "+avx512f" in self.features:
            return 64
        return 32 if "+avx" in self.features else 16

    @functools.cached_property
    def vector_registers(self) -> int:
        return 32 if self.is_arm or "+avx512f" in self.features else 16

    def lanes(self, itemsize: int) -> int:
        return self.vector_bytes // itemsize


@functools.lru_cache(maxsize=8)
def host(disabled: tuple[str, ...] = ()) -> Target:
    """This machine, less the features whose names start with one of `disabled`."""
    try:
        found = llvm.get_host_cpu_features()
    except RuntimeError:  # some systems cannot list them; the processor's name implies the basics
        found = {}
    features = tuple(
        ("+" if present and not name.startswith(disabled) else "-") + name
        for name, present in found.items()
    )
    # LLVM applies features in order, and enabling one enables all that it implies.
    ordered = tuple(sorted(features, key=lambda each: (each[0] == "-", each)))
    return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), ordered)
