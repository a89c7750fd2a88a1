"""Nothing: each spatial op has a file of its own."""

__all__: list[str] = []
