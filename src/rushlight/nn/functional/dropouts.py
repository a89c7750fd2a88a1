"""The dropouts."""

__all__: list[str] = []
