"""Find where each of a vector of integers first appears, with an open-addressing hash table."""

from typing import NamedTuple

from rushlight import dtypes
from rushlight.backends.cpu.abi import Kernel
from rushlight.backends.cpu.target import Target
from rushlight.compiler.emitter import Emitter
from rushlight.compiler.refs import Ref
from rushlight.compiler.tasks import Launch
from rushlight.graph.random import scramble
from rushlight.ir.builder import Variable
from rushlight.ir.function import Function
from rushlight.ir.types import I64, U64

#: The table has this many slots for each key, so that most lookups try one.
_ROOM = 4


class FirstOccurrence(NamedTuple):
    def generate(self, _: Target) -> Function:
        k = Kernel()
        ids, table, result = (k.pointer(I64) for _ in range(3))
        count = k.word()
        slots = count * _ROOM
        with k.loop(count) as i:
            (table + i * _ROOM).store(k.constant(-1, I64.vector(_ROOM)))
        with k.loop(count) as i:
            key = ids[i]
            slot = Variable((scramble(key.to(U64)) % slots.to(U64)).to(I64))
            with k.repeat():
                holder = table[slot.value]
                first = (holder < 0).select(i, holder)
                with k.when(ids[first].equals(key)):
                    table[slot.value] = result[i] = first
                    k.effect("break")
                slot.value = (slot.value + 1).equals(slots).select(0, slot.value + 1)
        return k.function


def first_occurrence(out: Emitter, _: None, ids: Ref) -> Ref:
    table = out.allocate(dtypes.int64, (_ROOM * ids.numel,))
    result = out.allocate(dtypes.int64, ids.shape)
    operands = out.row_major(ids), table, result
    out.emit(Launch(FirstOccurrence(), operands, (ids.numel,), 1, results=(table, result)))
    return result
