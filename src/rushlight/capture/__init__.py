"""Record a step once and replay it without running its Python."""

from rushlight.capture.captured import capture

__all__ = ["capture"]
