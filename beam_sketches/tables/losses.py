"""Whether a table keeps what the one that it replaces held."""

from typing import NamedTuple

import numpy as np

from beam_sketches.periods.period import Period
from beam_sketches.tables import time_ranges
from beam_sketches.tables.exclusion import excludes
from beam_sketches.tables.origin import VERSION_BITS, Origin, Source
from beam_sketches.tables.time_ranges import Ranges


class Holdings(NamedTuple):
    """What a table holds. `times` are those of its periods that have rows."""

    period: Period | None
    times: Ranges
    origin: Origin


def lost(old: Holdings, new: Holdings) -> str | None:
    """In words, what the old table holds and the new one does not. None if it keeps all."""
    if old.period is None:
        return next(filter(None, (_lost_of(source, new.origin) for source in old.origin.sources)), None)
    if old.times and old.period != new.period:
        return f"its {old.period}, since the new table has {new.period or 'no periods'}"
    if times := time_ranges.without(old.times, new.times):
        first, end = (old.period.local(time).isoformat() for time in times[0])
        return f"its rows from {first} up to {end}" + " and later ones" * (len(times) > 1)
    return None


def _lost_of(old: Source, origin: Origin) -> str | None:
    """A table without periods has only its records to go by: the periods before its roll-up, or else its files."""
    sources = [source for source in origin.sources if source.id == old.id] or origin.sources
    if old.times and any(source.times for source in sources):
        times = time_ranges.united(each for source in sources for each in source.times or ())
        return "periods that were rolled up into it" if time_ranges.without(old.times, times) else None
    usable = [source for source in sources if not excludes(old.filters, source.filters)]
    if old.marks == b"" or any(source.id == old.id for source in usable):
        return None
    paths = np.concatenate([np.empty(0, np.uint64), *(source.files for source in usable)]) >> VERSION_BITS
    if old.marks is not None and np.isin(old.files >> VERSION_BITS, paths).all():
        return None
    return f"rows of {old.name!r}" + " or of the files read with it" * (len(old.files) > 1) if old.name else "its rows"
