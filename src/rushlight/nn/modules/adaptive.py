"""A softmax over clusters of a large vocabulary."""

__all__: list[str] = []
