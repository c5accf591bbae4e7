"""The size and seed of a KMV sketch."""

import dataclasses
import math
from typing import Self

from beam_sketches.core import checks
from beam_sketches.core.spec import Spec
from beam_sketches.errors import SketchError
from beam_sketches.kmv import bounds, hashing
from beam_sketches.kmv.sketch import KmvSketch

MAX_K = 2**26  # 512 MiB a sketch


@dataclasses.dataclass(frozen=True)
class Kmv(Spec[KmvSketch]):
    """Counts distinct items by keeping their `k` smallest hashes. The relative error is about 1 / sqrt(k).

    `pairwise=True` puts a pairwise-independent function on top of MurmurHash3, which is what the classic
    proof assumes. Such sketches do not merge with others, here or in DataSketches.

    >>> estimate = Kmv().build(range(100_000)).estimate()
    >>> estimate.lower < 100_000 < estimate.upper
    True
    """

    k: int = 4096
    seed: int = hashing.DEFAULT_SEED
    pairwise: bool = False

    type_name = "kmv"

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", checks.whole_number("k", self.k, 1, MAX_K))
        object.__setattr__(self, "seed", checks.whole_number("seed", self.seed, 0, checks.MAX_SEED))
        if not isinstance(self.pairwise, bool):
            raise TypeError(f"pairwise must be True or False, not {self.pairwise!r}")
        if not hashing.seed_hash(self.seed, self.pairwise):
            raise SketchError(f"Theta bytes cannot record seed {self.seed}, whose hash is 0. Take another")

    def __hash__(self) -> int:
        return self.k  # asked for every sketch that is shuffled, and few specs ever meet

    @classmethod
    def for_error(cls, epsilon: float, delta: float = 0.05, pairwise: bool = False) -> Self:
        """The smallest spec that is off by more than `epsilon` of the truth with chance at most `delta`.

        >>> Kmv.for_error(0.02).k, Kmv.for_error(0.02, pairwise=True).k
        (9603, 100000)
        """
        epsilon, delta = checks.fraction("epsilon", epsilon), checks.fraction("delta", delta)
        if pairwise:
            k = math.ceil(min(round(2 / delta / epsilon / epsilon, 6), MAX_K + 1))
        else:
            k = bounds.smallest_k(epsilon, delta, MAX_K)
        if k > MAX_K:
            raise SketchError(f"epsilon={epsilon} with delta={delta} needs a k above the limit of {MAX_K:,}")
        return cls(k, pairwise=pairwise)
