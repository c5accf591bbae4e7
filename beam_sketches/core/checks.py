"""Checks of the numbers that callers pass."""

import numbers
import operator
from typing import Any

from beam_sketches.errors import SketchError

MAX_SEED = 2**64 - 1


def whole_number(name: str, value: Any, lowest: int, highest: int) -> int:
    """`value` as an `int`, if it is one from `lowest` to `highest`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not the {type(value).__name__} {value!r}")
    number = operator.index(value)
    if not lowest <= number <= highest:
        raise SketchError(f"{name} must be from {lowest:,} to {highest:,}, not {number:,}")
    return number


def fraction(name: str, value: float) -> float:
    """`value` as a `float`, if it lies strictly between 0 and 1."""
    if not 0 < value < 1:
        raise SketchError(f"{name} must lie between 0 and 1 (5% is 0.05), not {value!r}")
    return float(value)
