"""Sampling an image at given places."""

__all__: list[str] = []
