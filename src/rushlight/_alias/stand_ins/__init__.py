"""This folder goes on `PYTHONPATH`, where a child process finds it before the real PyTorch."""
