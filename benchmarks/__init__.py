"""Times the reference workloads on Rushlight and PyTorch: `python -m benchmarks --help`."""
