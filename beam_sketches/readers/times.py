"""Reading a column as instants, in all the spellings that files have. `periods.times` says what a time is."""

import contextlib
import re
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from beam_sketches.errors import InputError, SketchError, shown
from beam_sketches.items import kinds
from beam_sketches.items.arrow import from_numpy, kind_of, ticks, validity
from beam_sketches.periods import times
from beam_sketches.periods.times import INSTANT, NAMED_UTC, YEARS, parse_iso
from beam_sketches.readers import arrays
from beam_sketches.readers.errors import BadValue
from beam_sketches.readers.numbers import cast_whole
from beam_sketches.readers.values import convert_distinct, trimmed

EXCEL = "excel"
MICROSECONDS_IN = {"s": 10**6, "ms": 10**3, "us": 1, "ns": 10**-3}

_LOCAL = pa.timestamp("us")
_MICROSECOND = timedelta(microseconds=1)
_DAY = 86_400
_EXCEL_1970 = 25_569
_EXCEL_MARCH_1900 = 61  # Excel counts a 29 February 1900, so spreadsheets disagree about the days before it.

# Spellings besides ISO 8601 that can mean only one thing: the year comes first, or the month has a name.
_DATES = ("%Y/%m/%d", "%Y-%m-%d", "%Y.%m.%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")
_CLOCKS = ("", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %H:%M:%S %z", " %I:%M:%S %p", " %I:%M %p")
_SPELLINGS = (
    "%d/%b/%Y:%H:%M:%S %z",
    "%a, %d %b %Y %H:%M:%S %z",
    "%a %b %d %H:%M:%S %z %Y",
    *(day + clock for day in _DATES for clock in _CLOCKS),
)
_ARROW_FORMAT = re.compile(r"(?:[^%\d]|%[YymdbBaHIpMSz])*")
_MATCHES = {f"%{letter}": r"\D*\d+" for letter in "YymHIMS"} | {"%z": ".*"}
_NAME_THE_UNIT = (
    "Say what it counts with time_format=: s, ms, us or ns since 1970, excel for a spreadsheet's days, "
    "or %Y%m%d for a date such as 20260301."
)


def to_instants(values: pa.Array, timezone: str, format: str | None) -> pa.Array:
    """Times as `timestamp[us, UTC]`. Dates, as their midnight, and times without a zone are in `timezone`."""
    if values.null_count == len(values):
        return pa.nulls(len(values), INSTANT)
    if kind_of(values.type) in (kinds.INSTANT, kinds.DATETIME, kinds.DATE):
        return _from_typed(values, timezone)
    if format == EXCEL:
        return _from_excel(values, timezone)
    if format in MICROSECONDS_IN:
        return _from_epoch(values, format)
    if format is None and kind_of(values.type) == kinds.NUMBER:
        row = arrays.first_true(values.is_valid())
        raise BadValue(row, f"{shown(values[row].as_py())} is a number. {_NAME_THE_UNIT}")
    texts = values.cast(pa.string())
    if format is None and (typed := times.cast_iso(texts)) is not None:
        return _from_typed(typed, timezone)
    return _from_text(trimmed(texts), timezone, format)


def microseconds_of(time: datetime | date | str, timezone: str = "UTC", name: str = "time") -> int:
    """An argument such as `since=` in microseconds since 1970. A date, or a time without a zone, is in `timezone`.

    >>> microseconds_of("1970-01-02", "Europe/Paris") // 3_600_000_000
    23
    """
    if isinstance(time, str | date):
        with contextlib.suppress(SketchError):
            return times.time_of(time, timezone, timezone)
    raise InputError(
        f"Cannot use {shown(time)} for {name}=. Give a date or a time in {YEARS}, such as 2026-03-01 or "
        "2026-03-01T10:00:00Z."
    )


def _from_typed(values: pa.Array, timezone: str) -> pa.Array:
    try:
        return times.instants(values, timezone, timezone)
    except SketchError:
        if (row := times.first_outside(values)) is None:
            raise
    time = np.datetime64(int(ticks(values)[row]), getattr(values.type, "unit", "D"))
    raise BadValue(row, f"{time} is outside {YEARS}. Mend it, or choose another column for time=.")


def _from_epoch(values: pa.Array, unit: str) -> pa.Array:
    whole = cast_whole(values, pa.int64())
    counts, present = _numbers(_to_floats(values) if whole is None else whole)
    _require_years(counts * float(MICROSECONDS_IN[unit] / 10**6), times.FIRST_SECOND, values, unit)
    if whole is None:
        return from_numpy(np.rint(counts * MICROSECONDS_IN[unit]).astype(np.int64), INSTANT, present)
    # NumPy divides towards the earlier time. Arrow would move a time before 1970 into the next period.
    return from_numpy(counts // 1000 if unit == "ns" else counts * MICROSECONDS_IN[unit], INSTANT, present)


def _from_excel(values: pa.Array, timezone: str) -> pa.Array:
    days, present = _numbers(_to_floats(values))
    # Exports keep few decimals, so 08:00 is written as .33333, which is in the hour before unless it is rounded.
    seconds = np.rint((days - _EXCEL_1970) * _DAY) * (True if present is None else present)
    _require_years(seconds, (_EXCEL_MARCH_1900 - _EXCEL_1970) * _DAY, values, "a spreadsheet's days")
    return _from_typed(from_numpy(seconds.astype(np.int64), pa.timestamp("s"), present), timezone)


def _numbers(values: pa.Array) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """Numbers, with 0 for a missing one, and which are not missing."""
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), arrays.scalar(None, values.type), values)
    return arrays.to_numpy(values), validity(values)


def _require_years(seconds: NDArray[Any], first: int, values: pa.Array, unit: str) -> None:
    if seconds.min() < first or seconds.max() > times.LAST_SECOND:
        row = int(((seconds < first) | (seconds > times.LAST_SECOND)).argmax())
        years = YEARS if first == times.FIRST_SECOND else "March 1900 to the year 9998"
        raise BadValue(row, f"{shown(values[row].as_py())} in {unit} is outside {years}. {_NAME_THE_UNIT}")


def _to_floats(values: pa.Array) -> pa.Array:
    with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return values.cast(pa.float64(), safe=False)

    def convert(text: str) -> float:
        try:
            return float(text)
        except ValueError:
            raise ValueError("is not a number, as time_format= says it is.") from None

    distinct, codes = convert_distinct(trimmed(values.cast(pa.string())), convert)
    return from_numpy(np.array(distinct, np.float64)).take(codes)


def _from_text(texts: pa.Array, timezone: str, format: str | None) -> pa.Array:
    """Arrow reads the column if it is all spelled like its first value, and Python whatever is left."""
    first_row = arrays.first_true(texts.is_valid())
    if first_row < 0:
        return pa.nulls(len(texts), INSTANT)
    # Python reads a zone's name and then forgets it.
    spellings = [format.replace("%Z", "%z")] if format else list(_SPELLINGS)
    parse = partial(_parse, spellings=spellings, given=format)
    try:
        parse(texts[first_row].as_py())
    except ValueError as error:
        raise BadValue(first_row, f"{shown(texts[first_row].as_py())} {error}") from None
    if format is None and (typed := times.cast_iso(texts)) is not None:
        return _from_typed(typed, timezone)
    named_utc = format is None and texts[first_row].as_py().endswith(" UTC")
    plain = pc.replace_substring(texts, " UTC", "Z") if named_utc else texts
    quick = _from_typed(_strptime(plain, spellings[0]), timezone)
    if quick.null_count == texts.null_count:
        return quick

    parsed, codes = convert_distinct(pc.if_else(quick.is_valid(), arrays.scalar(None, pa.string()), texts), parse)
    clocks = [time.replace(tzinfo=None) - datetime(1970, 1, 1) - (time.utcoffset() or timedelta()) for time in parsed]
    micros = np.array([clock // _MICROSECOND for clock in clocks], np.int64)
    has_zone = np.array([time.tzinfo is not None for time in parsed])
    instants = _from_typed(from_numpy(micros, INSTANT, has_zone).take(codes), timezone)
    return pc.coalesce(quick, instants, _from_typed(from_numpy(micros, _LOCAL, ~has_zone).take(codes), timezone))


def _strptime(texts: pa.Array, format: str) -> pa.Array:
    """Arrow's reading, and null where it may be wrong: it takes 31 April for 1 May and "24" for a year."""
    if not _ARROW_FORMAT.fullmatch(format):
        return pa.nulls(len(texts), _LOCAL)
    parsed = pc.strptime(texts, format, "us", error_is_null=True)
    # An offset can move the 1st back into the month before.
    local = from_numpy(ticks(parsed) + ("%z" in format) * _DAY * 10**6, _LOCAL, validity(parsed))
    before_day = re.sub(r"%?.", lambda m: _MATCHES.get(m[0], r"\D*"), format.partition("%d")[0])
    written_late = pc.match_substring_regex(texts, rf"^{before_day}\D*(29|30|31)")
    doubtful = pc.or_(
        pc.and_(written_late, pc.less_equal(pc.day(local), arrays.scalar(5, pa.int64()))),
        pc.less(local, arrays.scalar("1000-01-03", _LOCAL)),
    )
    return pc.if_else(doubtful, arrays.scalar(None, parsed.type), parsed)


def _parse(text: str, spellings: list[str], given: str | None) -> datetime:
    """One time. The spelling that fits moves to the front, for the next value and for Arrow."""
    if given is None and (iso := parse_iso(text)):
        return iso if isinstance(iso, datetime) else datetime(iso.year, iso.month, iso.day)
    for i, spelling in enumerate(spellings):
        with contextlib.suppress(ValueError):
            time = datetime.strptime(NAMED_UTC.sub(" +0000", text) if "%z" in spelling else text, spelling)
            spellings.insert(0, spellings.pop(i))
            return time
    if given:
        raise ValueError(f"is not a time in the format {given!r}. Mend it, or the format.")
    if re.fullmatch(r"[+-]?[\d.]+", text) and text.count(".") < 2:
        raise ValueError(f"is a number. {_NAME_THE_UNIT}")
    if day := re.match(r"\d\d?([/.-])\d\d?\1\d\d(\d\d)?", text):
        mark, year = day[1], "%Y" if day[2] else "%y"
        clock = " %H:%M:%S"[: 3 + 3 * text.count(":")] if ":" in text else ""
        raise ValueError(
            "could have the day or the month first. Say which with time_format=: "
            f"'%d{mark}%m{mark}{year}{clock}' or '%m{mark}%d{mark}{year}{clock}'."
        )
    raise ValueError(
        "is not a time such as 2024-03-01T10:00:00Z. Give a strptime format with time_format= or, if it means a "
        "missing value, name it in nulls=."
    )
