"""Summed sketches in the making, for many groups at once."""

from beam_sketches.core.counters import Counters
from beam_sketches.core.kind_column import KindColumn
from beam_sketches.core.lists import Lists
from beam_sketches.core.spans import Spans
from beam_sketches.core.state import GroupStates
from beam_sketches.jit.kernels import Ints, Words
from beam_sketches.kmv.column import KmvColumn
from beam_sketches.kmv.selection import Selection
from beam_sketches.kmv_sum import column_format
from beam_sketches.kmv_sum.column import KmvSumColumn
from beam_sketches.kmv_sum.spec import KmvSum
from beam_sketches.kmv_sum.totals import TotalsColumn


class KmvSumGroups(GroupStates):
    """The totals are checked first, so no sum can overflow."""

    def __init__(self, spec: KmvSum) -> None:
        self._spec = spec
        self._selection = Selection(spec.k, with_sums=True)
        self._totals = TotalsColumn.of(Lists.nothing())

    def add(self, rows: Lists) -> None:
        self._totals = self._totals.plus(TotalsColumn.of(rows))
        self._selection.add(rows)

    def merge(self, bounds: Ints, sketches: Spans) -> None:
        distinct, sums, totals = column_format.read(sketches)
        self._totals = self._totals.plus(totals.by_group(bounds))
        self._selection.merge(bounds, distinct, sums)

    def result(self, kinds: KindColumn) -> Spans:
        kept, thetas = self._selection.result(len(kinds))
        sums, totals = Counters.of(kept.weights, kept.bounds), self._totals.padded(len(kinds))
        return column_format.write(self._spec, KmvSumColumn(KmvColumn(kept.hash_spans(), thetas), sums, totals), kinds)

    @property
    def nbytes(self) -> int:
        return self._selection.nbytes + 3 * self._totals.gains.nbytes

    def highest_wanted(self) -> Words | None:
        return self._selection.highest_wanted()
