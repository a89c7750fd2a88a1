"""The interpreter: it runs each primitive's NumPy reference, or else its decomposition."""

from rushlight.backends.reference.interpreter import Interpreter

__all__ = ["Interpreter"]
