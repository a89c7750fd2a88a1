"""The older spelling of `rushlight.autocast`, for the CPU."""

from rushlight import amp, dtypes

__all__ = ["autocast"]


class autocast(amp.autocast):
    def __init__(
        self,
        enabled: bool = True,
        dtype: dtypes.dtype = dtypes.bfloat16,
        cache_enabled: bool = True,
    ) -> None:
        super().__init__("cpu", dtype, enabled, cache_enabled)
