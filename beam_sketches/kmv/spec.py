"""The size and seed of a KMV sketch."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, Self

from beam_sketches.core import checks
from beam_sketches.core.contract import Spec
from beam_sketches.errors import SketchError
from beam_sketches.items.kinds import Kinds
from beam_sketches.jit.kernels import Ints, Words
from beam_sketches.kmv import bounds, hashing
from beam_sketches.kmv.sketch import KmvSketch, require_same_seed
from beam_sketches.kmv.state import KmvState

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

    sketch_type = KmvSketch
    takes_weights = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", checks.whole_number("k", self.k, 1, MAX_K))
        object.__setattr__(self, "seed", checks.whole_number("seed", self.seed, 0, checks.MAX_SEED))
        if not isinstance(self.pairwise, bool):
            raise TypeError(f"pairwise must be True or False, not {self.pairwise!r}")
        object.__setattr__(self, "_seed_hash", hashing.seed_hash(self.seed, self.pairwise))
        if not self._seed_hash:
            raise SketchError(f"Theta bytes cannot record seed {self.seed}, whose hash is 0. Take another")

    _seed_hash = 0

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

    @property
    def item_seed(self) -> int:
        return self.seed

    @property
    def exact_limit(self) -> int:
        return self.k

    @property
    def merged_at_a_time(self) -> int:
        return max(1, min(128, 2**19 // self.k))

    def spread(self, hashes: Words) -> Words:
        return hashing.pairwise(hashes, hashing.pairwise_keys(self.seed)) if self.pairwise else hashes

    def rehash(self, hashes: Words) -> Words:
        return hashing.to_values(self.spread(hashes))

    def exact(self, hashes: Words, weights: Ints, values: Sequence[Any], kinds: Kinds, total: int) -> KmvSketch:
        return KmvSketch(hashes, hashing.MAX_THETA, self._seed_hash, kinds, self)

    def new_state(self) -> KmvState:
        return KmvState(self)

    def require_match(self, sketch: KmvSketch) -> None:
        theirs = sketch._spec
        if (sketch._seed_hash != self._seed_hash or (theirs and theirs.seed != self.seed)) and not sketch.is_empty:
            require_same_seed(self._seed_hash, self, sketch._seed_hash, theirs)
