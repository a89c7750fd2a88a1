"""Layers that move elements between channels and positions."""

__all__: list[str] = []
