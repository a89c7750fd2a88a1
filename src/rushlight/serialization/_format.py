"""What the writer and the reader agree on.

A file is a zip archive with one folder. In it, `data.pkl` is a pickle that uses PyTorch's names,
and refers to each storage by a key; `data/KEY` holds that storage's elements.
"""

from rushlight import dtypes

#: The member that holds our own version number. PyTorch ignores it, and its files lack it.
VERSION_MEMBER = ".rushlight_version"
VERSION = 1

#: The format before the zip archive starts with these two, and gives each storage a length.
LEGACY_MAGIC, LEGACY_VERSION = 0x1950A86A20F9469CFC6C, 1001
LEGACY_COUNT_BYTES = 8

STORAGE_CLASSES = {
    dtypes.bool: "BoolStorage",
    dtypes.uint8: "ByteStorage",
    dtypes.int8: "CharStorage",
    dtypes.int16: "ShortStorage",
    dtypes.int32: "IntStorage",
    dtypes.int64: "LongStorage",
    dtypes.float16: "HalfStorage",
    dtypes.bfloat16: "BFloat16Storage",
    dtypes.float32: "FloatStorage",
    dtypes.float64: "DoubleStorage",
    dtypes.complex64: "ComplexFloatStorage",
    dtypes.complex128: "ComplexDoubleStorage",
}


def span(shape: tuple[int, ...], strides: tuple[int, ...]) -> int:
    """How many elements of a storage lie between a tensor's first and last, both included."""
    if 0 in shape:
        return 0
    return 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
