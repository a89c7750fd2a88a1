"""Rushlight: PyTorch's API, with whole training steps compiled to machine code at run time."""

from rushlight import _lazy

# The class comes first: the modules that define its ops are imported from within its own.
_lazy.import_quickly(__name__, "tensor.core", "nn", "optim", "io", "capture", "expression")

from math import e as e, inf as inf, nan as nan, pi as pi

from rushlight import (
    _absent,
    amp as amp,
    autograd as autograd,
    backends as backends,
    cuda as cuda,
    fft as fft,
    func as func,
    io as io,
    labelled as labelled,
    library as library,
    linalg as linalg,
    nn as nn,
    opencl as opencl,
    optim as optim,
    serialization as serialization,
    signal as signal,
    sparse as sparse,
    special as special,
    utils as utils,
)
from rushlight._runtime import (
    are_deterministic_algorithms_enabled as are_deterministic_algorithms_enabled,
    compile as compile,
    get_float32_matmul_precision as get_float32_matmul_precision,
    get_num_interop_threads as get_num_interop_threads,
    get_num_threads as get_num_threads,
    is_tensor as is_tensor,
    set_float32_matmul_precision as set_float32_matmul_precision,
    set_flush_denormal as set_flush_denormal,
    set_num_interop_threads as set_num_interop_threads,
    set_num_threads as set_num_threads,
    synchronize as synchronize,
    use_deterministic_algorithms as use_deterministic_algorithms,
)
from rushlight.amp import GradScaler as GradScaler, autocast as autocast
from rushlight.amp.autocast_mode import (
    get_autocast_dtype as get_autocast_dtype,
    is_autocast_enabled as is_autocast_enabled,
)
from rushlight.autograd import (
    enable_grad as enable_grad,
    inference_mode as inference_mode,
    is_grad_enabled as is_grad_enabled,
    no_grad as no_grad,
    set_grad_enabled as set_grad_enabled,
)
from rushlight.autograd.anomaly import is_anomaly_enabled as is_anomaly_enabled
from rushlight.backends.listing import devices as devices
from rushlight.capture import capture as capture
from rushlight.dtypes import (
    bfloat16 as bfloat16,
    bool as bool,
    complex64 as complex64,
    complex128 as complex128,
    dtype as dtype,
    float16 as float16,
    float32 as float32,
    float64 as float64,
    int8 as int8,
    int16 as int16,
    int32 as int32,
    int64 as int64,
    promote_types as promote_types,
    uint8 as uint8,
)
from rushlight.engine.profiler import profile as profile
from rushlight.engine.workspaces import workspace as workspace
from rushlight.errors import (
    CaptureError as CaptureError,
    ExpressionError as ExpressionError,
    OutOfMemoryError as OutOfMemoryError,
)
from rushlight.expression import expression as expression
from rushlight.func import vmap as vmap
from rushlight.nn._top_level import *
from rushlight.scanning import scan as scan
from rushlight.serialization import load as load, save as save
from rushlight.settings import settings as settings
from rushlight.tensor import calling as _calling
from rushlight.tensor._printing import set_printoptions as set_printoptions
from rushlight.tensor.api.algebra import *
from rushlight.tensor.api.complex_numbers import *
from rushlight.tensor.api.creation import *
from rushlight.tensor.api.elementwise import *
from rushlight.tensor.api.exchange import *
from rushlight.tensor.api.fourier import *
from rushlight.tensor.api.linalg import *
from rushlight.tensor.api.reductions import *
from rushlight.tensor.api.shapes import *
from rushlight.tensor.api.sparse import *
from rushlight.tensor.core import Tensor as Tensor
from rushlight.tensor.limits import finfo as finfo, iinfo as iinfo
from rushlight.tensor.metadata import (
    Size as Size,
    get_default_dtype as get_default_dtype,
    layout as layout,
    memory_format as memory_format,
    set_default_dtype as set_default_dtype,
)
from rushlight.tensor.placing import (
    device as device,
    get_default_device as get_default_device,
    set_default_device as set_default_device,
)
from rushlight.tensor.promotion import result_type as result_type

__version__ = "0.1.0"

half, float, double, cfloat, cdouble = float16, float32, float64, complex64, complex128
short, int, long = int16, int32, int64
contiguous_format = memory_format.contiguous_format
channels_last = memory_format.channels_last
preserve_format = memory_format.preserve_format
strided, sparse_coo = layout.strided, layout.sparse_coo
is_floating_point, is_signed = Tensor.is_floating_point, Tensor.is_signed
is_nonzero = Tensor.is_nonzero
newaxis = None
mps = xpu = _absent

_calling.publish(globals())
__getattr__ = _lazy.submodules(
    __name__,
    "accelerator",
    "cpu",
    "decoding",
    "distributed",
    "distributions",
    "export",
    "hub",
    "jit",
    "multiprocessing",
    "onnx",
    "random",
    "runs",
    "testing",
    "train",
    "version",
    "vision",
)
_lazy.explain_missing(
    _absent,
    amp,
    autograd,
    backends,
    cuda,
    fft,
    func,
    library,
    linalg,
    nn,
    optim,
    signal,
    sparse,
    special,
    utils,
)
