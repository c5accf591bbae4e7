"""The size of a top-items sketch."""

import dataclasses

from beam_sketches.core import checks
from beam_sketches.core.spec import Spec
from beam_sketches.count_min.spec import CountMin
from beam_sketches.top_items.sketch import TopItemsSketch

MAX_CAPACITY = 2**20


@dataclasses.dataclass(frozen=True)
class TopItems(Spec[TopItemsSketch]):
    """Finds the heaviest items. None that has more than 1 / (capacity + 1) of the total is ever missed.

    >>> TopItems().build(["a", "b", "a"]).top(1)
    [('a', Estimate(value=2, lower=2, upper=2))]
    """

    capacity: int = 1024
    counts: CountMin = CountMin()  # noqa: RUF009 (a spec is frozen)

    type_name = "top_items"

    def __post_init__(self) -> None:
        object.__setattr__(self, "capacity", checks.whole_number("capacity", self.capacity, 1, MAX_CAPACITY))
        if not isinstance(self.counts, CountMin):
            raise TypeError(f"counts must be a CountMin spec, not a {type(self.counts).__name__}")
