"""Pooling to a given size."""

__all__: list[str] = []
