"""Turn a function of the kernel IR into machine code in this process."""

import functools
import itertools
import sys
from collections.abc import Iterable
from typing import Any

import llvmlite.binding as llvm

from rushlight._interrupts import Uninterrupted
from rushlight.backends.cpu.assembling import assemble_all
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
    return Code(compiled([function], target)[0], function.name)


def compiled(functions: Iterable[Function], target: Target) -> list[bytes]:
    """Each function's object file, from the disk cache if it is there."""
    sources = [_source(each, target) for each in functions]
    cache = DiskCache(settings.cache_dir)
    context = f"{_PIPELINE_VERSION} {llvm.llvm_version_info} {target}\n"
    images = {each: image for each in sources if (image := cache.get(context + each))}
    missing = [each for each in dict.fromkeys(sources) if each not in images]
    for source, image in assemble_all(missing, target.processor):
        images[source] = image
        cache.put(context + source, image)
    return [images[each] for each in sources]


def _source(function: Function, target: Target) -> str:
    if settings.debug:
        print(function, file=sys.stderr)
    return render(function, target)


@functools.cache
def _linker() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # JITLink keeps a kernel beside its constants. The older linker can map them too far apart.
    return llvm.create_lljit_compiler(use_jit_link=sys.platform != "win32")
