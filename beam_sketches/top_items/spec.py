"""The size of a top-items sketch."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from beam_sketches.core import checks
from beam_sketches.core.contract import Spec
from beam_sketches.count_min.spec import CountMin
from beam_sketches.errors import IncompatibleSketches
from beam_sketches.items.kinds import Kinds
from beam_sketches.items.literals import plain
from beam_sketches.jit.kernels import Ints, Words
from beam_sketches.top_items.candidates import Candidates
from beam_sketches.top_items.sketch import TopItemsSketch
from beam_sketches.top_items.state import TopItemsState

MAX_CAPACITY = 2**20


@dataclasses.dataclass(frozen=True)
class TopItems(Spec[TopItemsSketch]):
    """Finds the heaviest items. None that has more than 1 / (capacity + 1) of the total is ever missed.

    >>> TopItems().build(["a", "b", "a"]).top(1)
    [('a', Estimate(value=2, lower=2, upper=2))]
    """

    capacity: int = 1024
    counts: CountMin = CountMin()  # noqa: RUF009 (a spec is frozen)

    sketch_type = TopItemsSketch
    keeps_values = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "capacity", checks.whole_number("capacity", self.capacity, 1, MAX_CAPACITY))
        if not isinstance(self.counts, CountMin):
            raise TypeError(f"counts must be a CountMin spec, not a {type(self.counts).__name__}")

    @property
    def family_in_use(self) -> Any:
        return self.counts.family

    @property
    def item_seed(self) -> int:
        return self.counts.item_seed

    @property
    def exact_limit(self) -> int:
        return min(self.capacity, self.counts.exact_limit)

    def exact(self, hashes: Words, weights: Ints, values: Sequence[Any], kinds: Kinds, total: int) -> TopItemsSketch:
        candidates = Candidates(hashes, weights, weights, list(map(plain, values)), 0)
        return TopItemsSketch(self, candidates, self.counts.exact(hashes, weights, (), kinds, total))

    def new_state(self) -> TopItemsState:
        return TopItemsState(self)

    def require_match(self, sketch: TopItemsSketch) -> None:
        if sketch.spec.capacity != self.capacity:
            raise IncompatibleSketches(
                f"the top-items sketches differ in capacity: {self.capacity} and {sketch.spec.capacity}. "
                "Build both from one spec"
            )
        self.counts.require_equal(sketch.spec.counts)
