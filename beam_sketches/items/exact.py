"""Numbers that no machine type holds, such as long integers and decimals, hashed by their exact value in Python."""

import decimal
import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from beam_sketches.errors import SketchError
from beam_sketches.items import hashed
from beam_sketches.items.hashed import Hashed

MAX_DECIMAL_EXPONENT = 10_000
_MAX_FLOAT = int(sys.float_info.max)


def hash_exact(values: Sequence[Any], seed: int) -> Hashed:
    """Hash numbers of any type that has `as_integer_ratio`. None is missing."""

    def hash_part(form: str, part: Sequence[Any]) -> Hashed:
        if form == "float":
            return hashed.floats(np.array([number for _, number in part], np.float64), seed)
        if form == "long":
            return hashed.long_numbers([fraction for _, fraction in part], seed)
        words = b"".join([coefficient.to_bytes(16, "little", signed=True) for _, (coefficient, _) in part])
        scales = np.array([scale for _, (_, scale) in part], np.int64)
        return hashed.decimals(np.frombuffer(words, np.uint64), scales, seed)

    forms = list(map(_form, values))
    return hashed.split(forms, (form for form, _ in forms), hash_part)


def check_decimal(value: decimal.Decimal) -> None:
    """Refuse a decimal that would take long to hash, since exact arithmetic is quadratic in the digits."""
    if len(str(value)) > 2 * MAX_DECIMAL_EXPONENT:
        raise SketchError(f"the Decimal {value:.3e} has more digits than the limit of {2 * MAX_DECIMAL_EXPONENT:,}")
    if abs(value.adjusted()) > MAX_DECIMAL_EXPONENT:
        raise SketchError(f"the Decimal {value:.3e} has an exponent past the limit of {MAX_DECIMAL_EXPONENT:,}")


def _form(value: Any) -> tuple[str, Any]:
    """The number as a 128-bit decimal if it fits, else as a float if it is one, else as a fraction."""
    if value is None:
        return "float", math.nan
    if isinstance(value, decimal.Decimal):
        check_decimal(value)
    try:
        numerator, denominator = value.as_integer_ratio()
    except ValueError:
        return "float", math.nan
    except OverflowError:
        return "float", float(value)
    twos = (denominator & -denominator).bit_length() - 1
    scale = max(twos, round(math.log(denominator >> twos, 5)))
    coefficient = numerator * 10**scale // denominator
    if -(2**127) <= coefficient < 2**127:
        return "decimal", (coefficient, scale)
    nearest = numerator / denominator if abs(numerator) <= _MAX_FLOAT else 0.0
    if nearest.as_integer_ratio() == (numerator, denominator):
        return "float", nearest
    return "long", (numerator, denominator)
