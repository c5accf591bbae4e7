"""What a time is: values and columns as microseconds since 1970.

A date lies in no zone, so it is the start of that day on the calendar of `timezone`, where the periods are cut. A time
without a zone is on the clocks of `naive_zone`. Nothing here imports pandas, which would delay every command.
"""

import contextlib
import datetime
import numbers
import re
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from beam_sketches.errors import SketchError, shown
from beam_sketches.items import arrow, kinds
from beam_sketches.items.hashed import NANOS_IN
from beam_sketches.items.literals import plain
from beam_sketches.items.values import EPOCH, nanoseconds
from beam_sketches.jit.kernels import Ints, Mask
from beam_sketches.periods.clocks import from_clock, from_clocks

INSTANT = pa.timestamp("us", "UTC")
# A year is left out at each end, so that the period around a time lies within the years that a datetime holds.
YEARS = "the years 2 to 9998"
FIRST_SECOND, LAST_SECOND = -62_104_060_800, 253_370_764_799
NAMED_UTC = re.compile(" (?:UTC|GMT)(?= |$)")

# Python takes any character between date and time, and so would read 1701011200123 as a day in 1701.
_ISO_START = re.compile(r"\d{4}-\d\d-\d\d(?:[Tt ]|$)|\d{8}(?:T|$)")
_DATE_LENGTH = len("2026-03-01")
_FIRST_DATE, _LAST_DATE = 1900_01_01, 2199_12_31
_SECOND = 10**6
_NO_TIME = "a row has no time, so it belongs to no window. Filter out such rows, or give them a time"


def time_of(value: Any, timezone: str = "UTC", naive_zone: str = "UTC") -> int:
    """A datetime, a date, ISO 8601 text or a number of seconds since 1970, as microseconds since 1970.

    >>> time_of("1970-01-02", timezone="America/New_York") / 3600e6
    29.0
    """
    if type(value) is datetime.datetime:
        time = value
    elif isinstance(value, str):
        time = _from_text(value)
    elif isinstance(value, numbers.Real) and not isinstance(value, bool | np.timedelta64):
        return _from_seconds(value.item() if isinstance(value, np.generic) else value)
    elif (time := plain(value)) is None:
        raise SketchError(_NO_TIME)
    if isinstance(time, datetime.datetime):
        micros, zone = nanoseconds(time) // 1000, naive_zone if time.utcoffset() is None else "UTC"
    elif isinstance(time, datetime.date):
        micros, zone = (time.toordinal() - EPOCH.toordinal()) * 86_400 * _SECOND, timezone
    else:
        raise TypeError(
            "a time is a datetime, a date, a Beam Timestamp, ISO 8601 text or seconds since 1970, not the "
            f"{type(value).__name__} {shown(value)}"
        )
    if not FIRST_SECOND <= micros // _SECOND <= LAST_SECOND:
        raise SketchError(f"the time {time} lies outside {YEARS}. Filter out such rows, or mend their times")
    return from_clock(micros, zone)


def times_of(column: Any, timezone: str = "UTC", naive_zone: str = "UTC") -> Ints:
    """`time_of` for an Arrow array, chunked or not. The result may be a view of the column."""
    if not len(column):
        return np.empty(0, np.int64)
    column = arrow.flat(column)
    if column.null_count:
        raise SketchError(_NO_TIME)
    kind = arrow.kind_of(column.type)
    if kind in (kinds.INSTANT, kinds.DATETIME, kinds.DATE):
        return _from_typed(column, timezone, naive_zone)
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return _from_seconds_column(arrow.fixed_width(column, arrow.number_dtype(column.type)))
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return _from_texts(column, timezone, naive_zone)
    raise TypeError(f"a time column holds timestamps, dates, ISO 8601 text or seconds since 1970, not {column.type}")


def instants(column: Any, timezone: str, naive_zone: str) -> Any:
    """An array of timestamps or dates, which may have nulls, as an array of `INSTANT`."""
    if column.null_count == len(column):
        return pa.nulls(len(column), INSTANT)
    return arrow.from_numpy(_from_typed(column, timezone, naive_zone), INSTANT, arrow.validity(column))


def first_outside(column: Any) -> int | None:
    """The first row of an array of timestamps or dates that lies outside `YEARS`, for which `instants` would raise."""
    if column.null_count == len(column):
        return None
    ticks, nanos = _ticks(column)
    first, last = _range_in(nanos)
    return None if first <= ticks.min() and ticks.max() <= last else int(((ticks < first) | (ticks > last)).argmax())


def parse_iso(text: str) -> datetime.date | None:
    """ISO 8601 text as a datetime, or as a date if it has no time of day. None for any other text.

    >>> parse_iso("20260301"), parse_iso("2026-03-01 10:00 UTC").hour, parse_iso("1 March")
    (datetime.date(2026, 3, 1), 10, None)
    """
    if _ISO_START.match(text):
        with contextlib.suppress(ValueError):
            time = datetime.datetime.fromisoformat(NAMED_UTC.sub("Z", text).upper())
            return time if len(text) > _DATE_LENGTH else time.date()
    return None


def cast_iso(texts: Any) -> Any:
    """An array of text as timestamps, or as dates if its first value is one. None unless Arrow reads all of it.

    Arrow is fast, but it reads fewer spellings than `parse_iso`, and no mixture of times with a zone and without.
    A date among times without a zone becomes its midnight.
    """
    import pyarrow.compute as pc  # Importing this takes a tenth of a second, which most callers can save.

    if texts.null_count == len(texts):
        return None
    valid = arrow.validity(texts)
    sample = texts.slice(0 if valid is None else int(valid.argmax()), 1)
    text = sample[0].as_py()
    first = parse_iso(text)
    if first is None:
        return None
    if text.endswith(" UTC"):  # BigQuery exports times in this way.
        texts, sample = (pc.replace_substring(array, " UTC", "Z") for array in (texts, sample))
    if isinstance(first, datetime.datetime):
        has_nanos = re.search(r"\.\d{7}", text)
        # Nanoseconds reach only from 1677 to 2262, and Arrow does not always notice when they overflow.
        if has_nanos and not all("1678" < end < "2262" for end in pc.min_max(texts).as_py().values()):
            return None
        types = [pa.timestamp("ns" if has_nanos else "us", "UTC" if first.tzinfo else None)]
    else:
        types = [pa.date32(), pa.timestamp("us")]
    for arrow_type in types:
        with contextlib.suppress(pa.ArrowInvalid):
            sample.cast(arrow_type)  # Arrow is slow to refuse a whole column.
            return texts.cast(arrow_type)
    return None


def _from_text(text: str) -> Any:
    if not text.strip():
        raise SketchError(_NO_TIME)
    time = parse_iso(text.strip())
    if time is None:
        raise SketchError(
            f"the text {shown(text)} is not a time in ISO 8601, such as 2026-03-01 or 2026-03-01T10:00:00Z. "
            "Convert it to a datetime or to seconds since 1970"
        )
    return time


def _from_texts(texts: Any, timezone: str, naive_zone: str) -> Ints:
    typed = cast_iso(texts)
    if typed is None:
        coded = texts.dictionary_encode()
        distinct = [time_of(text, timezone, naive_zone) for text in coded.dictionary.to_pylist()]
        return np.array(distinct, np.int64).take(arrow.fixed_width(coded.indices, np.int32))
    micros = _from_typed(typed, timezone, naive_zone)
    if timezone != naive_zone and arrow.kind_of(typed.type) == kinds.DATETIME:
        offsets = arrow.fixed_width(texts, np.int32 if pa.types.is_string(texts.type) else np.int64, extra=1)
        is_date = np.diff(offsets) == _DATE_LENGTH
        if is_date.any():
            return np.where(is_date, _from_typed(typed, timezone, timezone), micros)
    return micros


def _from_typed(column: Any, timezone: str, naive_zone: str) -> Ints:
    ticks, nanos = _ticks(column)
    first, last = _range_in(nanos)
    for tick in (int(ticks.min()), int(ticks.max())):
        if not first <= tick <= last:
            time = np.datetime64(max(-(2**62), min(tick * nanos // 10**9, 2**62)), "s")
            raise SketchError(f"the time {time} lies outside {YEARS}. Filter out such rows, or mend their times")
    # NumPy divides towards the earlier time. Arrow would move a time before 1970 into the next period.
    micros = ticks // 1000 if nanos == 1 else ticks if nanos == 1000 else ticks * (nanos // 1000)
    return from_clocks(
        micros, {kinds.DATE: timezone, kinds.DATETIME: naive_zone}.get(arrow.kind_of(column.type), "UTC")
    )


def _ticks(column: Any) -> tuple[Ints, int]:
    """Timestamps or dates as counts since 1970, with 0 for a null, and the nanoseconds in their unit."""
    ticks, nanos = arrow.ticks(column), NANOS_IN["s"] * 86_400
    if pa.types.is_timestamp(column.type):
        nanos = NANOS_IN[column.type.unit]
    valid = arrow.validity(column)
    return ticks if valid is None else ticks * valid, nanos


def _range_in(nanos: int) -> tuple[int, int]:
    return FIRST_SECOND * 10**9 // nanos, (LAST_SECOND + 1) * 10**9 // nanos - 1


def _from_seconds(seconds: Any) -> int:
    _require_seconds(seconds)
    if _FIRST_DATE <= seconds <= _LAST_DATE and seconds == int(seconds) and parse_iso(str(int(seconds))):
        raise _date_as_number(seconds)
    return int(seconds) * _SECOND if isinstance(seconds, numbers.Integral) else round(float(seconds) * 1e6)


def _from_seconds_column(seconds: NDArray[Any]) -> Ints:
    lowest, highest = seconds.min().item(), seconds.max().item()
    _require_seconds(lowest)
    _require_seconds(highest)
    if lowest <= _LAST_DATE and highest >= _FIRST_DATE:
        # Made-up seconds that count from 0 pass through this range too, but few of them spell a date.
        is_date = _spell_dates(seconds)
        if 2 * np.count_nonzero(is_date) > len(seconds):
            raise _date_as_number(seconds[is_date.argmax()])
    if seconds.dtype.kind == "f":
        return np.rint(seconds.astype(np.float64) * 1e6).astype(np.int64)
    return seconds.astype(np.int64, copy=False) * _SECOND


def _require_seconds(seconds: Any) -> None:
    if seconds != seconds:
        raise SketchError(_NO_TIME)
    if not FIRST_SECOND <= seconds < LAST_SECOND + 1:
        raise SketchError(
            f"the time {seconds} s lies outside {YEARS}. "
            "A number is read as seconds since 1970, so divide milliseconds by 1000"
        )


def _spell_dates(values: NDArray[Any]) -> Mask:
    """Which numbers have the digits of a date from 1900 to 2199."""
    whole = values.astype(np.int64)
    year, month, day = whole // 10_000, whole // 100 % 100, whole % 100
    months = (12 * (year - 1970) + month - 1).view("M8[M]")
    is_in_month = (months.astype("M8[D]") + (day - 1)).astype("M8[M]") == months
    result: Mask = (whole == values) & (year >= 1900) & (year < 2200) & (month >= 1) & (month <= 12) & is_in_month
    return result


def _date_as_number(number: Any) -> SketchError:
    return SketchError(
        f"the time {int(number)} looks like a date, but a number is read as seconds since 1970. Convert it to a date "
        f"or to the text '{int(number)}'; if it does mean seconds, convert it to a datetime or a timestamp"
    )
