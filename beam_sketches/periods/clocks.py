"""From the time on a wall clock to the instant at which the clock showed it.

A time that the clocks skipped is the moment they jumped, and one that came twice is the first. Arrow's
`assume_timezone` applies no summer time after 2037, so the changes of the clocks are looked up in `zoneinfo`, which
also cuts the periods.
"""

import bisect
import datetime
import functools

import numpy as np

from beam_sketches.items.values import UTC_EPOCH
from beam_sketches.jit.kernels import Ints
from beam_sketches.periods.calendar import zone_named

_SECOND = 10**6
_DAY = 86_400 * _SECOND  # No clock is further than this from UTC.
_STRETCH = 2**24  # The changes of a zone are found and cached for this many seconds at a time: about half a year.
_STEP = 2**16  # No zone has changed its clocks twice within this many seconds, which are 18 hours.
_MANY_STRETCHES = 256


def from_clock(micros: int, zone: str) -> int:
    """The instant for a time on the clocks of a zone. Both are microseconds since 1970, in the years 2 to 9998.

    >>> from_clock(0, "Asia/Tokyo") / 3600e6
    -9.0
    """
    if zone == "UTC":
        return micros
    readings, instants, offsets = _table(zone, _stretches(micros, micros))
    change = readings.searchsorted(micros, "right") - 1
    return max(micros - int(offsets[change]), int(instants[change]))


def from_clocks(micros: Ints, zone: str) -> Ints:
    """`from_clock` for an array."""
    if zone == "UTC" or not len(micros):
        return micros
    ends = int(micros.min()), int(micros.max())
    stretches: range | tuple[int, ...] = _stretches(*ends)
    if len(stretches) > _MANY_STRETCHES:  # One stray time must not cost all the centuries in between.
        near = [(micros + margin) // (_STRETCH * _SECOND) for margin in (-_DAY, _DAY)]
        stretches = tuple(np.union1d(*near).tolist())
    readings, instants, offsets = _table(zone, stretches)
    first, last = readings.searchsorted(ends, "right") - 1
    changes = first if first == last else readings.searchsorted(micros, "right") - 1
    result: Ints = np.maximum(micros - offsets[changes], instants[changes])
    return result


def _stretches(first: int, last: int) -> range:
    return range((first - _DAY) // (_STRETCH * _SECOND), (last + _DAY) // (_STRETCH * _SECOND) + 1)


@functools.lru_cache(256)
def _table(zone: str, stretches: range | tuple[int, ...]) -> tuple[Ints, Ints, Ints]:
    """For each change: what the clocks showed just before it, its instant, and the offset from then on."""
    changes = [change for stretch in stretches for change in _changes(zone, stretch)]
    instants, before, after = np.array(changes, np.int64).T * _SECOND
    # A stretch may start within a repeated hour, and a search needs rising values.
    return np.maximum.accumulate(instants + before), instants, after


@functools.lru_cache(1 << 15)
def _changes(zone: str, stretch: int) -> list[tuple[int, int, int]]:
    """The start of a stretch and each change in it: the second, the offset before and the offset after."""
    rules = zone_named(zone)

    def offset_at(second: int) -> int:
        offset = (UTC_EPOCH + datetime.timedelta(seconds=second)).astimezone(rules).utcoffset()
        return int(offset.total_seconds()) if offset else 0

    start = stretch * _STRETCH
    offset = offset_at(start - 1)
    changes = [(start - 1, offset, offset)]
    for first in range(start, start + _STRETCH, _STEP):
        if (after := offset_at(first + _STEP - 1)) != offset:
            unchanged = bisect.bisect_left(range(first, first + _STEP), True, key=lambda at: offset_at(at) == after)
            changes.append((first + unchanged, offset, after))
            offset = after
    return changes
