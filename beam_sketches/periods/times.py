"""What a time is: values and columns as microseconds since 1970."""

import datetime
import math
import numbers
from typing import Any

import numpy as np
import pyarrow as pa

from beam_sketches.errors import SketchError
from beam_sketches.items.arrow import fixed_width
from beam_sketches.items.hashed import NANOS_IN
from beam_sketches.items.literals import plain
from beam_sketches.items.values import nanoseconds
from beam_sketches.jit.kernels import Ints

# The years 2 to 9998, so that a window around a time is within the years that a datetime holds.
_FIRST_SECOND, _LAST_SECOND = -62_104_060_800, 253_370_764_799
_NO_TIME = "a row has no time, so it belongs to no window. Filter out such rows, or give them a time"


def time_of(value: Any, timezone: str = "UTC", naive_zone: str = "UTC") -> int:
    """A time in microseconds. A number is seconds since 1970, as in Beam, and a time without a zone is UTC."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool) and value == value:
        _require_in_range(value, value)
        return int(value) * 10**6 if isinstance(value, numbers.Integral) else round(float(value) * 1e6)
    time = plain(value)
    if time is None:
        raise SketchError(_NO_TIME)
    if type(time) is datetime.date:
        time = datetime.datetime.combine(time, datetime.time())
    if not isinstance(time, datetime.datetime):
        raise TypeError(
            f"a time is a datetime, a date, a Beam Timestamp or seconds since 1970, not the "
            f"{type(value).__name__} {repr(value)[:80]}"
        )
    micros = nanoseconds(time) // 1000
    _require_in_range(micros // 10**6, micros // 10**6)
    return micros


def times_of(column: Any, timezone: str = "UTC", naive_zone: str = "UTC") -> Ints:
    """`time_of` for an Arrow array that is not empty."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.null_count:
        raise SketchError(_NO_TIME)
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(column.type):
        ticks, per_second = (fixed_width(column, np.int64), 10**9 // NANOS_IN[column.type.unit])
    elif pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        ticks, per_second = column.to_numpy(), 1
    else:
        raise TypeError(f"a time column holds timestamps, dates or seconds since 1970, not {column.type}")
    _require_in_range(ticks.min().item() / per_second, ticks.max().item() / per_second)
    if ticks.dtype.kind == "f":
        return np.rint(ticks.astype(np.float64) * 1e6).astype(np.int64)
    ticks = ticks.astype(np.int64, copy=False)
    return ticks // 1000 if per_second == 10**9 else ticks if per_second == 10**6 else ticks * (10**6 // per_second)


def _require_in_range(lowest: Any, highest: Any) -> None:
    if math.isnan(lowest):
        raise SketchError(_NO_TIME)
    if lowest < _FIRST_SECOND or highest > _LAST_SECOND:
        raise SketchError(
            f"the time {lowest if lowest < _FIRST_SECOND else highest} s lies outside the years 2 to 9998. "
            "A number is read as seconds since 1970, so divide milliseconds by 1000"
        )
