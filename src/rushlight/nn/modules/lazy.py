"""Layers that take their sizes from their first input."""

__all__: list[str] = []
