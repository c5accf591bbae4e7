"""Choosing the k smallest hashes of each of many groups, with or without the sums of their weights."""

from typing import Any

import numpy as np

from beam_sketches.core.counters import Counters
from beam_sketches.core.lists import Lists, padded
from beam_sketches.core.spans import Spans
from beam_sketches.jit.kernels import Ints, Words
from beam_sketches.kmv.column import KmvColumn
from beam_sketches.kmv.hashing import MAX_THETA


class Selection:
    """`kept` has each group's rising hashes below its entry in `thetas`. Both are replaced, never changed."""

    def __init__(self, k: int, with_sums: bool) -> None:
        self._k = k
        self._with_sums = with_sums
        self.kept = Lists.nothing()
        self.thetas: Words = np.empty(0, np.uint64)

    @property
    def nbytes(self) -> int:
        return self.kept.nbytes + 2 * self.thetas.nbytes

    def add(self, rows: Lists) -> None:
        """A group's theta is its smallest hash after the k that it keeps."""
        thetas = padded(self.thetas, rows.groups, MAX_THETA).copy()
        found = self.kept.followed_by(rows).smallest(self._k + 1, thetas - 1, self._with_sums)
        is_full = found.sizes > self._k
        thetas[is_full] = found.hashes[found.bounds[1:][is_full] - 1]
        if not is_full.any() and 8 * len(found.hashes) >= 7 * (len(self.kept.hashes) + len(rows.hashes)):
            self.kept, self.thetas = found, thetas  # A copy would free little of the arrays that these are views of.
            return
        hashes, bounds = found.hash_spans().part(0, 8 * self._k).packed(np.uint64)
        self.kept, self.thetas = Lists(bounds, hashes), thetas
        if self._with_sums:
            sums = Spans.of(found.weights, found.bounds).part(0, 8 * self._k).packed(np.int64)[0]
            self.kept = self.kept._replace(weights=sums)

    def merge(self, bounds: Ints, column: KmvColumn, sums: Counters | None = None) -> None:
        """Take in sketches, and the sums of their hashes. Group g has those from `bounds[g]` up to the next bound."""
        groups = np.arange(len(bounds) - 1).repeat(np.diff(bounds))
        self.thetas = padded(self.thetas, len(bounds) - 1, MAX_THETA).copy()
        np.minimum.at(self.thetas, groups, column.thetas)
        # Of many sketches, the first few hashes of each are enough to lower theta so far that the rest hardly count.
        shares, taken = (2 * self._k // np.maximum(np.diff(bounds), 1) + 2)[groups], np.zeros_like(groups)
        if 4 * np.minimum(shares, column.counts).sum() < column.counts.sum():
            self._add_entries(bounds, column.hashes.part(0, 8 * shares), sums, 0)
            column, taken = column._replace(hashes=column.hashes.part(8 * shares)), shares
        self._add_entries(bounds, column.below(self.thetas[groups]).hashes, sums, taken)

    def result(self, groups: int) -> tuple[Lists, Words]:
        return self.kept.padded(groups), padded(self.thetas, groups, MAX_THETA)

    def highest_wanted(self) -> Words | None:
        return self.thetas - 1 if (self.thetas < MAX_THETA).any() else None

    def _add_entries(self, bounds: Ints, entries: Spans, sums: Counters | None, first: Any) -> None:
        """Add some hashes of each sketch, which start at its place `first`."""
        hashes, their_bounds = entries.packed(np.uint64)
        rows = Lists(their_bounds[bounds], hashes)
        if sums is not None:
            cells = sums.cells.part(first * sums.cell_sizes, (entries.sizes >> 3) * sums.cell_sizes)
            rows = rows._replace(weights=sums._replace(cells=cells).widened()[0])
        self.add(rows)
