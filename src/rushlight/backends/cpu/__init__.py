"""The CPU back end: kernels generated through LLVM, and a native runner that walks a plan."""
