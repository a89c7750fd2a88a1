"""Turn a function of the kernel IR into machine code in this process."""

import functools
import itertools
import sys
from typing import Any

import llvmlite.binding as llvm

from rushlight._interrupts import Uninterrupted
from rushlight.backends.cpu.render import render
from rushlight.backends.cpu.target import Target
from rushlight.backends.disk_cache import DiskCache
from rushlight.ir.function import Function
from rushlight.settings import settings

#: Part of every cache key. Raise it when the same source would compile to other code.
_PIPELINE_VERSION = 1

_library_numbers = itertools.count()


class Code:
    """A loaded function. Its address is valid for as long as this object lives."""

    __slots__ = ("_library", "address")

    def __init__(self, image: bytes, symbol: str) -> None:
        builder = llvm.JITLibraryBuilder().add_object_img(image).add_current_process()
        name = f"kernel{next(_library_numbers)}"
        with Uninterrupted():
            self._library = builder.export_symbol(symbol).link(_linker(), name)
        self.address: int = self._library[symbol]


def load(function: Function, target: Target) -> Code:
    return Code(compiled(function, target), function.name)


def compiled(function: Function, target: Target) -> bytes:
    """A function's object file, from the disk cache if it is there."""
    if settings.debug:
        print(function, file=sys.stderr)
    source = render(function, target)
    cache = DiskCache(settings.cache_dir)
    key = f"{_PIPELINE_VERSION} {llvm.llvm_version_info} {target}\n{source}"
    image = cache.get(key)
    if image is None:
        # Stopped half way, llvmlite keeps its lock, or frees a module after the module's context.
        with Uninterrupted():
            image = assemble(source, target)
        cache.put(key, image)
    return image


def assemble(source: str, target: Target) -> bytes:
    """Compile the text of an LLVM module to an object file, for this or any other processor."""
    machine = _machine(target)
    with llvm.create_context() as context, llvm.parse_assembly(source, context) as module:
        module.data_layout = str(machine.target_data)
        module.verify()
        _optimise(module, machine)
        image: bytes = machine.emit_object(module)
    return image


def _optimise(module: Any, machine: Any) -> None:
    # The generators have already vectorised and unrolled, so the light pipeline is enough.
    tuning = llvm.create_pipeline_tuning_options(speed_level=1)
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = False
    with llvm.create_pass_builder(machine, tuning) as builder:
        passes = builder.getModulePassManager()
        passes.run(module, builder)
        # llvmlite's own disposal of this object does nothing, which leaks 50 KB a kernel.
        llvm.ffi.lib.LLVMPY_DisposeNewModulePassManger(passes)
        passes.detach()


@functools.lru_cache(maxsize=8)
def _machine(target: Target) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=",".join(target.features), opt=2, reloc="pic", codemodel="small"
    )


@functools.cache
def _linker() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # JITLink keeps a kernel beside its constants. The older linker can map them too far apart.
    return llvm.create_lljit_compiler(use_jit_link=sys.platform != "win32")
