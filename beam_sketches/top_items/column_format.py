"""The stored form of `format`, for a whole column of top-items sketches of one spec."""

import numpy as np

from beam_sketches.core import frame_column, framing, item_text
from beam_sketches.core.counters import CELL_TYPES, Counters
from beam_sketches.core.lists import Lists, sums_of
from beam_sketches.core.spans import Spans
from beam_sketches.count_min import column_format as counts_format
from beam_sketches.jit.kernels import Ints, Mask
from beam_sketches.top_items import format as stored_format
from beam_sketches.top_items.column import TopItemsColumn
from beam_sketches.top_items.format import MAGIC
from beam_sketches.top_items.spec import TopItems

_HEAD = framing.record_type(stored_format.HEAD, "cell_size capacity size threshold items_size counts_size")


def write(capacity: int, seen: Lists, remaining: Ints, items: Spans, thresholds: Ints, counts: Spans) -> Spans:
    """`remaining` and the JSON in `items` are of the candidates in `seen`. `counts` are stored Count-Min sketches."""
    cells, cell_sizes = Counters.of(seen.weights, seen.bounds)
    arrays, heads = item_text.to_arrays(items, seen.bounds), np.empty(seen.groups, _HEAD)
    heads["cell_size"], heads["capacity"], heads["size"] = cell_sizes, capacity, seen.sizes
    heads["threshold"], heads["items_size"], heads["counts_size"] = thresholds, arrays.sizes, counts.sizes
    parts = Spans.of(heads), cells, Counters.of(remaining, seen.bounds, cell_sizes).cells, arrays, counts
    return frame_column.frame(MAGIC, parts)


def read(spec: TopItems, sketches: Spans) -> TopItemsColumn:
    """The sketches in accepted bytes."""
    parts = _Parts(sketches)
    (seen, bounds), remaining = parts.seen.widened(), parts.remaining.widened()[0]
    with stored_format.reading_items():
        items = item_text.split_arrays(parts.items, np.diff(bounds))
    counts = counts_format.read(spec.counts, parts.counts)
    return TopItemsColumn(spec, bounds, items, remaining, seen, parts.thresholds, counts)


def counts_in(sketches: Spans) -> Spans:
    """The stored Count-Min sketch within each."""
    return _Parts(sketches).counts


def is_plain(spec: TopItems, sketches: Spans) -> Mask:
    """Which rows are whole sketches of this spec, with counts that fit their totals. Items are checked when read."""
    parts = _Parts(sketches)
    is_sound = frame_column.is_whole(MAGIC, sketches) & parts.fill_the_frame
    is_sound &= (parts.heads["capacity"] == spec.capacity) & (parts.heads["size"] <= spec.capacity)
    is_sound &= np.isin(parts.heads["cell_size"], list(CELL_TYPES)) & counts_format.is_plain(spec.counts, parts.counts)
    first, last = parts.items.records("u1"), parts.items.part(np.maximum(parts.items.sizes - 1, 0)).records("u1")
    is_sound &= (first == ord("[")) & (last == ord("]"))
    rows = is_sound.nonzero()[0]
    (seen, bounds), remaining = parts.seen.pick(rows).widened(), parts.remaining.pick(rows).widened()[0]
    totals, thresholds = counts_format.read(spec.counts, parts.counts[rows]).totals, parts.thresholds[rows]
    misfits = np.flatnonzero((remaining < 0) | (remaining > seen) | (seen <= 0))
    all_seen, cut = sums_of(seen, bounds), totals - sums_of(remaining, bounds)
    fits = (np.diff(misfits.searchsorted(bounds)) == 0) & (all_seen >= 0) & (all_seen <= totals)
    is_sound[rows] = fits & (thresholds >= 0) & (thresholds <= cut // (spec.capacity + 1))
    return is_sound


class _Parts:
    def __init__(self, sketches: Spans) -> None:
        reader = frame_column.Reader(sketches)
        self.heads = heads = reader.fields(_HEAD)
        cell_sizes, self.thresholds = heads["cell_size"].astype(np.int64), heads["threshold"].astype(np.int64)
        self.seen, self.remaining = (Counters(reader.raw(heads["size"] * cell_sizes), cell_sizes) for _ in range(2))
        self.items, self.counts = reader.raw(heads["items_size"]), reader.raw(heads["counts_size"])
        self.fill_the_frame = reader.is_finished
