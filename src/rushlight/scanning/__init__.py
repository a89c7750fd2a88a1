"""`scan`: a loop whose body is recorded once, so that its cost to compile is fixed."""

from rushlight.scanning._scan import scan

__all__ = ["scan"]
