"""Reading a column as instants."""

import contextlib
import re
from datetime import UTC, date, datetime, timedelta
from functools import partial
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_sketches.errors import InputError, shown
from beam_sketches.items import kinds
from beam_sketches.readers.errors import BadValue
from beam_sketches.readers.numbers import cast_whole
from beam_sketches.readers.options import MICROSECONDS_IN
from beam_sketches.readers.values import convert_distinct, kind_of, trimmed

INSTANT = pa.timestamp("us", "UTC")
_LOCAL = pa.timestamp("us")
_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799  # The years 1 to 9999.

# Spellings besides ISO 8601 that can mean only one thing: the year comes first, or the month has a name.
_DATES = ("%Y/%m/%d", "%Y-%m-%d", "%Y.%m.%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")
_CLOCKS = ("", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %H:%M:%S %z", " %I:%M:%S %p", " %I:%M %p")
_SPELLINGS = (
    "%d/%b/%Y:%H:%M:%S %z",
    "%a, %d %b %Y %H:%M:%S %z",
    "%a %b %d %H:%M:%S %z %Y",
    *(day + clock for day in _DATES for clock in _CLOCKS),
)
_NAMED_UTC = re.compile(" (?:UTC|GMT)(?= |$)")
_ARROW_FORMAT = re.compile(r"(?:[^%\d]|%[YymdbBaHIpMSz])*")
_MATCHES = {f"%{letter}": r"\D*\d+" for letter in "YymHIMS"} | {"%z": ".*"}
_NAME_THE_UNIT = "Give its unit since 1970 with --time-format (time_format=): s, ms, us or ns."


def to_instants(values: pa.Array, timezone: str, format: str | None) -> pa.Array:
    """Times as `timestamp[us, UTC]`. Dates, as their midnight, and times without a zone are in `timezone`."""
    if values.null_count == len(values):
        return pa.nulls(len(values), INSTANT)
    if kind_of(values.type) in (kinds.INSTANT, kinds.DATETIME, kinds.DATE):
        return _from_typed(values, timezone)
    if format in MICROSECONDS_IN:
        return _from_epoch(values, format)
    if format is None and kind_of(values.type) == kinds.NUMBER:
        row = pc.index(values.is_valid(), True).as_py()
        raise BadValue(row, f"{shown(values[row].as_py())} is a number. {_NAME_THE_UNIT}")
    texts = values.cast(pa.string())
    if format is None and (times := _from_iso(texts, timezone)) is not None:
        return times
    return _from_text(trimmed(texts), timezone, format)


def microseconds_of(time: datetime | date | str, timezone: str = "UTC", name: str = "time") -> int:
    """An argument such as `since=` in microseconds since 1970. A date, or a time without a zone, is in `timezone`.

    >>> microseconds_of("1970-01-02", "Europe/Paris") // 3_600_000_000
    23
    """
    moment = parse_iso(time.strip()) if isinstance(time, str) else time
    if not isinstance(moment, date) or moment != moment or not 1 < moment.year < 9999:
        raise InputError(
            f"Cannot use {shown(time)} for {name}=. Give a date or a time in the years 2 to 9998, such as "
            "2026-03-01 or 2026-03-01T10:00:00Z."
        )
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=ZoneInfo(timezone))
    return (moment - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)


def _from_typed(values: pa.Array, timezone: str) -> pa.Array:
    is_instant = kind_of(values.type) == kinds.INSTANT
    if pa.types.is_timestamp(values.type) and values.type.unit == "ns":
        values = _microseconds(values.cast(pa.int64()), "ns")
    if is_instant:
        return values.cast(INSTANT)
    values = values.cast(_LOCAL)
    if timezone != "UTC":
        # A time that the clocks skipped is the moment they jumped; one that came twice is the first.
        values = pc.assume_timezone(values, timezone, ambiguous="earliest", nonexistent="latest")
    return values.cast(INSTANT)


def _microseconds(counts: pa.Array, unit: str) -> pa.Array:
    if unit != "ns":
        return pc.multiply(counts, MICROSECONDS_IN[unit])
    # Arrow's division rounds towards zero, which before 1970 is towards the next period.
    return pa.array(counts.fill_null(0).to_numpy() // 1000, mask=counts.is_null().to_numpy(False))


def _from_epoch(values: pa.Array, unit: str) -> pa.Array:
    whole = cast_whole(values, pa.int64())
    counts = _to_floats(values) if whole is None else whole
    seconds = counts.to_numpy(False) * (MICROSECONDS_IN[unit] / 10**6)
    if len(outside := np.flatnonzero((seconds < _FIRST_SECOND) | (seconds > _LAST_SECOND))):
        row = int(outside[0])
        value = shown(values[row].as_py())
        raise BadValue(row, f"{value} in {unit} is outside the years 1 to 9999. {_NAME_THE_UNIT}")
    if whole is not None:
        return _microseconds(whole, unit).cast(INSTANT)
    micros = np.round(counts.to_numpy(False) * MICROSECONDS_IN[unit])
    return pa.array(micros, from_pandas=True).cast(pa.int64(), safe=False).cast(INSTANT)


def _to_floats(values: pa.Array) -> pa.Array:
    with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return values.cast(pa.float64(), safe=False)

    def convert(text: str) -> float:
        try:
            return float(text)
        except ValueError:
            raise ValueError("is not a number, as --time-format (time_format=) says it is.") from None

    distinct, codes = convert_distinct(trimmed(values.cast(pa.string())), convert)
    return pa.array(distinct, pa.float64()).take(codes)


def _from_iso(texts: pa.Array, timezone: str) -> pa.Array | None:
    """Arrow's reading, if all is ISO 8601. It is slow to refuse a column, so the first value is tried alone."""
    sample = texts.slice(pc.index(texts.is_valid(), True).as_py() if texts.null_count else 0, 1)
    if first := parse_iso(text := sample[0].as_py()):
        type = pa.timestamp("ns" if re.search(r"\.\d{7}", text) else "us", "UTC" if first.tzinfo else None)
        with contextlib.suppress(pa.ArrowInvalid):
            sample.cast(type)
            return _from_typed(texts.cast(type), timezone)
    return None


def _from_text(texts: pa.Array, timezone: str, format: str | None) -> pa.Array:
    """Arrow reads the column if it is all spelled like its first value, and Python whatever is left."""
    first_row = pc.index(texts.is_valid(), True).as_py()
    if first_row < 0:
        return pa.nulls(len(texts), INSTANT)
    # Python reads a zone's name and then forgets it.
    spellings = [format.replace("%Z", "%z")] if format else list(_SPELLINGS)
    parse = partial(_parse, spellings=spellings, given=format)
    try:
        parse(texts[first_row].as_py())
    except ValueError as error:
        raise BadValue(first_row, f"{shown(texts[first_row].as_py())} {error}") from None
    named_utc = format is None and texts[first_row].as_py().endswith(" UTC")  # As BigQuery exports them.
    plain = pc.replace_substring(texts, " UTC", "Z") if named_utc else texts
    if format is None and (iso := _from_iso(plain, timezone)) is not None:
        return iso
    quick = _from_typed(_strptime(plain, spellings[0]), timezone)
    if quick.null_count == texts.null_count:
        return quick

    times, codes = convert_distinct(pc.if_else(quick.is_valid(), pa.scalar(None, pa.string()), texts), parse)
    clocks = pa.array([time.replace(tzinfo=None) for time in times], _LOCAL)
    offsets = pa.array([time.utcoffset() for time in times], pa.duration("us"))
    slow = pc.coalesce(pc.subtract(clocks, offsets).cast(INSTANT), _from_typed(clocks, timezone))
    return pc.coalesce(quick, slow.take(codes))


def _strptime(texts: pa.Array, format: str) -> pa.Array:
    """Arrow's reading, and null where it may be wrong: it takes 31 April for 1 May and "24" for a year."""
    if not _ARROW_FORMAT.fullmatch(format):
        return pa.nulls(len(texts), _LOCAL)
    times = pc.strptime(texts, format, "us", error_is_null=True)
    clocks = times.cast(_LOCAL)
    # An offset can move the 1st back into the month before.
    local = pc.add(clocks, pa.scalar(timedelta(days=1))) if "%z" in format else clocks
    before_day = re.sub(r"%?.", lambda m: _MATCHES.get(m[0], r"\D*"), format.partition("%d")[0])
    written_late = pc.match_substring_regex(texts, rf"^{before_day}\D*(29|30|31)")
    doubtful = pc.or_(
        pc.and_(written_late, pc.less_equal(pc.day(local), 5)),
        pc.less(clocks, pa.scalar(datetime(1000, 1, 1), _LOCAL)),
    )
    return pc.if_else(doubtful, pa.scalar(None, times.type), times)


def parse_iso(text: str) -> datetime | None:
    # Python takes any character between date and time, and so would read 1701011200123 as a day in 1701.
    if re.match(r"\d{4}-\d\d-\d\d(?:[Tt ]|$)|\d{8}(?:T|$)", text):
        with contextlib.suppress(ValueError):
            return datetime.fromisoformat(_NAMED_UTC.sub("Z", text).upper())
    return None


def _parse(text: str, spellings: list[str], given: str | None) -> datetime:
    """One time. The spelling that fits moves to the front, for the next value and for Arrow."""
    if given is None and (time := parse_iso(text)):
        return time
    for i, spelling in enumerate(spellings):
        with contextlib.suppress(ValueError):
            time = datetime.strptime(_NAMED_UTC.sub(" +0000", text) if "%z" in spelling else text, spelling)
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
            "could have the day or the month first. Say which with --time-format (time_format=): "
            f"'%d{mark}%m{mark}{year}{clock}' or '%m{mark}%d{mark}{year}{clock}'."
        )
    raise ValueError(
        "is not a time such as 2024-03-01T10:00:00Z. Give a strptime format with --time-format "
        "(time_format=) or, if it means a missing value, name it in --null (nulls=)."
    )
