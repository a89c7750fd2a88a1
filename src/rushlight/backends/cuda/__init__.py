"""NVIDIA's GPUs, through cuda-bindings, NVRTC and cuBLAS.

Only `backend` and `dialect` can be imported where those packages are missing.
"""

from rushlight.backends._flags import ignore as _ignore, is_cuda_built, matmul as matmul

# What scripts expect of `torch.backends.cuda`.
is_built = is_cuda_built
enable_cudnn_sdp = enable_flash_sdp = enable_math_sdp = enable_mem_efficient_sdp = _ignore
sdp_kernel = _ignore
