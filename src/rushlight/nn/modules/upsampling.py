"""Layers that resize."""

__all__: list[str] = []
