"""The size, seed and decimals of a summed sketch."""

import dataclasses
from typing import TYPE_CHECKING

from beam_sketches.core import checks
from beam_sketches.core.spec import Spec
from beam_sketches.items.weights import MAX_DECIMALS, Weighing
from beam_sketches.kmv.hashing import DEFAULT_SEED
from beam_sketches.kmv.spec import Kmv

if TYPE_CHECKING:
    from beam_sketches.kmv_sum.sketch import KmvSumSketch  # noqa: F401

# By the number of decimals. An item without a weight is still distinct, as in `SELECT count(DISTINCT user), sum(x)`.
WEIGHINGS = [Weighing(decimals, takes_negative=True, counts_weightless=True) for decimals in range(MAX_DECIMALS + 1)]


@dataclasses.dataclass(frozen=True)
class KmvSum(Spec["KmvSumSketch"]):
    """Samples `k` of the distinct items, as `Kmv` does, and keeps the sum of the weights of each.

    Weights may be negative, and without them each row weighs 1. With `decimals` they may have fractions, and are
    rounded to that many places.

    >>> KmvSum().build(["ann", "bob", "ann"]).having(at_least=2).estimate().value
    1.0
    >>> KmvSum(decimals=2).build(["ann", "bob", "ann"], [22.96, 5, -2.96]).mean().value
    12.5
    """

    k: int = 4096
    seed: int = DEFAULT_SEED
    decimals: int = 0

    type_name = "kmv_sum"

    def __post_init__(self) -> None:
        checked = Kmv(self.k, self.seed)
        decimals = checks.whole_number("decimals", self.decimals, 0, MAX_DECIMALS)
        vars(self).update(k=checked.k, seed=checked.seed, decimals=decimals)

    @property
    def distinct(self) -> Kmv:
        """The spec of a sketch's `distinct`."""
        return Kmv(self.k, self.seed)
