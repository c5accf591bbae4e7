"""A finished KMV sketch: its estimate and its set algebra."""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from beam_sketches.core import checks
from beam_sketches.core.sketch import Sketch
from beam_sketches.errors import IncompatibleSketches
from beam_sketches.estimate import Estimate
from beam_sketches.items import kinds as item_kinds
from beam_sketches.items.kinds import NO_KINDS, Kinds
from beam_sketches.jit.kernels import Words
from beam_sketches.kmv import bounds, sets, theta_format
from beam_sketches.kmv.hashing import DEFAULT_SEED, DEFAULT_SEED_HASH, MAX_THETA
from beam_sketches.kmv.pairs import Pairs

if TYPE_CHECKING:
    from beam_sketches.kmv.spec import Kmv

EXTRAS = struct.Struct("<IQ??")  # k (0 if the spec is unknown), seed, pairwise, whether the spec made it


class KmvSketch(Sketch):
    """The hashes of a set that lie below theta: a uniform sample of its distinct items.

    >>> from beam_sketches import Kmv
    >>> a, b = Kmv().build([1, 2, 3]), Kmv().build([3, 4])
    >>> [sketch.estimate().value for sketch in (a | b, a & b, a - b)], a.jaccard(b).value
    ([4.0, 1.0, 2.0], 0.25)
    """

    __slots__ = ("_hashes", "_is_trimmed", "_seed_hash", "_spec", "_theta")
    type_name = "kmv"
    figure_names = ("estimate", "lower", "upper")
    held_weight = 0

    def __init__(
        self,
        hashes: Words,
        theta: int,
        seed_hash: int,
        kinds: Kinds,
        spec: Kmv | None,
        is_trimmed: bool = True,
    ) -> None:
        self._hashes = hashes
        self._theta = theta
        self._seed_hash = seed_hash
        self.kind_labels = kinds
        self._spec = spec  # knows the whole seed, of which bytes keep 16 bits
        self._is_trimmed = is_trimmed  # to that spec's k

    @property
    def spec(self) -> Kmv | None:
        """The spec that made this sketch. None for one from bytes or from a set operation."""
        return self._spec if self._is_trimmed else None

    @property
    def hashes(self) -> Words:
        """The hashes kept, sorted and read-only."""
        return self._hashes

    @property
    def theta(self) -> int:
        """The integer below which every hash is kept: 2^63 - 1 while the sketch is exact."""
        return self._theta

    @property
    def seed_hash(self) -> int:
        """The 16 bits that stand for the seed in stored bytes."""
        return self._seed_hash

    @property
    def is_exact(self) -> bool:
        """Whether the sketch still has the hash of every item, so that its count is the true one."""
        return self._theta == MAX_THETA

    @property
    def is_empty(self) -> bool:
        """Whether the set is known to have no item."""
        return self._theta == MAX_THETA and not len(self._hashes)

    @property
    def value(self) -> float:
        """`estimate().value`, without the cost of the interval."""
        return len(self._hashes) / (self._theta / MAX_THETA)

    @property
    def nbytes(self) -> int:
        return self._hashes.nbytes

    def estimate(self, confidence: float = 0.95) -> Estimate:
        """The number of distinct items, and an interval that holds it with at least this chance."""
        confidence = checks.fraction("confidence", confidence)
        if self._theta == MAX_THETA:
            return Estimate(*[float(len(self._hashes))] * 3)
        return bounds.count_estimate(len(self._hashes), self._theta / MAX_THETA, confidence)

    def figures(self) -> tuple[float, ...]:
        return self.estimate()

    def jaccard(self, other: KmvSketch, confidence: float = 0.95) -> Estimate:
        """The share of the union that lies in both sets. For two empty sets it is 1."""
        confidence = checks.fraction("confidence", confidence)
        both = self & other
        if self.is_empty or other.is_empty:
            return Estimate(*[float(self.is_empty and other.is_empty)] * 3)
        shared, theta = len(both._hashes), np.uint64(both._theta)
        union = int(self._hashes.searchsorted(theta) + other._hashes.searchsorted(theta)) - shared
        return Estimate(*[shared / union] * 3) if both.is_exact else bounds.share_estimate(shared, union, confidence)

    def overlap(self, other: KmvSketch, confidence: float = 0.95) -> Estimate:
        """The number of items in both sets. Neither it nor its interval exceeds the `estimate` of either.

        It is closer than `(a & b).estimate()`, by far if most of a small set lies in a large one, because it also
        uses the hashes that only one of the two sketches has room for.
        """
        figures = self._compare(other).overlaps(checks.fraction("confidence", confidence))
        return Estimate(*(column.item() for column in figures))

    def share_in(self, other: KmvSketch, confidence: float = 0.95) -> Estimate:
        """The share of our items that `other` has too. For an empty set it is 0.

        >>> from beam_sketches import Kmv
        >>> Kmv().build([1, 2, 3, 4]).share_in(Kmv().build([4, 5]))
        Estimate(value=0.25, lower=0.25, upper=0.25)
        """
        figures = self._compare(other).shares(checks.fraction("confidence", confidence))
        return Estimate(*(column.item() for column in figures))

    def __or__(self, other: KmvSketch) -> KmvSketch:
        return self._combine(other, sets.union)

    def __and__(self, other: KmvSketch) -> KmvSketch:
        return self._combine(other, sets.intersection)

    def __sub__(self, other: KmvSketch) -> KmvSketch:
        return self._combine(other, sets.difference)

    def to_bytes(self, compress: bool = False) -> bytes:
        """DataSketches' compact Theta: version 3, or with `compress` version 4, which is about a fifth smaller."""
        return theta_format.write(self._hashes, self._theta, self._seed_hash, compress)

    def extras(self) -> bytes:
        return _write_extras(self._spec, self._is_trimmed, self.kind_labels)

    def require_seed(self, seed_hash: int, spec: Kmv | None) -> None:
        """Raise unless this sketch is empty or has this seed, of which only the hash may be known."""
        ours = self._spec
        differs = ours is not spec and ours and spec and (ours.seed, ours.pairwise) != (spec.seed, spec.pairwise)
        if (differs or seed_hash != self._seed_hash) and not self.is_empty:
            raise IncompatibleSketches(
                f"one sketch was made with {_name_seed(seed_hash, spec)} and the other with "
                f"{_name_seed(self._seed_hash, ours)}. Build both with the same seed and the same pairwise="
            )

    def __repr__(self) -> str:
        return f"<KmvSketch of {'' if self.is_exact else 'about '}{self.value:,.0f} distinct items>"

    def _identity(self) -> tuple[Any, ...]:
        return 0 if self.is_empty else self._seed_hash, self._theta, self._hashes.tobytes()

    def _compare(self, other: KmvSketch) -> Pairs:
        shared = len(self._combine(other, sets.intersection)._hashes)
        theta = np.uint64(min(self._theta, other._theta))
        sides = self._hashes, other._hashes
        counts = np.array([*map(len, sides), *(hashes.searchsorted(theta) for hashes in sides), shared], np.int64)
        ours, theirs, our_sample, their_sample, both = counts[:, None]
        our_theta, their_theta = np.array([[self._theta], [other._theta]], np.uint64)
        return Pairs(ours, our_theta, theirs, their_theta, our_sample, their_sample, both)

    def _combine(self, other: KmvSketch, operation: Callable[[Words, Words, int], Words]) -> KmvSketch:
        if not isinstance(other, KmvSketch):
            error = IncompatibleSketches if isinstance(other, Sketch) else TypeError
            hint = ". Use its .distinct" if isinstance(getattr(other, "distinct", None), KmvSketch) else ""
            raise error(f"a KmvSketch combines with another KmvSketch, not with a {type(other).__name__}{hint}")
        if self.is_empty:
            return other if operation is sets.union else self
        if other.is_empty:
            return other if operation is sets.intersection else self
        other.require_seed(self._seed_hash, self._spec)
        item_kinds.require_common(self.kind_labels, other.kind_labels)
        theta = min(self._theta, other._theta)
        hashes = operation(self._hashes, other._hashes, theta)
        hashes.setflags(write=False)
        kinds = self.kind_labels if operation is sets.difference else self.kind_labels | other.kind_labels
        if theta == MAX_THETA and not len(hashes):
            kinds = NO_KINDS
        return KmvSketch(hashes, theta, self._seed_hash, kinds, self._spec or other._spec, False)


def _name_seed(seed_hash: int, spec: Kmv | None) -> str:
    if spec:
        return f"seed {spec.seed}" + (" and pairwise=True" if spec.pairwise else "")
    return f"seed {DEFAULT_SEED}" if seed_hash == DEFAULT_SEED_HASH else f"a seed whose hash is {seed_hash:#06x}"


@functools.lru_cache(256)
def _write_extras(spec: Kmv | None, is_trimmed: bool, kinds: Kinds) -> bytes:
    fields = (spec.k, spec.seed, spec.pairwise) if spec else (0, 0, False)
    return EXTRAS.pack(*fields, is_trimmed) + item_kinds.encode(kinds)
