"""Windows that follow a calendar."""

import bisect
import datetime
import zoneinfo
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import IntervalWindow, NonMergingWindowFn
from apache_beam.utils.timestamp import Timestamp

from beam_sketches.errors import SketchError

_HOUR = 3600


class CalendarWindows(NonMergingWindowFn):
    """Hours, days, weeks (from Monday) or months in a time zone, daylight saving included.

    >>> start, end = CalendarWindows("day", "Europe/Paris").span(1_711_886_400 * 10**6)  # 31 March 2024
    >>> (end - start) / 3600e6
    23.0
    """

    def __init__(self, every: str, timezone: str = "UTC") -> None:
        if every not in ("hour", "day", "week", "month"):
            raise SketchError(f"a calendar period is an hour, day, week or month, not {every!r}")
        try:
            self._zone = zoneinfo.ZoneInfo(timezone)
        except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError) as error:
            raise SketchError(f"unknown time zone {timezone!r}. Use a name such as Europe/Paris") from error
        self.every = every
        self.timezone = timezone

    def span(self, micros: int) -> tuple[int, int]:
        """The start and the end, in microseconds, of the period that holds this time."""
        start, end = (self._hour if self.every == "hour" else self._days)(micros // 10**6)
        return start * 10**6, end * 10**6

    def assign(self, context: Any) -> list[Any]:
        start, end = self.span(Timestamp.of(context.timestamp).micros)
        return [IntervalWindow(Timestamp(micros=start), Timestamp(micros=end))]

    def get_window_coder(self) -> Any:
        return beam.coders.coders.IntervalWindowCoder()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CalendarWindows) and (self.every, self.timezone) == (
            other.every,
            other.timezone,
        )

    def __hash__(self) -> int:
        return hash((self.every, self.timezone))

    def __repr__(self) -> str:
        return f"CalendarWindows({self.every!r}, {self.timezone!r})"

    def _local(self, second: int) -> datetime.datetime:
        try:
            return datetime.datetime.fromtimestamp(second, self._zone)
        except (ValueError, OverflowError, OSError) as error:
            raise SketchError(f"the time {second} s lies in no calendar year. Give each element a time") from error

    def _hour(self, second: int) -> tuple[int, int]:
        """An hour on the clock. One that the clock repeats is two periods; a change of offset ends a period."""
        local = self._local(second)
        start = second - 60 * local.minute - local.second

        def has_our_offset(other: int) -> bool:
            return self._local(other).utcoffset() == local.utcoffset()

        if has_our_offset(start) and has_our_offset(start + _HOUR - 1):
            return start, start + _HOUR
        before = bisect.bisect_left(range(start, second), True, key=has_our_offset)
        after = bisect.bisect_left(range(second, start + _HOUR), True, key=lambda other: not has_our_offset(other))
        return start + before, second + after

    def _days(self, second: int) -> tuple[int, int]:
        day = self._local(second).date()
        first = {"day": day, "week": day - datetime.timedelta(day.weekday()), "month": day.replace(day=1)}[self.every]
        following = self._next(first)
        if second >= self._midnight(following):  # the clock was set back across midnight
            first, following = following, self._next(following)
        return self._midnight(first), self._midnight(following)

    def _next(self, first: datetime.date) -> datetime.date:
        later = first + datetime.timedelta({"day": 1, "week": 7, "month": 31}[self.every])
        return later.replace(day=1) if self.every == "month" else later

    def _midnight(self, day: datetime.date) -> int:
        return int(datetime.datetime.combine(day, datetime.time(), self._zone).timestamp())
