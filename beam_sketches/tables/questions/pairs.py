"""The items that two rows share: two keys in one period, or one key in two periods."""

import math
from typing import Any

import numpy as np
import pyarrow as pa

from beam_sketches.core.spans import slices_of
from beam_sketches.errors import SketchError
from beam_sketches.items import arrow
from beam_sketches.jit.kernels import Ints
from beam_sketches.kmv.column import KmvColumn
from beam_sketches.readers.parquet_format import PERIOD
from beam_sketches.tables import runs, windows
from beam_sketches.tables.grouping import Grouping
from beam_sketches.tables.pieces import key_bounds, ranges
from beam_sketches.tables.questions.answers import FIGURES, Table, answer, in_parts, named, times, with_an_empty_row
from beam_sketches.tables.timeline import Timeline, period_for

MOST_PAIRS = 1_000_000
MOST_PAIRS_OF_PERIODS = 10_000_000
_BYTES_AT_A_TIME = 16 << 20


def overlaps(table: Table, confidence: float) -> pa.Table:
    """Each pair of keys in each period in which one of the two has items. A key without a row there is empty."""
    contents = table.contents
    view = contents.spec.algorithm.view(KmvColumn, "overlaps")
    if not contents.key:
        raise SketchError("The table has no key, so it has no groups to compare. Save one with key= in its place.")
    rows = table.rows(refuse_many_pairs)
    runs.require_comparable(rows.kinds)
    bounds = key_bounds(rows)
    keys = len(bounds) - 1
    starts, periods = np.unique(
        np.zeros(len(rows), np.int64) if rows.starts is None else rows.starts, return_inverse=True
    )
    _require_few_pairs(keys, len(starts))

    places = np.full((keys, len(starts)), len(rows))
    places[np.arange(keys).repeat(np.diff(bounds)), periods] = np.arange(len(rows))
    column, sides = view(with_an_empty_row(contents, rows.sketches)), np.triu_indices(keys, 1)
    ours, theirs = (places[side].ravel() for side in sides)
    kept = np.flatnonzero(~(column.is_empty[ours] & column.is_empty[theirs]))
    ours, theirs, (pairs, periods) = ours[kept], theirs[kept], np.divmod(kept, max(len(starts), 1))
    figures = in_parts(
        _slices(column, ours, column, theirs),
        lambda some: column.pick(ours[some]).overlaps(column.pick(theirs[some]), confidence),
    )

    labels = {
        name + suffix: arrow.take(key, bounds[side[pairs]])
        for suffix, side in zip(("_a", "_b"), sides, strict=True)
        for name, key in zip(contents.key, rows.keys, strict=True)
    }
    if rows.starts is not None:
        labels[PERIOD] = starts[periods]
    return answer(contents, labels, named(figures, (*FIGURES, "jaccard", "jaccard_lower", "jaccard_upper")))


def refuse_many_pairs(grouping: Grouping) -> None:
    """Raise as soon as a table in the making is sure to have too many pairs."""
    _require_few_pairs(-(-len(grouping) // max(grouping.periods, 1)), grouping.periods)


def _require_few_pairs(keys: int, periods: int) -> None:
    if (pairs := math.comb(keys, 2) * periods) > MOST_PAIRS:
        raise SketchError(
            f"The {keys:,} groups make {pairs:,} pairs to compare, and the limit is {MOST_PAIRS:,}. "
            "Use a key= with fewer values."
        )


def retention(table: Table, first_seen: bool, confidence: float) -> pa.Table:
    """Each cohort that may have items, against its own period and every later one up to the end of the table's span."""
    contents = table.contents
    view = contents.spec.algorithm.view(KmvColumn, "retention")
    period = period_for(contents, "retention")
    contents.require_separate_periods("compared for retention")
    if contents.is_first_seen:
        raise SketchError(
            "No item is in two periods of a first_seen() table, so none would seem to come back. "
            "Ask the table that it was made from for retention(first_seen=True)."
        )
    rows = table.rows()
    runs.require_comparable(rows.kinds)
    timeline = Timeline.of(rows, period, contents.span)
    cohorts = active = view(with_an_empty_row(contents, rows.sketches))
    if first_seen:
        cohorts = KmvColumn.read(windows.first_seen(contents, table.rows)[1].all_rows().sketches)
    counts = (len(timeline.starts) - timeline.places) * ~cohorts.is_empty[: len(rows)]
    if (count := int(counts.sum())) > MOST_PAIRS_OF_PERIODS:
        raise SketchError(
            f"Retention would compare {count:,} pairs of periods, and the limit is {MOST_PAIRS_OF_PERIODS:,}. "
            "Use a longer every=, a key= with fewer values, or since= and until=."
        )
    own, places = ranges(timeline.places, counts)
    later = timeline.rows_at(own, places)

    def compare(some: slice) -> Any:
        cohort, is_own = cohorts.pick(own[some]), own[some] == later[some]
        pairs = cohort.compare(active.pick(later[some]))
        figures = np.array([*pairs.overlaps(confidence), *pairs.shares(confidence)])
        # A cohort is known to lie wholly in its own period, which two samples could only make likely.
        figures[:3, is_own], figures[3:, is_own] = cohort.pick(is_own.nonzero()[0]).estimates(confidence), 1
        return figures

    figures = in_parts(_slices(cohorts, own, active, later), compare)
    columns = {"later": times(contents, timeline.starts[places])}
    columns |= named(figures, (*FIGURES, "share", "share_lower", "share_upper"))
    return answer(contents, rows.labels(contents.key, own), columns)


def _slices(ours: KmvColumn, our_rows: Ints, theirs: KmvColumn, their_rows: Ints) -> list[slice]:
    return slices_of(ours.hashes.sizes[our_rows] + theirs.hashes.sizes[their_rows] + 256, _BYTES_AT_A_TIME)
