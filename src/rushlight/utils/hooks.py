"""What registering a hook gives back."""

from rushlight.autograd.hooks import RemovableHandle

__all__ = ["RemovableHandle"]
