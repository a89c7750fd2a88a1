"""Run functions of the kernel IR on NumPy arrays."""

import ctypes
from collections.abc import Callable

import numpy as np

from rushlight.backends.cpu import jit, target
from rushlight.ir.builder import Builder, Expr
from rushlight.ir.types import I64, Type

#: Processor features to disable so that `fma` becomes a multiplication and an addition.
WITHOUT_FMA = ("avx", "fma")


def type_of(element: np.typing.DTypeLike) -> Type:
    """The IR's type for a NumPy integer or float type."""
    element = np.dtype(element)
    return Type({"f": "float", "i": "signed", "u": "unsigned"}[element.kind], 8 * element.itemsize)


def compiled(k: Builder, disabled: tuple[str, ...] = ()) -> Callable[..., int]:
    """The builder's function, taking an array for each pointer and an integer for each I64."""
    code = jit.load(k.function, target.host(disabled))
    signature = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * len(k.parameters))

    def call(*arguments: np.ndarray | int) -> int:
        words = map(_word, arguments, k.parameters)
        return signature(code.address)(*words)

    return call


def elementwise(
    function: Callable[..., Expr],
    *operands: np.ndarray,
    result: np.typing.DTypeLike | None = None,
    lanes: int = 8,
    disabled: tuple[str, ...] = (),
) -> np.ndarray:
    """Map a function of IR values over equally long arrays, `lanes` elements at a time.

    The result has the type of the first operand unless `result` names another.
    """
    count = len(operands[0])
    padded = [np.pad(each, (0, -count % lanes)) for each in operands]
    output = np.empty_like(padded[0], dtype=result)
    k = Builder("elementwise", I64, *(type_of(each.dtype).pointer() for each in (output, *padded)))
    length, destination, *sources = k.parameters
    with k.loop(length, step=lanes) as i:
        (destination + i).store(function(*((source + i).load(lanes) for source in sources)))
    compiled(k, disabled)(len(output), output, *padded)
    return output[:count]


def _word(argument: np.ndarray | int, parameter: Expr) -> int:
    if not isinstance(argument, np.ndarray):
        assert parameter.type == I64
        return argument
    assert argument.flags.c_contiguous
    assert parameter.type == type_of(argument.dtype).pointer()
    return argument.ctypes.data
