"""A finished Count-Min sketch and the questions that it answers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from beam_sketches.core import checks
from beam_sketches.core.sketch import Sketch
from beam_sketches.count_min import format as stored_format
from beam_sketches.count_min import noise, single_query, table
from beam_sketches.count_min.families import ITEM_SEED
from beam_sketches.estimate import Estimate
from beam_sketches.items import kinds as item_kinds
from beam_sketches.items.batches import Batch, batches, make_batch
from beam_sketches.items.kinds import Kinds
from beam_sketches.items.values import hash_one
from beam_sketches.jit.kernels import Cells, Ints, Words

if TYPE_CHECKING:
    from beam_sketches.count_min.spec import CountMin


class CountMinSketch(Sketch):
    """The weight of every item, in fixed space. While its items are few it lists them, and is exact.

    Answers are in the weight's own unit: integers, or floats if the spec has decimals.

    >>> from beam_sketches import CountMin
    >>> sketch = CountMin().build(["a", "b", "a"])
    >>> (sketch + sketch).query_many(["a", "c"]).tolist(), sketch.join_size(sketch).value
    ([4, 0], 5)
    """

    __slots__ = ("_counts", "_hashes", "_layout", "_sorted_counters", "_spec", "_table")
    type_name = "count_min"

    def __init__(self, spec: CountMin, hashes: Words | None, counts: Ints | Cells, kinds: Kinds, total: int) -> None:
        self._spec = spec
        self._hashes = hashes  # sorted; None if `counts` is the table
        self._counts = counts  # a table is flat, and in the narrowest cells that hold it, as it is stored
        self.kind_labels = kinds
        self.held_weight = total
        self._sorted_counters: Ints | None = None
        self._table: Ints | None = None
        self._layout: Words | None = None

    @property
    def spec(self) -> CountMin:
        """The spec that made this sketch."""
        return self._spec

    @property
    def total(self) -> Any:
        """The sum of all weights."""
        return self._amount(self.held_weight)

    @property
    def is_exact(self) -> bool:
        """Whether the sketch still lists its items, so that every answer is the true weight."""
        return self._hashes is not None

    @property
    def table(self) -> Ints:
        """The counters in units, depth x width, read-only. An exact sketch works them out at each call."""
        if self._hashes is not None:
            counters = table.new_table(self._spec, self._hashes, self._counts)
        elif (counters := self._table) is None:  # type: ignore[assignment]
            counters = self._table = self._counts.astype(np.int64)
        counters.setflags(write=False)
        return counters.reshape(self._spec.depth, -1)

    @property
    def stored(self) -> tuple[Words | None, Ints | Cells]:
        """The sorted hashes and their weights; or None and the flat table, in the cells in which it is stored."""
        return self._hashes, self._counts

    @property
    def nbytes(self) -> int:
        return self._counts.nbytes * (1 if self._hashes is None else 2)

    def query(self, item: Any) -> Any:
        """The item's weight, or more: never less. A missing value gives 0."""
        units = self._query_one(item)
        return self._amount(units) if self._spec.decimals else units

    def query_many(self, items: Any) -> NDArray[Any]:
        """`query` for each of an iterable or an array of items."""
        answers = [self._query_batch(batch) for batch in batches(items, None, ITEM_SEED)]
        units = answers[0] if len(answers) == 1 else np.concatenate([np.empty(0, np.int64), *answers])
        return self._amount(units)  # type: ignore[no-any-return]

    def estimate(self, item: Any, confidence: float = 0.95) -> Estimate:
        """The item's weight with the table's noise taken out. The upper end is certain: it is `query(item)`."""
        return self.without_noise(self._query_one(item), confidence)

    def without_noise(self, minimum: int, confidence: float = 0.95) -> Estimate:
        """`estimate` for an item whose answer from `query_hashes` is known."""
        usual, high = self.noise(confidence)
        return Estimate(*map(self._amount, (max(minimum - usual, 0), max(minimum - high, 0), minimum)))

    def noise(self, confidence: float = 0.95) -> tuple[int, int]:
        """The units to take off an answer of `query_hashes`: for the estimate, and for the lower end."""
        confidence = checks.fraction("confidence", confidence)
        if self._hashes is not None:
            return 0, 0
        if self._sorted_counters is None:
            self._sorted_counters = np.sort(self._counts.astype(np.int64))  # narrower types sort more slowly
        usual, high = map(int, noise.offsets(self._sorted_counters, self._spec.depth, confidence))
        return usual, high

    def join_size(self, other: CountMinSketch, confidence: float = 0.95) -> Estimate:
        """The sum over all items of our weight times theirs: the number of rows in a join on the item."""
        confidence = checks.fraction("confidence", confidence)
        other = self._spec.algorithm.accept(other)
        item_kinds.require_common(self.kind_labels, other.kind_labels)
        if self._hashes is None or other._hashes is None:
            found = noise.join_estimate(self.table, other.table, self.held_weight, other.held_weight, confidence)
        else:
            size = noise.dot(self._counts, other.query_hashes(self._hashes), self.held_weight * other.held_weight)
            found = Estimate(size, size, size)
        return Estimate(*(units / 100**self._spec.decimals for units in found)) if self._spec.decimals else found

    def __add__(self, other: CountMinSketch) -> CountMinSketch:
        return self._spec.merge([self, other]) if isinstance(other, Sketch) else NotImplemented

    def query_hashes(self, hashes: Words) -> Ints:
        """`query` in units, for items that are hashed already."""
        if self._hashes is None:
            return table.minimum(self._spec, self._counts, hashes)
        if not len(self._hashes):
            return np.zeros(len(hashes), np.int64)
        return table.look_up(self._hashes, self._counts, hashes)

    def to_bytes(self) -> bytes:
        """The stored form, which `from_bytes` and `CountMin.merge` read."""
        return stored_format.write(self._spec, self._hashes, self._counts, self.kind_labels, self.held_weight)

    def extras(self) -> bytes:
        if self._spec.family is None:
            return b""
        import cloudpickle  # a family may be a lambda

        return bytes(cloudpickle.dumps(self._spec.family))

    def __repr__(self) -> str:
        return f"<CountMinSketch of total {self.total:,} in {self._spec.depth} x {self._spec.width}>"

    def _identity(self) -> tuple[Any, ...]:
        return self._spec, None if self._hashes is None else self._hashes.tobytes(), self._counts.tobytes()

    def _amount(self, units: Any) -> Any:
        return self._spec.algorithm.weighing.amount(units)

    def _query_one(self, item: Any) -> int:
        hashed = hash_one(item, ITEM_SEED)
        if hashed is None or self._spec.family is not None:
            return int(self._query_batch(make_batch([item], None, ITEM_SEED))[0])
        item_kinds.require_askable(self.kind_labels, hashed[1])
        if self._layout is None:
            self._layout = single_query.layout_of(self._spec, self._hashes, self._counts)
        return single_query.query(self._layout, hashed[0])

    def _query_batch(self, batch: Batch) -> Ints:
        item_kinds.require_askable(self.kind_labels, frozenset(batch.kinds))
        answers = self.query_hashes(batch.hashes)
        if batch.kept is None:
            return answers
        with_missing = np.zeros(len(batch.kept), np.int64)
        with_missing[batch.kept] = answers
        return with_missing
