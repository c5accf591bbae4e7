"""Times, and the periods into which `window=` cuts them.

A period is a stretch of time whose elements all go to the same windows. So it is sketched once, however many
sliding windows hold it.
"""

import datetime
import math
import numbers
from typing import Any

import numpy as np
import pyarrow as pa
from apache_beam.transforms.window import FixedWindows, SlidingWindows

from beam_sketches.errors import SketchError
from beam_sketches.items.arrow import fixed_width
from beam_sketches.items.hashed import NANOS_IN
from beam_sketches.items.literals import plain
from beam_sketches.items.values import nanoseconds
from beam_sketches.kernels import Ints
from beam_sketches.transforms.calendar import CalendarWindows

# The years 2 to 9998, so that a window around a time is within the years that a datetime holds.
_FIRST_SECOND, _LAST_SECOND = -62_104_060_800, 253_370_764_799
_NO_TIME = "a row has no time, so it belongs to no window. Filter out such rows, or give them a time"


class Periods:
    """The periods of fixed, sliding or calendar windows."""

    def __init__(self, window_fn: Any) -> None:
        self._calendar = window_fn if isinstance(window_fn, CalendarWindows) else None
        if not self._calendar:
            size = window_fn.size.micros
            self._length = math.gcd(size, window_fn.period.micros) if type(window_fn) is SlidingWindows else size
            self._offset = window_fn.offset.micros

    @staticmethod
    def exist_for(window_fn: Any) -> bool:
        return type(window_fn) in (FixedWindows, SlidingWindows, CalendarWindows)

    def span(self, micros: int) -> tuple[int, int]:
        if self._calendar:
            return self._calendar.span(micros)
        start = micros - (micros - self._offset) % self._length
        return start, start + self._length

    def label(self, micros: Ints) -> Ints:
        """A number for each time, equal just where the period is."""
        if not self._calendar:
            return np.asarray((micros - self._offset) // self._length)
        # Walk from each period in use to the next. Sorting first pays only if they may be many and far apart.
        first, last = int(micros.min()), int(micros.max())
        start, end = self.span(first)
        rising = np.sort(micros) if (last - first) // (end - start) > 400 else None
        ends = [end]
        while ends[-1] <= last:
            ends.append(self.span(ends[-1] if rising is None else int(rising[rising.searchsorted(ends[-1])]))[1])
        return np.array(ends).searchsorted(micros, "right")


def time_of(value: Any) -> int:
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


def times_of(column: Any) -> Ints:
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
