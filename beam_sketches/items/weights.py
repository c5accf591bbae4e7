"""Weights: whole numbers from 0 to 2^63 - 1, or missing."""

import contextlib
import decimal
import numbers
import struct
from typing import Any

import numpy as np
import pyarrow as pa

from beam_sketches.errors import SketchError, shown
from beam_sketches.items.arrow import fixed_width, flat, number_dtype, validity
from beam_sketches.items.columns import Column
from beam_sketches.items.ndarrays import holds_objects
from beam_sketches.items.values import is_named, pack_integers
from beam_sketches.jit.kernels import Ints, Mask

MAX_TOTAL = 2**63 - 1


def one_weight(value: Any) -> int | None:
    """A weight as an `int`, or None if it is missing."""
    if isinstance(value, pa.Scalar):
        value = value.as_py()
    if value is None or is_named(type(value), "pandas", "NAType"):
        return None
    if isinstance(value, numbers.Real | decimal.Decimal | np.bool_) and not isinstance(value, np.timedelta64):
        number: Any = value.item() if isinstance(value, np.generic) else value
        if number.is_nan() if isinstance(number, decimal.Decimal) else number != number:
            return None
        if 0 <= number <= MAX_TOTAL and number == int(number):
            return int(number)
    raise SketchError(
        f"a weight must be a whole number from 0 to 2**63 - 1, not the {type(value).__name__} {shown(value)}. "
        "Count a fractional amount in a smaller unit, such as cents"
    )


def read_weights(column: Column) -> tuple[Ints, Mask | None]:
    """A column of weights, and which of them are not missing (None if all)."""
    present = None
    if isinstance(column, pa.Array | pa.ChunkedArray):
        column, present = _from_arrow(column)
    elif isinstance(column, np.ma.MaskedArray) or (isinstance(column, np.ndarray) and holds_objects(column.dtype)):
        column = column.tolist()
    if isinstance(column, list):
        try:
            column = pack_integers(column)
        except (struct.error, OverflowError, TypeError):
            checked = list(map(one_weight, column))
            present = np.array([weight is not None for weight in checked])
            column = pack_integers([weight or 0 for weight in checked])
    if column.dtype.kind not in "iubf":
        raise SketchError(f"weights must be whole numbers, not of dtype {column.dtype}")
    if column.dtype.kind == "f" and np.isnan(column).any():
        present = ~np.isnan(column) if present is None else present & ~np.isnan(column)
    if present is not None:
        column = np.where(present, column, 0)
    with np.errstate(invalid="ignore"):
        weights = np.ascontiguousarray(column, np.int64)
    one_weight(column.min().item())
    if column.dtype.kind != "i":
        one_weight(column.max().item())
        one_weight(column[(weights != column).argmax()].item())
    return weights, present


def total_of(weights: Ints) -> int:
    """The exact sum, also where it passes int64."""
    fits = int(weights.max(initial=0)) * len(weights) <= MAX_TOTAL
    return int(weights.sum()) if fits else sum(weights.tolist())


def require_room(total: int) -> None:
    if total > MAX_TOTAL:
        raise SketchError(f"the total weight would be {total:,}, past the limit of 2**63 - 1. Use a larger unit")


def _from_arrow(array: Any) -> tuple[Any, Mask | None]:
    array = flat(array)
    if pa.types.is_decimal(array.type) or pa.types.is_boolean(array.type):
        with contextlib.suppress(pa.ArrowInvalid):  # The values are then read one by one, which names the bad one.
            array = array.cast(pa.int64())
    if pa.types.is_integer(array.type) or pa.types.is_floating(array.type):
        return fixed_width(array, number_dtype(array.type)), validity(array)
    return array.to_pylist(), None
