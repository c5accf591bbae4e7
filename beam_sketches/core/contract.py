"""What every kind of sketch provides. Buffering, checking, grouping and Beam are written once, over these."""

from __future__ import annotations

import abc
import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Generic, Self, TypeVar

import beam_sketches
from beam_sketches.core.accumulator import Accumulator
from beam_sketches.errors import IncompatibleSketches
from beam_sketches.items import kinds as item_kinds
from beam_sketches.items.batches import Batch
from beam_sketches.items.kinds import Kinds
from beam_sketches.jit.kernels import Ints, Words

_KINDS = operator.attrgetter("_kinds")


class Sketch(abc.ABC):
    """A finished sketch: immutable, comparable and hashable."""

    __slots__ = ("_kinds", "_total")
    _kinds: Kinds
    _total: int  # the weight held; 0 in a sketch that takes no weights

    @property
    def kinds(self) -> frozenset[str]:
        """The kinds of item that went in, such as "number" or "(text, date)". Empty if unknown."""
        return item_kinds.describe(self._kinds)

    @property
    @abc.abstractmethod
    def nbytes(self) -> int:
        """About how much memory this holds."""

    @abc.abstractmethod
    def to_bytes(self) -> bytes:
        """The stored form, which `beam_sketches.from_bytes` reads."""

    @abc.abstractmethod
    def context(self) -> bytes:
        """What the stored form leaves out and a pickle or a shuffle must carry."""

    @classmethod
    @abc.abstractmethod
    def with_context(cls, context: bytes, data: bytes) -> Self:
        """The sketch that gave this `context()` and this `to_bytes()`."""

    @abc.abstractmethod
    def maker(self) -> Spec[Any] | None:
        """The spec that made this sketch, if that is known."""

    @abc.abstractmethod
    def _identity(self) -> tuple[Any, ...]:
        """All that takes part in `==`."""

    def __eq__(self, other: object) -> bool:
        return self._identity() == other._identity() if type(other) is type(self) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._identity())

    def __reduce__(self) -> tuple[Any, ...]:
        from beam_sketches import wire

        return wire.unpack, (wire.pack(self),)


S = TypeVar("S", bound=Sketch)


class State(abc.ABC, Generic[S]):
    """What an accumulator holds once it is no longer tiny. All that reaches it has been checked."""

    @abc.abstractmethod
    def add(self, batches: Iterable[Batch]) -> None:
        """Take in the batches, and keep no reference to them."""

    @abc.abstractmethod
    def merge(self, sketch: S) -> None: ...

    def merge_all(self, sketches: Sequence[S]) -> None:
        """`merge` for up to `Spec.merged_at_a_time` sketches, for a state that has a faster way."""
        for sketch in sketches:
            self.merge(sketch)

    @abc.abstractmethod
    def result(self, kinds: Kinds, total: int) -> S:
        """A sketch that shares nothing mutable with this state, whose later results do not change."""

    @abc.abstractmethod
    def copy(self) -> Self: ...

    @property
    @abc.abstractmethod
    def nbytes(self) -> int:
        """About how much memory this holds."""


class Spec(abc.ABC, Generic[S]):
    """Size and seeds, fixed before any item is seen. Equal specs give sketches that merge."""

    sketch_type: ClassVar[type[Sketch]]
    takes_weights: ClassVar[bool] = True
    keeps_values: ClassVar[bool] = False

    def accumulator(self) -> Accumulator[S]:
        """An empty accumulator."""
        return Accumulator(self)

    def build(self, items: Any, weights: Any = None) -> S:
        """The sketch of an iterable or an array of items, with a weight for each if `weights` is given."""
        accumulator = self.accumulator()
        accumulator.update(items, weights)
        return accumulator.result()

    def merge(self, sketches: Iterable[S | bytes]) -> S:
        """The sketch of all that went into these sketches, or into the sketches in these bytes."""
        if isinstance(sketches, bytes | bytearray | memoryview | Sketch):
            raise TypeError("merge takes a collection of sketches. Put a single one in a list")
        accumulator, seen, rest = self.accumulator(), set[Kinds](), map(self.accept, sketches)
        while lot := list(itertools.islice(rest, self.merged_at_a_time)):
            its_kinds = dict.fromkeys(map(_KINDS, lot))
            item_kinds.admit(seen, its_kinds)
            accumulator.absorb_all(lot, its_kinds)
        return accumulator.result()

    def accept(self, sketch: Any) -> S:
        """A sketch, or its bytes, as a sketch that fits this spec."""
        if type(sketch) is not self.sketch_type:
            if isinstance(sketch, (bytes, bytearray, memoryview)):
                sketch = self.load(sketch)
            if type(sketch) is not self.sketch_type:
                error = IncompatibleSketches if isinstance(sketch, Sketch) else TypeError
                raise error(f"expected a {self.sketch_type.__name__} or its bytes, not a {type(sketch).__name__}")
        self.require_match(sketch)  # type: ignore[arg-type]
        return sketch  # type: ignore[return-value]

    def load(self, data: bytes | bytearray | memoryview) -> Sketch:
        return beam_sketches.from_bytes(data, family=self.family_in_use)

    @property
    def merged_at_a_time(self) -> int:
        return 1

    @property
    def family_in_use(self) -> Any:
        """The caller's own hash family, if there is one: code of theirs, which may raise at any batch."""
        return None

    @property
    @abc.abstractmethod
    def item_seed(self) -> int:
        """The seed with which items are hashed."""

    @property
    @abc.abstractmethod
    def exact_limit(self) -> int:
        """The number of distinct items up to which a sketch is no more than their list."""

    def rehash(self, hashes: Words) -> Words:
        """Item hashes as an exact sketch lists them."""
        return hashes

    @abc.abstractmethod
    def exact(self, hashes: Words, weights: Ints, values: Sequence[Any], kinds: Kinds, total: int) -> S:
        """The sketch of at most `exact_limit` items, given by rising hash. The arrays are read-only."""

    @abc.abstractmethod
    def new_state(self) -> State[S]: ...

    @abc.abstractmethod
    def require_match(self, sketch: S) -> None:
        """Raise `IncompatibleSketches`, naming the difference, unless the sketch can be merged in."""
