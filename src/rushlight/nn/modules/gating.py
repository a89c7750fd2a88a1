"""Activations with parameters or thresholds."""

__all__: list[str] = []
