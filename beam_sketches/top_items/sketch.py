"""A finished top-items sketch."""

from __future__ import annotations

import functools
import sys
from typing import TYPE_CHECKING, Any, Self

from beam_sketches.core import checks
from beam_sketches.core.contract import Sketch
from beam_sketches.count_min.families import Family
from beam_sketches.count_min.sketch import CountMinSketch, family_of
from beam_sketches.errors import CorruptSketch, SketchError
from beam_sketches.estimate import Estimate
from beam_sketches.top_items import format as stored_format
from beam_sketches.top_items.candidates import Candidates

if TYPE_CHECKING:
    from beam_sketches.count_min.spec import CountMin
    from beam_sketches.top_items.spec import TopItems


class TopItemsSketch(Sketch):
    """The candidates for the heaviest items, with a Count-Min sketch of all items."""

    __slots__ = ("_candidates", "_counts", "_spec")

    def __init__(self, spec: TopItems, candidates: Candidates, counts: CountMinSketch) -> None:
        self._spec = spec
        self._candidates = candidates
        self._counts = counts
        self._kinds = counts._kinds
        self._total = counts._total

    @property
    def spec(self) -> TopItems:
        return self._spec

    @property
    def total(self) -> int:
        """The sum of all weights."""
        return self._total

    @property
    def counts(self) -> CountMinSketch:
        """The Count-Min sketch of the same stream, for the weight of any item."""
        return self._counts

    @property
    def threshold(self) -> int:
        """No item heavier than this is missing from the candidates. It is at most total / (capacity + 1)."""
        return self._candidates.threshold

    @property
    def nbytes(self) -> int:
        return self._counts.nbytes + 100 * len(self._candidates.values)

    def top(self, n: int = 10) -> list[tuple[Any, Estimate]]:
        """The `n` heaviest candidates, heaviest first.

        Each interval is certain, not merely likely, since picking the heaviest would favour lucky noise.
        """
        n = checks.whole_number("n", n, 0, sys.maxsize)
        hashes, remaining, seen, values, threshold = self._candidates
        minima = self._counts.query_hashes(hashes)
        lower = minima if self._counts.is_exact else seen
        upper = (remaining + threshold).clip(max=minima)
        noise = self._total - self._counts.without_noise(self._total).value
        value = (minima - noise).clip(lower, upper)
        order = (-value).argsort(kind="stable")[:n]
        estimates = map(Estimate, value[order].tolist(), lower[order].tolist(), upper[order].tolist())
        return list(zip(map(values.__getitem__, order.tolist()), estimates, strict=True))

    def to_bytes(self) -> bytes:
        return stored_format.write(self._spec.capacity, self._candidates, self._counts)

    @classmethod
    def read(cls, data: bytes, family: Family | None = None) -> Self:
        capacity, candidates, counts = stored_format.read(data, family)
        return cls(_spec(capacity, counts.spec), candidates, counts)

    def context(self) -> bytes:
        return self._counts.context()

    @classmethod
    def with_context(cls, context: bytes, data: bytes) -> Self:
        return cls.read(data, family_of(context))

    def maker(self) -> TopItems:
        return self._spec

    def __repr__(self) -> str:
        return f"<TopItemsSketch of {len(self._candidates.hashes):,} candidates in a total of {self._total:,}>"

    def _identity(self) -> tuple[Any, ...]:
        hashes, remaining, seen, _, threshold = self._candidates
        return self._spec, self._counts, threshold, hashes.tobytes(), remaining.tobytes(), seen.tobytes()


@functools.lru_cache(256)
def _spec(capacity: int, counts: CountMin) -> TopItems:
    from beam_sketches.top_items.spec import TopItems

    try:
        return TopItems(capacity, counts)
    except SketchError as error:
        raise CorruptSketch(f"inconsistent sketch: {error}") from error
