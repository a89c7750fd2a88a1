"""Layers that pad."""

__all__: list[str] = []
