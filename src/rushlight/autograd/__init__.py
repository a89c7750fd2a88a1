"""Automatic differentiation of tensors."""

from rushlight.autograd import forward_ad, function, functional
from rushlight.autograd.anomaly import detect_anomaly, set_detect_anomaly
from rushlight.autograd.backprop import backward, grad
from rushlight.autograd.checking import GradcheckError, gradcheck, gradgradcheck
from rushlight.autograd.function import Function
from rushlight.autograd.grad_mode import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    no_grad,
    set_grad_enabled,
)
from rushlight.autograd.variable import Variable

__all__ = [
    "Function",
    "GradcheckError",
    "Variable",
    "backward",
    "detect_anomaly",
    "enable_grad",
    "forward_ad",
    "function",
    "functional",
    "grad",
    "gradcheck",
    "gradgradcheck",
    "inference_mode",
    "is_grad_enabled",
    "no_grad",
    "set_detect_anomaly",
    "set_grad_enabled",
]
