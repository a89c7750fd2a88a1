"""Layers that cut images into patches, and put them back."""

__all__: list[str] = []
