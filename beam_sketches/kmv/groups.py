"""KMV sketches in the making, for many groups at once."""

from beam_sketches.core.kind_column import KindColumn
from beam_sketches.core.lists import Lists
from beam_sketches.core.spans import Spans
from beam_sketches.core.state import GroupStates
from beam_sketches.jit.kernels import Ints, Words
from beam_sketches.kmv import theta_format
from beam_sketches.kmv.column import KmvColumn
from beam_sketches.kmv.selection import Selection


class KmvGroups(GroupStates):
    def __init__(self, k: int, seed_hash: int) -> None:
        self._seed_hash = seed_hash
        self._selection = Selection(k, with_sums=False)

    def add(self, rows: Lists) -> None:
        self._selection.add(rows)

    def merge(self, bounds: Ints, sketches: Spans) -> None:
        self._selection.merge(bounds, KmvColumn.read(sketches))

    def result(self, kinds: KindColumn) -> Spans:
        kept, thetas = self._selection.result(len(kinds))
        return theta_format.write_column(kept.hash_spans(), thetas, self._seed_hash)

    @property
    def nbytes(self) -> int:
        return self._selection.nbytes

    def highest_wanted(self) -> Words | None:
        return self._selection.highest_wanted()
