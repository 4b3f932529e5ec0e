"""Operations on one number or on an array of them, so that a formula serves one image and many groups.

Numbers take the `math` route, which is several times faster than NumPy's.
"""

import math
from typing import Any

import numpy as np

from imgmetrics._core.tensors import namespace_of


def ratio(numerator: Any, denominator: Any) -> float:
    """Divide. A zero denominator gives NaN, never 0 or infinity."""
    if type(denominator) is np.ndarray:
        return numerator / np.where(denominator, denominator, np.nan)  # type: ignore[no-any-return]
    return numerator / denominator if denominator else numerator * math.nan  # type: ignore[no-any-return]


def where(condition: Any, first: Any, second: Any) -> Any:
    if type(condition) is np.ndarray:
        return np.where(condition, first, second)
    if getattr(condition, "ndim", 0):  # on a device
        return namespace_of(condition).where(condition, first, second)
    return first if condition else second


def rounded(values: Any) -> Any:
    """Round to whole numbers, and halves to the even one."""
    return namespace_of(values).round(values)


def maximum(first: Any, second: Any) -> Any:
    return np.maximum(first, second) if np.ndarray in (type(first), type(second)) else max(first, second)


def minimum(first: Any, second: Any) -> Any:
    return np.minimum(first, second) if np.ndarray in (type(first), type(second)) else min(first, second)


def sqrt(value: Any) -> Any:
    return np.sqrt(value) if type(value) is np.ndarray else math.sqrt(value)


def hypot(first: Any, second: Any) -> Any:
    return np.hypot(first, second) if type(first) is np.ndarray else math.hypot(first, second)


def log10(value: Any) -> Any:
    if type(value) is np.ndarray:
        return np.log10(value)
    return math.log10(value) if value else -math.inf
