"""NVIDIA's GPUs: the calls of `torch.cuda` that training scripts use."""

from rushlight._accelerators import Calls as _Calls
from rushlight.cuda import amp as amp
from rushlight.cuda.streams import (
    Event as Event,
    Stream as Stream,
    current_stream as current_stream,
    stream as stream,
)
from rushlight.errors import OutOfMemoryError as OutOfMemoryError
from rushlight.tensor.legacy import tensor_type as _tensor_type

_calls = _Calls("cuda")

is_available = _calls.is_available
device_count = _calls.device_count
current_device = _calls.current_device
set_device = _calls.set_device
device = _calls.device
get_device_name = _calls.get_device_name
get_device_properties = _calls.get_device_properties
get_device_capability = _calls.get_device_capability
is_bf16_supported = _calls.is_bf16_supported
is_initialized = _calls.is_initialized
synchronize = _calls.synchronize
manual_seed = _calls.manual_seed
manual_seed_all = _calls.manual_seed_all
seed = _calls.seed
seed_all = _calls.seed_all
initial_seed = _calls.initial_seed
get_rng_state = _calls.get_rng_state
set_rng_state = _calls.set_rng_state
get_rng_state_all = _calls.get_rng_state_all
set_rng_state_all = _calls.set_rng_state_all
memory_allocated = _calls.memory_allocated
max_memory_allocated = _calls.max_memory_allocated
memory_reserved = _calls.memory_reserved
max_memory_reserved = _calls.max_memory_reserved
mem_get_info = _calls.mem_get_info
reset_peak_memory_stats = _calls.reset_peak_memory_stats
empty_cache = ipc_collect = _calls.empty_cache

# Older spellings
memory_cached, max_memory_cached = memory_reserved, max_memory_reserved
reset_max_memory_allocated = reset_max_memory_cached = reset_peak_memory_stats

BFloat16Tensor = _tensor_type("cuda.BFloat16Tensor")
BoolTensor = _tensor_type("cuda.BoolTensor")
ByteTensor = _tensor_type("cuda.ByteTensor")
CharTensor = _tensor_type("cuda.CharTensor")
DoubleTensor = _tensor_type("cuda.DoubleTensor")
FloatTensor = _tensor_type("cuda.FloatTensor")
HalfTensor = _tensor_type("cuda.HalfTensor")
IntTensor = _tensor_type("cuda.IntTensor")
LongTensor = _tensor_type("cuda.LongTensor")
ShortTensor = _tensor_type("cuda.ShortTensor")
