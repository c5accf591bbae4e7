"""Hours, days, weeks, months, quarters and years in a time zone, daylight saving included."""

import bisect
import datetime
import functools
import zoneinfo

from beam_sketches.errors import SketchError

EVERY = ("hour", "day", "week", "month", "quarter", "year")
_HOUR = 3600
_MONTHS = {"month": 1, "quarter": 3, "year": 12}


def zone_named(timezone: str) -> zoneinfo.ZoneInfo:
    try:
        return zoneinfo.ZoneInfo(timezone)
    except (KeyError, ValueError, OSError) as error:
        raise SketchError(f"Unknown time zone {timezone!r}. Give a name such as Europe/Paris or UTC.") from error


@functools.lru_cache(1 << 14)
def span(every: str, timezone: str, second: int) -> tuple[int, int]:
    """The start and the end of the period that holds this time, all in seconds since 1970.

    >>> start, end = span("day", "Europe/Paris", 1_711_886_400)  # 31 March 2024
    >>> (end - start) / 3600
    23.0
    """
    zone = zone_named(timezone)
    try:
        return _hour(second, zone) if every == "hour" else _days(second, every, zone)
    except (ValueError, OverflowError, OSError) as error:
        raise SketchError(f"the time {second} s lies in no calendar year. Give each element a time") from error


def midnight(day: datetime.date, zone: datetime.tzinfo) -> int:
    """The first second of a day."""
    return int(datetime.datetime.combine(day, datetime.time(), zone).timestamp())


def _hour(second: int, zone: datetime.tzinfo) -> tuple[int, int]:
    """An hour on the clock. An hour that the clock repeats is two periods, and a change of offset ends a period."""
    local = datetime.datetime.fromtimestamp(second, zone)
    start = second - 60 * local.minute - local.second

    def has_our_offset(other: int) -> bool:
        return datetime.datetime.fromtimestamp(other, zone).utcoffset() == local.utcoffset()

    if has_our_offset(start) and has_our_offset(start + _HOUR - 1):
        return start, start + _HOUR
    before = bisect.bisect_left(range(start, second), True, key=has_our_offset)
    after = bisect.bisect_left(range(second, start + _HOUR), True, key=lambda other: not has_our_offset(other))
    return start + before, second + after


def _days(second: int, every: str, zone: datetime.tzinfo) -> tuple[int, int]:
    first = _first_day(datetime.datetime.fromtimestamp(second, zone).date(), every)
    following = _following(first, every)
    if second >= midnight(following, zone):  # the clock was set back across midnight
        first, following = following, _following(following, every)
    return midnight(first, zone), midnight(following, zone)


def _first_day(day: datetime.date, every: str) -> datetime.date:
    if every in _MONTHS:
        return day.replace(month=day.month - (day.month - 1) % _MONTHS[every], day=1)
    return day - datetime.timedelta(day.weekday() if every == "week" else 0)


def _following(first: datetime.date, every: str) -> datetime.date:
    days = 31 * _MONTHS[every] if every in _MONTHS else 7 if every == "week" else 1
    return _first_day(first + datetime.timedelta(days), every)
