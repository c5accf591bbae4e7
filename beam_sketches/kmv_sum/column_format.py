"""The stored form of `format`, for a whole column of summed sketches of one spec."""

import numpy as np

from beam_sketches.core import frame_column, framing
from beam_sketches.core.counters import CELL_TYPES, Counters
from beam_sketches.core.kind_column import KindColumn
from beam_sketches.core.lists import are_rising
from beam_sketches.core.spans import Spans, slices_of
from beam_sketches.jit.kernels import Mask
from beam_sketches.kmv.column import KmvColumn
from beam_sketches.kmv.hashing import MAX_THETA
from beam_sketches.kmv_sum import format as stored_format
from beam_sketches.kmv_sum.column import KmvSumColumn
from beam_sketches.kmv_sum.format import MAGIC
from beam_sketches.kmv_sum.spec import KmvSum
from beam_sketches.kmv_sum.totals import TotalsColumn

_HEAD = framing.record_type(stored_format.HEAD, stored_format.HEAD_FIELDS)
_CHECKED_BYTES = 1 << 20


def write(spec: KmvSum, column: KmvSumColumn, kinds: KindColumn) -> Spans:
    labels, heads = kinds.encoded(), np.empty(len(kinds), _HEAD)
    heads["k"], heads["seed"], heads["decimals"] = spec.k, spec.seed, spec.decimals
    heads["gains"], heads["losses"], heads["flags"] = column.totals
    heads["entries"], heads["theta"] = column.distinct.counts, column.distinct.thetas
    heads["cell_size"], heads["kinds_size"] = column.sums.cell_sizes, labels.sizes
    return frame_column.frame(MAGIC, (Spans.of(heads), labels, column.distinct.hashes, column.sums.cells))


def read(sketches: Spans) -> KmvSumColumn:
    """The sketches in accepted bytes. Their hashes and sums stay where they are."""
    return _Parts(sketches).column


def kinds_of(sketches: Spans) -> KindColumn:
    return KindColumn.decode(_Parts(sketches).labels)


def is_plain(spec: KmvSum, sketches: Spans) -> Mask:
    """Which rows are whole and consistent sketches of this spec."""
    parts = _Parts(sketches)
    heads, (distinct, sums, totals) = parts.heads, parts.column
    is_sound = frame_column.is_whole(MAGIC, sketches) & parts.fill_the_frame
    is_sound &= (heads["k"] == spec.k) & (heads["seed"] == spec.seed) & (heads["decimals"] == spec.decimals)
    is_sound &= np.isin(heads["cell_size"], list(CELL_TYPES)) & (heads["entries"] <= spec.k)
    is_sound &= (distinct.thetas - 1 < MAX_THETA) & are_rising(distinct.hashes, 1, distinct.thetas - 1)
    sound = is_sound.nonzero()[0]
    for rows in map(sound.__getitem__, slices_of(distinct.hashes.sizes[sound], _CHECKED_BYTES)):
        theirs, is_exact = TotalsColumn(*(column[rows] for column in totals)), distinct.thetas[rows] == MAX_THETA
        is_sound[rows] = stored_format.totals_fit(*sums.pick(rows).widened(), theirs, is_exact)
    return is_sound


class _Parts:
    def __init__(self, sketches: Spans) -> None:
        reader = frame_column.Reader(sketches)
        self.heads = heads = reader.fields(_HEAD)
        self.labels = reader.raw(heads["kinds_size"])
        entries, cell_sizes = heads["entries"].astype(np.int64), heads["cell_size"].astype(np.int64)
        distinct = KmvColumn(reader.raw(8 * entries), heads["theta"].astype(np.uint64))
        totals = TotalsColumn(*(heads[name].astype(np.int64) for name in ("gains", "losses", "flags")))
        self.column = KmvSumColumn(distinct, Counters(reader.raw(entries * cell_sizes), cell_sizes), totals)
        self.fill_the_frame = reader.is_finished
