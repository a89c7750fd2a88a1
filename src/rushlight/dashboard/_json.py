"""Write strict JSON, in which NaN and the infinities are strings."""

from __future__ import annotations

import json
import math
from typing import Any

import numpy as np


def encoded(value: object) -> bytes:
    return json.dumps(_plain(value), allow_nan=False, separators=(",", ":")).encode()


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else _plain(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)  # as JavaScript's `Number` and Python's `float` read them
    return value
