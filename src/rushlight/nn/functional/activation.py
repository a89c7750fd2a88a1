"""Nonlinearities."""

from rushlight import dtypes
from rushlight.graph import activations
from rushlight.graph.primitive import Primitive
from rushlight.nn.functional._shared import SELU_ALPHA, SELU_SCALE, widened
from rushlight.tensor import Tensor, dispatch, factories, promotion, reducing, unary
from rushlight.tensor.autocasting import in_float32_on_gpus, narrowed

__all__ = [
    "celu",
    "celu_",
    "elu",
    "elu_",
    "gelu",
    "glu",
    "gumbel_softmax",
    "hardshrink",
    "hardsigmoid",
    "hardswish",
    "hardtanh",
    "hardtanh_",
    "leaky_relu",
    "leaky_relu_",
    "log_softmax",
    "logsigmoid",
    "mish",
    "prelu",
    "relu",
    "relu6",
    "relu_",
    "rrelu",
    "rrelu_",
    "selu",
    "selu_",
    "sigmoid",
    "silu",
    "softmax",
    "softmin",
    "softplus",
    "softshrink",
    "softsign",
    "tanh",
    "tanhshrink",
    "threshold",
    "threshold_",
]


def _apply(op: Primitive, input: Tensor, *numbers: float, inplace: bool = False) -> Tensor:
    promotion.require_floats(op.name, input)
    scalars = [promotion.number_node(each, input.dtype) for each in numbers]
    result = dispatch.in_order_of(dispatch.apply(op, (input, *scalars)), input)
    return dispatch.assign(op.name, input, result) if inplace else result


def _finished(name: str, input: Tensor, result: Tensor, inplace: bool = False) -> Tensor:
    result = promotion.as_dtype(result, input.dtype)
    return dispatch.assign(name, input, result) if inplace else result


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """`max(x, 0)`."""
    if not isinstance(input, Tensor):
        promotion.require_tensors("relu", input)
    return input.relu_() if inplace else unary.relu(input)


def sigmoid(input: Tensor) -> Tensor:
    """`1 / (1 + exp(-x))`."""
    promotion.require_tensors("sigmoid", input)
    return unary.sigmoid(input)


def tanh(input: Tensor) -> Tensor:
    promotion.require_tensors("tanh", input)
    return unary.tanh(input)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """`x` if positive, else `negative_slope * x`."""
    return _apply(activations.LEAKY_RELU, input, negative_slope, inplace=inplace)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`x` if positive, else `alpha * (exp(x) - 1)`."""
    return _apply(activations.ELU, input, alpha, inplace=inplace)


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    if min_val > max_val:
        raise ValueError(f"hardtanh: min_val {min_val} is above max_val {max_val}")
    promotion.require_tensors("hardtanh", input)
    if input.dtype is dtypes.bool or (not input.dtype.is_signed and min_val < 0):
        raise RuntimeError(f"hardtanh: cannot limit {input.dtype} to [{min_val}, {max_val}]")
    if not input.dtype.is_inexact:
        return _finished("hardtanh", input, input.clamp(int(min_val), int(max_val)), inplace)
    return _apply(activations.HARDTANH, input, min_val, max_val, inplace=inplace)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    return hardtanh(input, 0.0, 6.0, inplace)


def gelu(input: Tensor, *, approximate: str = "none") -> Tensor:
    """`x` times the normal distribution function at `x`."""
    if approximate not in ("none", "tanh"):
        raise RuntimeError(f"gelu: approximate is 'none' or 'tanh', not {approximate!r}")
    return _apply(activations.GELU if approximate == "none" else activations.GELU_TANH, input)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """`x * sigmoid(x)`."""
    if isinstance(input, Tensor) and input.dtype.is_complex:
        return _finished("silu", input, input / (1 + (-input).exp()), inplace)
    return _apply(activations.SILU, input, inplace=inplace)


@in_float32_on_gpus
def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """`log(1 + exp(beta * x)) / beta`, or `x` where `beta * x` is above the threshold."""
    return _apply(activations.SOFTPLUS, input, beta, threshold)


def logsigmoid(input: Tensor) -> Tensor:
    """`log(sigmoid(x))`, without overflow."""
    return dispatch.restrided(_apply(activations.LOG_SIGMOID, input), None)


def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`x` if positive, else `alpha * (exp(x / alpha) - 1)`."""
    if alpha == 0:
        raise RuntimeError("celu: alpha must not be zero")
    x = widened("celu", input)
    below = (x.masked_fill(x > 0, 0) / alpha).expm1() * alpha
    return _finished("celu", input, x.where(x > 0, below), inplace)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """`elu`, scaled so that standard normal numbers keep their mean and variance."""
    return _finished("selu", input, elu(widened("selu", input), SELU_ALPHA) * SELU_SCALE, inplace)


@narrowed
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """`leaky_relu` with a learnt slope: one for all, or one for each channel along dimension 1."""
    promotion.require_floats("prelu", input, weight)
    channels = input._shape[1] if input.ndim > 1 else 1
    if weight.ndim > 1 or weight.numel() not in (1, channels):
        raise RuntimeError(f"prelu: weight {weight._shape} does not fit {channels} channels")
    slopes = weight.reshape((weight.numel(),) + (1,) * (input.ndim - 2) if input.ndim > 1 else ())
    return input.where(input > 0, input.masked_fill(input > 0, 0) * slopes)


def rrelu(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    inplace: bool = False,
) -> Tensor:
    """`leaky_relu` with slopes drawn between two bounds, or outside training half-way."""
    if lower > upper:
        raise RuntimeError(f"rrelu: lower {lower} is above upper {upper}")
    x = widened("rrelu", input)
    if training:
        result = x * factories.empty_like(x).uniform_(lower, upper).masked_fill(x > 0, 1)
    else:
        result = leaky_relu(x, (lower + upper) / 2)
    return _finished("rrelu", input, dispatch.restrided(result, None), inplace)


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """`x` if it is above the threshold, else `value`."""
    return _thresholded(input, threshold, value, inplace)


def _thresholded(input: Tensor, threshold: float, value: float, inplace: bool) -> Tensor:
    promotion.require_tensors("threshold", input)
    if input.dtype is dtypes.bool or input.dtype.is_complex:
        raise NotImplementedError(f"threshold: not defined on {input.dtype}")
    limit, filler = (factories.as_operand_tensor(x, input.dtype) for x in (threshold, value))
    return _finished("threshold", input, filler.where(input <= limit, input), inplace)


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """`x / 6 + 1 / 2`, limited to [0, 1]."""
    return _finished("hardsigmoid", input, _ramp(widened("hardsigmoid", input)), inplace)


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """`x * hardsigmoid(x)`."""
    x = widened("hardswish", input)
    return _finished("hardswish", input, x * _ramp(x), inplace)


def _ramp(x: Tensor) -> Tensor:
    return (hardtanh(x, -3, 3) + 3) / 6


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """`x * tanh(softplus(x))`."""
    x = widened("mish", input)
    return _finished("mish", input, x * softplus(x).tanh(), inplace)


def softsign(input: Tensor) -> Tensor:
    """`x / (1 + |x|)`."""
    promotion.require_tensors("softsign", input)
    return input / (input.abs() + 1)


def tanhshrink(input: Tensor) -> Tensor:
    """`x - tanh(x)`."""
    return input - tanh(input)


def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """0 within `lambd` of it, else `x`."""
    promotion.require_floats("hardshrink", input)
    return input.where(~(input.abs() <= lambd), 0)


def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """`x` moved toward 0 by `lambd`, but not past it."""
    promotion.require_floats("softshrink", input)
    if not lambd >= 0:
        raise RuntimeError(f"softshrink: lambd must not be negative, not {lambd}")
    return (input - input.detach().sign() * lambd).where(~(input.abs() <= lambd), 0)


def glu(input: Tensor, dim: int = -1) -> Tensor:
    """The first half along `dim`, times the sigmoid of the second."""
    x = widened("glu", input)
    if not x.ndim or x.size(dim) % 2:
        raise RuntimeError(f"glu: cannot halve dimension {dim} of shape {input._shape}")
    values, gates = x.unflatten(dim, (2, x.size(dim) // 2)).unbind(dim % x.ndim)
    return _finished("glu", input, values * gates.sigmoid())


def relu_(input: Tensor) -> Tensor:
    return relu(input, inplace=True)


def leaky_relu_(input: Tensor, negative_slope: float = 0.01) -> Tensor:
    return leaky_relu(input, negative_slope, inplace=True)


def elu_(input: Tensor, alpha: float = 1.0) -> Tensor:
    return elu(input, alpha, inplace=True)


def hardtanh_(input: Tensor, min_val: float = -1.0, max_val: float = 1.0) -> Tensor:
    return hardtanh(input, min_val, max_val, inplace=True)


def celu_(input: Tensor, alpha: float = 1.0) -> Tensor:
    return celu(input, alpha, inplace=True)


def selu_(input: Tensor) -> Tensor:
    return selu(input, inplace=True)


def rrelu_(
    input: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False
) -> Tensor:
    return rrelu(input, lower, upper, training, inplace=True)


def threshold_(input: Tensor, threshold: float, value: float) -> Tensor:
    return _thresholded(input, threshold, value, inplace=True)


def _implied(name: str, input: Tensor, dim: int | None) -> int:
    promotion.require_tensors(name, input)
    return (0 if input.ndim in (0, 1, 3) else 1) if dim is None else dim


@in_float32_on_gpus
def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: dtypes.dtype | None = None
) -> Tensor:
    return reducing.softmax(input, _implied("softmax", input, dim), dtype)


@in_float32_on_gpus
def log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: dtypes.dtype | None = None
) -> Tensor:
    return reducing.log_softmax(input, _implied("log_softmax", input, dim), dtype)


def softmin(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: dtypes.dtype | None = None
) -> Tensor:
    """`softmax(-x)`."""
    return reducing.softmax(-input, _implied("softmin", input, dim), dtype)


def gumbel_softmax(
    logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Tensor:
    """A differentiable draw of one class: the softmax of noisy logits at temperature `tau`.

    With `hard` its values are one-hot, and its gradient is still the softmax's. `eps` has no
    effect, as in PyTorch.
    """
    x = widened("gumbel_softmax", logits)
    soft = ((x - factories.empty_like(x).exponential_().log()) / tau).softmax(dim)
    if not hard:
        return _finished("gumbel_softmax", logits, soft)
    chosen = factories.zeros_like(soft).scatter(dim, soft.argmax(dim, keepdim=True), 1.0)
    return _finished("gumbel_softmax", logits, chosen + (soft - soft.detach()))
