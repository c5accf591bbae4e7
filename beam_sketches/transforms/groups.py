"""Sketches for many keys at once.

Rows are hashed as they come and wait in flat arrays beside the number of their key. One counting sort then
groups them, so Python does work for each key, and never for each row.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, Generic

import numpy as np
from numpy.typing import NDArray

from beam_sketches.core.accumulator import Accumulator
from beam_sketches.core.sketch import S
from beam_sketches.core.spec import Spec
from beam_sketches.items.batches import ARRAY_ROWS, UNWEIGHTED, Batch, Sources, select
from beam_sketches.items.columns import Column, size_of
from beam_sketches.items.kinds import NO_KINDS, Kinds
from beam_sketches.items.weights import MAX_TOTAL, total_of
from beam_sketches.jit.kernels import Ints, OutInts, OutWords, Words, kernel, u64
from beam_sketches.transforms import small
from beam_sketches.transforms.numbering import Numbering

MAX_BYTES = 256 << 20  # half for the rows that wait, half for the accumulators and the keys
RANGES_AT_A_TIME = 4096
_MIN_WAITING = 1 << 17
_WAITING_PER_KEY = 4096  # rows over which a key's cost in Python is spread


class Groups(Generic[S]):
    """Collects rows by key. The caller drains it when `is_full` and at the end, and then starts another.

    >>> from beam_sketches import Kmv
    >>> groups = Groups(Kmv())
    >>> groups.add_rows(groups.number(["a", "b", "a"]), [1, 1, 2], None)
    >>> [(key, sketch.value) for key, sketch in groups.drain()]
    [('a', 2.0), ('b', 1.0)]
    """

    def __init__(self, spec: Spec[S], observer: Callable[[int, int], None] | None = None) -> None:
        self._spec = spec
        self._observer = observer
        self._numbering = Numbering()
        self._numbers = self._numbering.numbers
        self._accumulators: dict[int, Accumulator[S]] = {}
        self._accumulated_bytes = 0
        self._waiting: list[tuple[Ints, Batch]] = []
        self._waiting_rows = self._waiting_bytes = 0

    def __len__(self) -> int:
        return len(self._numbers)

    @property
    def is_full(self) -> bool:
        return max(self._waiting_bytes, self._accumulated_bytes + self._numbering.nbytes) > MAX_BYTES // 2

    def number(self, keys: Iterable[Hashable]) -> Ints:
        """The number of each key. Every key named here gets a sketch, also if all its items are missing."""
        return self._numbering.of(keys)

    def add_rows(self, numbers: Ints, items: Column, weights: Column | None) -> None:
        """Add a column of items, each to the key whose number stands in its row."""
        for start in range(0, len(numbers), ARRAY_ROWS):
            rows = slice(start, start + ARRAY_ROWS)
            column = items[rows]
            batch = self._spec.algorithm.batch(column, None if weights is None else weights[rows])
            if self._observer:
                self._observer(len(batch.hashes), batch.missing)
            self.add_hashed(numbers[rows] if batch.kept is None else select(numbers[rows], batch.kept), batch, column)

    def add_hashed(self, numbers: Ints, batch: Batch, column: Column) -> None:
        """Add rows that are hashed already. `column` is what holds their values."""
        if self._spec.algorithm.keeps_values:
            self._waiting_bytes += size_of(column)
        else:
            batch = batch._replace(values=_no_values)
        self._waiting.append((numbers, batch))
        rows = max(len(numbers), len(column))  # the column has the missing rows too, or is empty if no values are kept
        self._waiting_rows += rows
        self._waiting_bytes += 16 * rows + batch.weights.nbytes + 1024
        per_key = self._waiting_rows // len(self._numbers)
        # Rows of very many keys would not shrink in accumulators. They wait, to be drained as small sketches.
        if (self._waiting_rows >= _MIN_WAITING and per_key >= _WAITING_PER_KEY) or (
            self._waiting_bytes > MAX_BYTES // 2 and per_key >= small.MAX_ROWS
        ):
            self._accumulate()

    def add_sketch(self, key: Hashable, sketch: S) -> None:
        """Add a sketch of a part of the key's stream."""
        accumulator = self._accumulator(self._numbers[key])
        self._accumulated_bytes -= accumulator.nbytes
        accumulator.absorb(sketch)
        self._accumulated_bytes += accumulator.nbytes

    def add_to_key(self, key: Hashable, items: Any, weights: Any = 1) -> None:
        """Add a list or an array of items to one key, with a weight for each or one for all."""
        accumulator = self._accumulator(self._numbers[key])
        self._accumulated_bytes -= accumulator.nbytes
        accumulator.observer = self._observer
        accumulator.add_batch(items, weights)
        accumulator.observer = None
        self._accumulated_bytes += accumulator.nbytes

    def drain(self) -> Iterator[tuple[Any, S]]:
        """Each key with its sketch."""
        if not self._waiting:  # a stream has many small bundles, which should not pay for sorting nothing
            yield from ((key, self._accumulator(number).result()) for key, number in self._numbers.items())
            return
        large, small_keys, ranges = self.split()
        yield from large
        for start in range(0, len(small_keys), RANGES_AT_A_TIME):
            some = slice(start, start + RANGES_AT_A_TIME)
            yield from zip(small_keys[some], ranges.pick(some).sketches(self._spec), strict=True)

    def split(self) -> tuple[Iterator[tuple[Any, S]], list[Any], small.Ranges]:
        """Drain in two parts: the keys with many rows, each with its sketch; then the other keys and their rows."""
        keys = list(self._numbers)
        rows, bounds, kinds = self._sort()
        is_small = np.diff(bounds) <= (small.limit(self._spec) if rows.total <= MAX_TOTAL else -1)
        is_small[list(self._accumulators)] = False

        def large() -> Iterator[tuple[Any, S]]:
            for number in (~is_small).nonzero()[0].tolist():
                accumulator = self._accumulator(number)
                if bounds[number] < bounds[number + 1]:
                    accumulator._take_all_or_none(
                        iter([_slice(rows, int(bounds[number]), int(bounds[number + 1]), kinds[number])])
                    )
                yield keys[number], self._accumulators.pop(number).result()

        ranges = small.Ranges(rows, bounds[:-1], bounds[1:], kinds).pick(is_small.nonzero()[0])
        return large(), list(itertools.compress(keys, is_small.tobytes())), ranges

    def _accumulator(self, number: int) -> Accumulator[S]:
        accumulator = self._accumulators.get(number)
        if accumulator is None:
            accumulator = self._accumulators[number] = Accumulator(self._spec.algorithm)
            self._accumulated_bytes += accumulator.nbytes
        return accumulator

    def _accumulate(self) -> None:
        rows, bounds, kinds = self._sort()
        for number, (start, end) in enumerate(itertools.pairwise(bounds.tolist())):
            if start < end:
                self._accumulator(number)._take_all_or_none(iter([_slice(rows, start, end, kinds[number])]))
        self._accumulated_bytes = sum(accumulator.nbytes for accumulator in self._accumulators.values())

    def _sort(self) -> tuple[Batch, Ints, NDArray[Any]]:
        """Take the waiting rows: as one batch in order of key, with each key's bounds and kinds."""
        waiting, self._waiting = self._waiting, []
        self._waiting_rows = self._waiting_bytes = 0
        bounds = np.zeros(len(self._numbers) + 1, np.int64)
        for numbers, _ in waiting:
            _count(numbers, bounds[1:])
        bounds = bounds.cumsum()

        def in_order(columns: Iterable[Any]) -> Any:
            out, cursors = np.empty(bounds[-1], np.uint64), bounds.copy()
            for (numbers, _), column in zip(waiting, columns, strict=True):
                _scatter(column.view(np.uint64), numbers, cursors, out)
            return out

        batches = [batch for _, batch in waiting]
        weights, values = UNWEIGHTED, _no_values
        if any(len(batch.weights) for batch in batches):
            each = (b.weights if len(b.weights) else np.ones(len(b.hashes), np.int64) for b in batches)
            weights = in_order(each).view(np.int64)
        if self._spec.algorithm.keeps_values:
            sources = Sources()
            origins = in_order(sources.append(b) + np.arange(len(b.hashes)) for b in batches).view(np.int64)

            def values(rows: Ints) -> Sequence[Any]:
                return sources.values(origins[rows])

        rows = Batch(in_order(b.hashes for b in batches), weights, sum(b.total for b in batches), {}, values)
        return rows, bounds, _kinds_by_key(waiting, bounds)


def _no_values(rows: Ints) -> Sequence[Any]:
    return ()


def _slice(rows: Batch, start: int, end: int, kinds: Kinds) -> Batch:
    weights = rows.weights[start:end]
    total = total_of(weights) if len(weights) else end - start
    return Batch(rows.hashes[start:end], weights, total, dict.fromkeys(kinds), lambda some: rows.values(some + start))


def _kinds_by_key(waiting: list[tuple[Ints, Batch]], bounds: Ints) -> NDArray[Any]:
    """Each key has only the kinds of its own rows, or its bytes would depend on its neighbours."""
    labels = frozenset().union(*(batch.kinds for _, batch in waiting))
    sizes = np.diff(bounds)
    if all(b.kinds.keys() == labels and all(m is None for m in b.kinds.values()) for _, b in waiting if b.kinds):
        return np.array([NO_KINDS, labels])[np.minimum(sizes, 1)]
    has = {label: np.zeros(len(sizes), np.bool_) for label in labels}
    for numbers, batch in waiting:
        for label, mask in batch.kinds.items():
            has[label][numbers if mask is None else numbers[mask]] = True
    patterns = list(zip(*(column.tolist() for column in has.values()), strict=True))
    kinds = {pattern: frozenset(itertools.compress(has, pattern)) for pattern in set(patterns)}
    return np.fromiter(map(kinds.__getitem__, patterns), object, len(patterns))


@kernel
def _count(numbers: Ints, counts: OutInts) -> None:
    for i in range(len(numbers)):
        counts[u64(numbers[i])] += 1


@kernel
def _scatter(values: Words, numbers: Ints, cursors: OutInts, out: OutWords) -> None:
    for i in range(len(numbers)):
        number = u64(numbers[i])
        out[u64(cursors[number])] = values[i]
        cursors[number] += 1
