"""Losses for continuous targets."""

__all__: list[str] = []
