"""Linear maps, and the one-hot vectors that they act on."""

from rushlight import dtypes
from rushlight.engine.checks import require_range
from rushlight.engine.node import Node
from rushlight.graph.control import Complaint
from rushlight.graph.products import LINEAR
from rushlight.tensor import Tensor, arguments, autocasting, dispatch, promotion

__all__ = ["bilinear", "linear", "one_hot"]


@autocasting.narrowed
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias`, from (..., in) to (..., out)."""
    operands = (input, weight) if bias is None else (input, weight, bias)
    promotion.require_same_dtype("linear", *operands)
    usual = weight.dtype.is_floating_point and (bias is None or len(bias._shape) < 2)
    if usual and len(weight._shape) == 2 and input._sparse is None and weight._sparse is None:
        return dispatch.apply(LINEAR, operands)
    product = input @ weight.t()
    return product if bias is None else product.add_(bias)


@autocasting.in_float32
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input1 @ weight[k] @ input2 + bias[k]`, from (..., in1) and (..., in2) to (..., out)."""
    promotion.require_same_dtype("bilinear", input1, input2, weight)
    a, b, w = input1._shape, input2._shape, weight._shape
    fits = len(a) == len(b) and a[:-1] == b[:-1] and len(w) == 3 and w[1:] == a[-1:] + b[-1:]
    if not fits or (bias is not None and bias._shape != w[:1]):
        shown = "" if bias is None else f" and bias {bias._shape}"
        raise RuntimeError(f"bilinear: inputs {a} and {b} do not fit weight {w}{shown}")
    rows = linear(input2, weight.flatten(0, 1)).unflatten(-1, w[:2])
    product = (rows * input1.unsqueeze(-2)).sum(-1, dtype=weight.dtype)
    return product if bias is None else product + bias


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """A last dimension that is 1 at each class and 0 elsewhere. -1 infers how many there are."""
    promotion.require_tensors("one_hot", tensor)
    if tensor.dtype is not dtypes.int64:
        raise RuntimeError(f"one_hot: classes must be int64, not {tensor.dtype}")
    count = arguments.integer("one_hot", "num_classes", num_classes)
    count = int(tensor.max()) + 1 if count == -1 else count
    classes = dispatch.read(tensor)
    message = f"one_hot: class {{}} is not among the {count} classes"
    require_range(classes, 0, count, Complaint(RuntimeError, message))
    hot = classes.reshape((*classes.shape, 1)).equals(Node().iota(max(count, 0)))
    return dispatch.finished(hot.cast(dtypes.int64))
