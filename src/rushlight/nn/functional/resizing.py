"""Interpolation to another size."""

__all__: list[str] = []
