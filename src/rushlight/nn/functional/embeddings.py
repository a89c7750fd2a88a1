"""Looking up rows of a table."""

__all__: list[str] = []
