"""Assertions for users' tests."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from rushlight import dtypes
from rushlight.tensor import Tensor, factories

__all__ = ["assert_close"]

#: PyTorch's relative and absolute tolerances. Other types must be equal.
_TOLERANCES = {
    dtypes.float16: (1e-3, 1e-5),
    dtypes.bfloat16: (1.6e-2, 1e-5),
    dtypes.float32: (1.3e-6, 1e-5),
    dtypes.float64: (1e-7, 1e-7),
}


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raise `AssertionError` unless `|actual - expected| <= atol + rtol * |expected|` throughout.

    They may be tensors, arrays or numbers, or sequences or mappings of those.
    """
    if (rtol is None) != (atol is None):
        raise ValueError("assert_close: give both rtol and atol, or neither")
    checks = {"device": check_device, "dtype": check_dtype, "layout": check_layout}
    attributes = ["shape", *(name for name, is_checked in checks.items() if is_checked)]
    try:
        for place, a, b in _pairs(actual, expected, ""):
            is_related = isinstance(a, type(b)) or isinstance(b, type(a))
            are_numbers = all(isinstance(each, int | float | complex) for each in (a, b))
            if not (are_numbers or (is_related if allow_subclasses else type(a) is type(b))):
                raise TypeError(f"assert_close: cannot compare {type(a)} with {type(b)}{place}")
            a, b = _as_tensor(a), _as_tensor(b)
            for name in attributes:
                _require_equal(f"{name}s{place}", getattr(a, name), getattr(b, name))
            if check_stride:
                _require_equal(f"strides{place}", a.stride(), b.stride())
            _compare(place, a, b, rtol, atol, equal_nan)
    except AssertionError as error:
        raise AssertionError(msg(str(error)) if callable(msg) else msg or str(error)) from None


def _pairs(a: Any, b: Any, place: str) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        _require_equal(f"keys{place}", set(a), set(b))
        keys = list(a)
    elif all(isinstance(each, Sequence) and not isinstance(each, str) for each in (a, b)):
        _require_equal(f"lengths{place}", len(a), len(b))
        keys = list(range(len(a)))
    else:
        yield from [] if a is None and b is None else [(place, a, b)]
        return
    for key in keys:
        yield from _pairs(a[key], b[key], f"{place or ' at '}[{key!r}]")


def _as_tensor(value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value.detach()
    return factories.tensor(value, dtype=dtypes.float64 if type(value) is float else None)


def _require_equal(what: str, a: object, b: object) -> None:
    if a != b:
        raise AssertionError(f"The {what} differ: {a} != {b}")


def _compare(
    place: str, a: Tensor, b: Tensor, rtol: float | None, atol: float | None, equal_nan: bool
) -> None:
    if rtol is None or atol is None:
        each = [_TOLERANCES.get(x.dtype.to_real(), (0.0, 0.0)) for x in (a, b)]
        rtol, atol = map(max, zip(*each, strict=True))
    common = dtypes.promote_types(a.dtype, b.dtype)
    a, b = (x.to_dense().to("cpu", common) for x in (a, b))
    apart = ~a.isclose(b, rtol, atol, equal_nan)
    if apart.any():
        index = tuple(apart.nonzero()[0].tolist())
        raise AssertionError(
            f"{int(apart.sum())} of {apart.numel()} elements{place} are not close, with "
            f"rtol={rtol} and atol={atol}. The first, at {index}: {a[index].item()} and "
            f"{b[index].item()}"
        )
