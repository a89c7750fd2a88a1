"""Reverse-mode differentiation, recorded as the program runs."""

from rushlight.autograd.backprop import backward
from rushlight.autograd.grad_mode import enable_grad, is_grad_enabled, no_grad, set_grad_enabled

__all__ = ["backward", "enable_grad", "is_grad_enabled", "no_grad", "set_grad_enabled"]
