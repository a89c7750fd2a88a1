"""NVIDIA's GPUs, through cuda-bindings, NVRTC and cuBLAS.

Only `backend` and `dialect` can be imported where those packages are missing.
"""

from rushlight.backends import _flags

# What scripts expect of `torch.backends.cuda`.
is_built, matmul = _flags.is_cuda_built, _flags.matmul
enable_cudnn_sdp = enable_flash_sdp = enable_math_sdp = enable_mem_efficient_sdp = _flags.ignore
sdp_kernel = _flags.ignore
