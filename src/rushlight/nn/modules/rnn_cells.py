"""One step of a recurrent layer."""

__all__: list[str] = []
