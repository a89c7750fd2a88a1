"""The public names for the exchange of values with Python and other libraries."""

from rushlight.tensor import dlpack as _dlpack, exchange as _exchange, sending as _sending
from rushlight.tensor.dlpack import from_dlpack as from_dlpack, to_dlpack as to_dlpack
from rushlight.tensor.exchange import from_numpy as from_numpy, frombuffer as frombuffer


class _Methods:
    numpy = _exchange.numpy
    item = _exchange.item
    tolist = _exchange.tolist
    share_memory_ = _exchange.share_memory_
    is_shared = _exchange.is_shared

    __array_wrap__ = _exchange.wrapped
    __dlpack__ = _dlpack.export
    __dlpack_device__ = _dlpack.device_of

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _sending.register(cls)
