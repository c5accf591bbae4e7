"""The k smallest hashes so far, for many groups at once."""

import numpy as np

from beam_sketches.core.kind_column import KindColumn
from beam_sketches.core.lists import Lists, padded
from beam_sketches.core.spans import Spans
from beam_sketches.core.state import GroupStates
from beam_sketches.jit.kernels import Ints, Words
from beam_sketches.kmv import theta_format
from beam_sketches.kmv.column import KmvColumn
from beam_sketches.kmv.hashing import MAX_THETA


class KmvGroups(GroupStates):
    def __init__(self, k: int, seed_hash: int) -> None:
        self._k = k
        self._seed_hash = seed_hash
        self._kept = Lists.nothing()
        self._thetas: Words = np.empty(0, np.uint64)

    def add(self, rows: Lists) -> None:
        """A group's theta is its smallest hash after the k that it keeps."""
        thetas = padded(self._thetas, rows.groups, MAX_THETA)
        found = self._kept.followed_by(rows).smallest(self._k + 1, thetas - 1, with_sums=False)
        is_full = found.sizes > self._k
        thetas[is_full] = found.hashes[found.bounds[1:][is_full] - 1]
        hashes, bounds = found.hash_spans().part(0, 8 * self._k).packed(np.uint64)
        self._kept, self._thetas = Lists(bounds, hashes), thetas

    def merge(self, bounds: Ints, sketches: Spans) -> None:
        column, groups = KmvColumn.read(sketches), np.arange(len(bounds) - 1).repeat(np.diff(bounds))
        self._thetas = padded(self._thetas, len(bounds) - 1, MAX_THETA)
        np.minimum.at(self._thetas, groups, column.thetas)
        # Of many sketches, the first few hashes of each are enough to lower theta so far that the rest hardly count.
        shares = (2 * self._k // np.maximum(np.diff(bounds), 1) + 2)[groups]
        if 4 * np.minimum(shares, column.counts).sum() < column.counts.sum():
            self._add_sketches(bounds, column.hashes.part(0, 8 * shares))
            column = column._replace(hashes=column.hashes.part(8 * shares))
        self._add_sketches(bounds, column.below(self._thetas[groups]).hashes)

    def result(self, kinds: KindColumn) -> Spans:
        hashes, thetas = self._kept.padded(len(kinds)).hash_spans(), padded(self._thetas, len(kinds), MAX_THETA)
        return theta_format.write_column(hashes, thetas, self._seed_hash)

    @property
    def nbytes(self) -> int:
        return self._kept.nbytes + 2 * self._thetas.nbytes

    def highest_wanted(self) -> Words | None:
        return self._thetas - 1 if (self._thetas < MAX_THETA).any() else None

    def _add_sketches(self, bounds: Ints, sketches: Spans) -> None:
        hashes, their_bounds = sketches.packed(np.uint64)
        self.add(Lists(their_bounds[bounds], hashes))
