"""The entries whose results are not simply compared with PyTorch's, each with its reason."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from conformance.entries import Entry


class Rule(NamedTuple):
    reason: str = ""
    #: Takes the result and the op's arguments, as either library's tensors, and gives what is
    #: defined of the result. That is compared and differentiated in its place.
    defined: Callable[..., Any] | None = None
    #: For a random result: takes it and the op's arguments as arrays, and says which of its
    #: values are possible. A sample is random if PyTorch draws numbers for it.
    possible: Callable[..., Any] | None = None
    #: No value is defined, only shapes and dtypes.
    uninitialised: bool = False
    #: Multiplies the tolerance.
    slack: float = 1


def _picked(result: Any, input: Any, dim: int | None = -1, *_: Any, **options: Any) -> Any:
    """The values, and the elements that the indices point at."""
    if not isinstance(result, tuple) or not input.ndim:
        return result
    values, indices = result
    if indices.ndim < input.ndim:
        indices = indices.unsqueeze(dim)
    return values, input.detach().gather(dim, indices)


def _sorted(result: Any, *args: Any, stable: bool = False, **options: Any) -> Any:
    return result if stable else _picked(result, *args, **options)


def _order(indices: Any, *args: Any, stable: bool = False, **options: Any) -> Any:
    return indices if stable else _picked((None, indices), *args, **options)


def _kth(result: Any, input: Any, k: int, *rest: Any, **options: Any) -> Any:
    return _picked(result, input, *rest, **options)


def _top(
    result: Any, input: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> Any:
    both = _picked(result, input, dim)
    return both if sorted else [each.sort(dim).values for each in both]


def _eigenpairs(result: Any, *_: Any, **options: Any) -> Any:
    values, vectors = result
    return values, vectors.abs(), (vectors * values.unsqueeze(-2)) @ _adjoint(vectors)


def _general_eigenpairs(result: Any, *_: Any, **options: Any) -> Any:
    values, vectors = result
    return values, vectors.unsqueeze(-2) * vectors.conj().unsqueeze(-3)


def _singular_triples(result: Any, *_: Any, **options: Any) -> Any:
    left, values, right = result
    left, right = left[..., : values.shape[-1]], right[..., : values.shape[-1], :]
    return values, left.abs(), right.abs(), left @ right


def _older_singular_triples(result: Any, *_: Any, **options: Any) -> Any:
    return _singular_triples((*result[:2], _adjoint(result[2])))


def _adjoint(matrix: Any) -> Any:
    return matrix.mT.conj() if matrix.dtype.is_complex else matrix.mT


def _between(values: Any, low: Any, high: Any) -> Any:
    return (low <= values) & (values <= high)


def _integer_below(drawn: Any, *bounds: Any) -> Any:
    low, high = (0, *bounds)[-2:]
    return _between(drawn, low, high - 1) & (drawn == np.floor(drawn.astype(float)))


def _dropped_or_scaled(drawn: Any, input: Any, p: float = 0.5, **options: Any) -> Any:
    return (drawn == 0) | np.isclose(drawn * (1 - p), input, rtol=0.02)


def _among_inputs(drawn: Any, input: Any, *_: Any, **options: Any) -> Any:
    """Maxima are elements of the input, and their indices are positions in it."""
    return _between(drawn, 0, input.size - 1) if drawn.dtype.kind == "i" else np.isin(drawn, input)


def _random(possible: Callable[..., Any]) -> Rule:
    return Rule("random streams are our own", possible=possible)


_TIES = "which of several equal elements is picked is not defined"
_SIGNS = "each vector is defined only up to its sign or phase"
_EMPTY = Rule("the memory is not initialised", uninitialised=True)

#: By an entry's full name, or by its name for all its variants.
RULES: dict[str, Rule] = {
    **dict.fromkeys(("empty", "empty_like", "empty_strided", "empty_permuted"), _EMPTY),
    **dict.fromkeys(("new_empty", "new_empty_strided"), _EMPTY),
    **dict.fromkeys(("median", "nanmedian", "mode"), Rule(_TIES, _picked)),
    "sort": Rule(f"{_TIES} unless the sort is stable", _sorted),
    "argsort": Rule(f"{_TIES} unless the sort is stable", _order),
    "as_strided_scatter": Rule(
        "PyTorch's gradient of the input is wrong, and op_db expects its gradcheck to fail",
        lambda result, *_, **__: result.detach(),
    ),
    "kthvalue": Rule(_TIES, _kth),
    "topk": Rule(f"{_TIES}, nor is the order with sorted=False", _top),
    "linalg.eig": Rule(_SIGNS, _general_eigenpairs),
    "linalg.eigh": Rule(_SIGNS, _eigenpairs),
    "linalg.svd": Rule(_SIGNS, _singular_triples),
    "svd": Rule(_SIGNS, _older_singular_triples),
    "bernoulli": _random(lambda x, *_: (x == 0) | (x == 1)),
    "exponential": _random(lambda x, *_: x >= 0),
    **dict.fromkeys(
        ("nn.functional.fractional_max_pool2d", "nn.functional.fractional_max_pool3d"),
        _random(_among_inputs),
    ),
    "geometric": _random(lambda x, *_: x >= 1),
    "log_normal": _random(lambda x, *_: x >= 0),
    "multinomial": _random(lambda x, weights, *_, **__: np.take_along_axis(weights, x, -1) > 0),
    "rand_like": _random(lambda x, *_, **__: _between(x.real, 0, 1) & (x.real != 1)),
    "randint": _random(lambda x, *args, **_: _integer_below(x, *args[:-1])),
    "randint_like": _random(lambda x, _, *bounds, **__: _integer_below(x, *bounds)),
    "uniform": _random(lambda x, _, low, high: _between(x.real, low, high)),
    **dict.fromkeys(
        ("nn.functional.dropout", "nn.functional.dropout2d", "nn.functional.dropout3d"),
        _random(_dropped_or_scaled),
    ),
}


def rule_for(entry: Entry) -> Rule:
    return RULES.get(entry.full_name) or RULES.get(entry.name) or Rule()
