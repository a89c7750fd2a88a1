"""Losses with a margin."""

__all__: list[str] = []
