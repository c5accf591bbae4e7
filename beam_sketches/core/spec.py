"""What users call on every spec."""

import functools
import itertools
import operator
from collections.abc import Iterable
from typing import Any, ClassVar, Generic

from beam_sketches import registry
from beam_sketches.core.accumulator import Accumulator
from beam_sketches.core.algorithm import Algorithm
from beam_sketches.core.sketch import S, Sketch
from beam_sketches.items import kinds

_KINDS = operator.attrgetter("kind_labels")


class Spec(Generic[S]):
    """Size and seeds, fixed before any item is seen. Equal specs give sketches that merge."""

    type_name: ClassVar[str]

    def accumulator(self) -> Accumulator[S]:
        """An empty accumulator."""
        return Accumulator(self.algorithm)

    def build(self, items: Any, weights: Any = None) -> S:
        """The sketch of an iterable or an array of items, with a weight for each if `weights` is given."""
        accumulator = self.accumulator()
        accumulator.update(items, weights)
        return accumulator.result()

    def merge(self, sketches: Iterable[S | bytes]) -> S:
        """The sketch of all that went into these sketches, or into the sketches in these bytes."""
        if isinstance(sketches, bytes | bytearray | memoryview | Sketch):
            raise TypeError("merge takes a collection of sketches. Put a single one in a list")
        accumulator, seen, rest = self.accumulator(), set[kinds.Kinds](), map(self.algorithm.accept, sketches)
        while some := list(itertools.islice(rest, self.algorithm.merged_at_a_time)):
            their_kinds = dict.fromkeys(map(_KINDS, some))
            kinds.admit(seen, their_kinds)
            accumulator.absorb_all(some, their_kinds)
        return accumulator.result()

    @functools.cached_property
    def algorithm(self) -> Algorithm[S]:
        """How sketches of this spec are built, merged and read. It is for the library, not for users."""
        return registry.algorithm_named(self.type_name)(self)  # type: ignore[no-any-return]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "algorithm"}
