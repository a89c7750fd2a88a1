"""Compile the text of an LLVM module to an object file, for this or any other processor.

Other processes run this file as a script. It imports nothing of ours, so that they start quickly.
"""

import functools
import marshal
import sys
from typing import Any

import llvmlite.binding as llvm

#: A triple, a processor's name and its features.
Processor = tuple[str, str, tuple[str, ...]]


def assemble(source: str, processor: Processor) -> bytes:
    machine = machine_for(processor)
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
def machine_for(processor: Processor) -> Any:
    triple, cpu, features = processor
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu=cpu, features=",".join(features), opt=2, reloc="pic", codemodel="small"
    )


def _serve() -> None:
    processor, sources = marshal.load(sys.stdin.buffer)
    images = [assemble(each, processor) for each in sources]
    marshal.dump((llvm.llvm_version_info, images), sys.stdout.buffer)


if __name__ == "__main__":
    _serve()
