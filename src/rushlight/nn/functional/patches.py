"""Moving elements between channels and positions."""

__all__: list[str] = []
