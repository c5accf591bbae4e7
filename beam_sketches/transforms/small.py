"""Sketches of a few rows, made directly and many at a time. Most keys of a large job have only these."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from beam_sketches.items.batches import Batch
from beam_sketches.items.kinds import NO_KINDS
from beam_sketches.jit.kernels import Ints, OutInts, OutWords, Words, kernel

if TYPE_CHECKING:
    from beam_sketches.core.sketch import Sketch
    from beam_sketches.core.spec import Spec

S = TypeVar("S", bound="Sketch")

MAX_ROWS = 256  # sorting by rank is quadratic, and past this it costs more than a working state


def limit(spec: Spec[S]) -> int:
    """The most rows that a group may have here."""
    return min(MAX_ROWS, spec.algorithm.exact_limit)


def empty(spec: Spec[S]) -> S:
    return spec.algorithm.exact(np.frombuffer(b"", np.uint64), np.frombuffer(b"", np.int64), (), NO_KINDS, 0)


def sketch(spec: Spec[S], batch: Batch) -> S:
    bounds = np.array((0, len(batch.hashes)))
    return next(Ranges(batch, bounds[:1], bounds[1:], np.array([frozenset(batch.kinds)])).sketches(spec))


class Ranges(NamedTuple):
    """Ranges of rows. None is longer than `limit(spec)` or weighs more than an int64 holds."""

    rows: Batch
    starts: Ints
    ends: Ints
    kinds: NDArray[Any]  # of each range

    def pick(self, some: Ints | slice) -> Ranges:
        return Ranges(self.rows, self.starts[some], self.ends[some], self.kinds[some])

    def without_repeats(self) -> tuple[Words, Ints, Ints, Ints]:
        """Range after range, the distinct hashes, their weights and a row for each. Then where each range stops."""
        return _sum_groups(self.rows.hashes, self.rows.weights, self.starts, self.ends)[:4]

    def sketches(self, spec: Spec[S]) -> Iterator[S]:
        """A sketch for each range. The ranges rise."""
        batch, first, last = self.rows, self.starts[0], self.ends[-1]
        hashes, weights, rows, stops, totals = _sum_groups(
            spec.algorithm.rehash(batch.hashes[first:last]),
            batch.weights[first:last],
            self.starts - first,
            self.ends - first,
        )
        hashes.setflags(write=False)
        weights.setflags(write=False)
        values = batch.values(rows + first) if spec.algorithm.keeps_values else ()
        exact, start = spec.algorithm.exact, 0
        if not spec.algorithm.takes_weights:
            for stop, kinds in zip(stops.tolist(), self.kinds, strict=True):
                yield exact(hashes[start:stop], weights, values, kinds, 0)
                start = stop
            return
        for stop, total, kinds in zip(stops.tolist(), totals.tolist(), self.kinds, strict=True):
            yield exact(hashes[start:stop], weights[start:stop], values[start:stop], kinds, total)
            start = stop


@kernel
def _sum_groups(
    hashes: Words, weights: Ints, starts: Ints, ends: Ints
) -> tuple[OutWords, OutInts, OutInts, OutInts, OutInts]:
    """Sort each range and add up equal hashes. Also give a row for each, and each range's stop and total.

    A hash's place is the number of smaller ones: a count that vectorises, where a sort would mispredict.
    """
    size = 1
    for group in range(len(starts)):
        size += ends[group] - starts[group]
    keys, sums, rows = np.empty(size, np.uint64), np.empty(size, np.int64), np.empty(size, np.int64)
    stops, totals = np.empty(len(starts), np.int64), np.empty(len(starts), np.int64)
    count = 0
    for group in range(len(starts)):
        start, first = starts[group], count
        members = hashes[start : ends[group]]
        for i in range(len(members)):
            sums[first + i] = 0
        for i in range(len(members) - 1, -1, -1):
            place = first
            for j in range(len(members)):
                place += members[j] < members[i]
            keys[place], rows[place] = members[i], start + i
            sums[place] += weights[start + i] if len(weights) else 1
        total = 0
        for place in range(first, first + len(members)):
            weight = sums[place]
            keys[count], sums[count], rows[count] = keys[place], weight, rows[place]
            count += weight != 0
            total += weight
        stops[group], totals[group] = count, total
    return keys[:count], sums[:count], rows[:count], stops, totals
