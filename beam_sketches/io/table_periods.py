"""The periods of a sketch table, and which longer ones they add up to."""

from typing import Any, NamedTuple

from apache_beam.transforms.window import FixedWindows, GlobalWindows
from apache_beam.utils.timestamp import Duration, Timestamp

from beam_sketches.errors import SketchError
from beam_sketches.transforms.calendar import CalendarWindows

_HOUR = 3600 * 10**6
_DAY = 24 * _HOUR
_IN_UTC = {"hour": (_HOUR, 0), "day": (_DAY, 0), "week": (7 * _DAY, 4 * _DAY)}  # 5 January 1970 was a Monday.
_MADE_OF = {
    "hour": ["hour"],
    "day": ["hour", "day"],
    "week": ["hour", "day", "week"],
    "month": ["hour", "day", "month"],
}


class Period(NamedTuple):
    """An hour, day, week or month in a time zone; or, with `every="fixed"`, a number of microseconds."""

    every: str
    timezone: str = "UTC"
    microseconds: int = 0
    offset: int = 0

    @classmethod
    def of(cls, window_fn: Any) -> "Period | None":
        """The period of these windows, or None for the global window.

        >>> Period.of(FixedWindows(3600)).every, Period.of(FixedWindows(60)).every
        ('hour', 'fixed')
        """
        if isinstance(window_fn, GlobalWindows):
            return None
        if isinstance(window_fn, CalendarWindows):
            return cls(window_fn.every, window_fn.timezone)
        if type(window_fn) is not FixedWindows:
            raise SketchError(
                f"A sketch table's periods follow each other without overlap, which {type(window_fn).__name__} do "
                "not. Store FixedWindows or CalendarWindows, and window the sketches again after reading them."
            )
        shape = (window_fn.size.micros, window_fn.offset.micros)
        return next((cls(every) for every in _IN_UTC if _IN_UTC[every] == shape), cls("fixed", "UTC", *shape))

    def window_fn(self) -> Any:
        """Beam's own windows where they are the same periods, since every runner knows those."""
        if self.every == "fixed":
            size, offset = self.microseconds, self.offset
        elif self.timezone == "UTC" and self.every in _IN_UTC:
            size, offset = _IN_UTC[self.every]
        else:
            return CalendarWindows(self.every, self.timezone)
        return FixedWindows(Duration(micros=size), Timestamp(micros=offset))

    def may_add_up_to(self, longer: "Period") -> bool:
        """False if these periods straddle the longer ones. Hours of another zone may or may not: rows tell."""
        if self.every == "fixed":
            return True
        return self.every in _MADE_OF[longer.every] and (self.every == "hour" or self.timezone == longer.timezone)

    def __str__(self) -> str:
        if self.every == "fixed":
            return f"periods of {self.microseconds / 10**6:g} s"
        return f"{self.every}s in {self.timezone}"
