"""What the code generators need to know about a processor."""

import functools
from dataclasses import dataclass, field, replace

import llvmlite.binding as llvm

from rushlight.backends.cpu.assembler import Processor
from rushlight.backends.cpu.cores import usable_cores


@dataclass(frozen=True)
class Target:
    """A processor, in LLVM's terms."""

    triple: str
    cpu: str
    features: tuple[str, ...]
    vector_bytes: int
    vector_registers: int
    #: Whether it has a dot product of pairs of bfloat16.
    multiplies_pairs: bool = False
    #: Decides how finely products are cut, and nothing about kernels or arithmetic.
    cores: int = field(default=2, repr=False)

    @classmethod
    def of(cls, triple: str, cpu: str, features: tuple[str, ...]) -> "Target":
        if "+avx512f" in features:
            return cls(triple, cpu, features, 64, 32, "+avx512bf16" in features)
        registers = 16 if triple.startswith("x86") else 32
        return cls(triple, cpu, features, 32 if "+avx" in features else 16, registers)

    @property
    def processor(self) -> Processor:
        return self.triple, self.cpu, self.features

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))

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
    target = Target.of(llvm.get_process_triple(), llvm.get_host_cpu_name(), ordered)
    return replace(target, cores=max(usable_cores(), target.cores))
