"""The one accumulator, which serves every kind of sketch."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from beam_sketches.core import small
from beam_sketches.items import kinds
from beam_sketches.items.batches import Batch, batches, make_batch
from beam_sketches.items.columns import is_array
from beam_sketches.items.values import PLAIN, check_item
from beam_sketches.items.weights import one_weight, require_room

if TYPE_CHECKING:
    from beam_sketches.core.contract import Sketch, Spec, State

S = TypeVar("S", bound="Sketch")

BUFFER = 2048  # single items that wait to be hashed together
# Waiting items are not yet in the total. A buffer of weights below _LIGHT cannot take a total that is
# below _HEAVY_TOTAL past its limit; any other item is counted at once, so that its own call raises.
_LIGHT = 2**50
_HEAVY_TOTAL = 2**62
_ONE = 1


class Accumulator(Generic[S]):
    """One worker's partial state. A call that raises leaves it as it was.

    It starts as a reference to one small sketch, and makes its working state only when a second thing arrives.

    >>> from beam_sketches import CountMin
    >>> accumulator = CountMin().accumulator()
    >>> accumulator.add("a", 5)
    >>> accumulator.update(["a", "b"])
    >>> accumulator.result().query("a")
    6
    """

    __slots__ = (
        "_kinds",
        "_only",
        "_state",
        "_total",
        "_weights",
        "buffer",
        "buffer_limit",
        "observer",
        "spec",
    )

    def __init__(self, spec: Spec[S], observer: Callable[[int, int], None] | None = None) -> None:
        self.spec = spec
        self.observer = observer  # is told how many rows were counted and how many were missing
        self.buffer: list[Any] = []
        self.buffer_limit = BUFFER
        self._weights: list[int | None] | None = None  # of the buffer's first items; the others weigh 1
        self._only: S | None = None
        self._state: State[S] | None = None
        self._kinds = kinds.NO_KINDS
        self._total = 0

    def add(self, item: Any, weight: Any = 1) -> None:
        """Add one item. An array is a batch of items, and takes an array of weights or one for all."""
        if type(item) not in PLAIN:
            if is_array(type(item)):
                self.add_batch(item, weight)
                return
            check_item(item)
        if weight is not _ONE:
            self._require_weights()
            if type(weight) is not int or not 0 <= weight < _LIGHT:
                weight = one_weight(weight)
                if weight is not None and weight >= _LIGHT:
                    self.update([item], [weight])
                    return
            self._padded_weights().append(weight)
        self.buffer.append(item)
        if len(self.buffer) >= self.buffer_limit:
            self.flush()

    def add_batch(self, items: Any, weight: Any = 1) -> None:
        """Add a list or an array of items, with a list or an array of weights, or one weight for all."""
        is_column = isinstance(weight, list) or is_array(type(weight))
        self.update(items, None if weight is _ONE else weight if is_column else [weight] * len(items))

    def update(self, items: Any, weights: Any = None) -> None:
        """Add an iterable or an array of items, with a weight for each if `weights` is given."""
        if weights is not None:
            self._require_weights()
        self.flush()
        self._take_all_or_none(batches(items, weights, self.spec.item_seed, self.spec.keeps_values))

    def merge(self, sketch: S | bytes) -> None:
        """Add all that went into a sketch, given as it is or as bytes."""
        accepted = self.spec.accept(sketch)
        self.flush()
        kinds.require_common(self._kinds, accepted._kinds)
        self.absorb(accepted)

    def result(self) -> S:
        """The sketch of everything so far. Adding may go on, and does not change it."""
        if self.buffer:
            self.flush()
        if self._state is not None:
            return self._state.result(self._kinds, self._total)
        return small.empty(self.spec) if self._only is None else self._only

    def absorb(self, sketch: S) -> None:
        """Merge a part of the same stream: a sketch that is known to fit, whatever its kinds."""
        if self.buffer:
            self.flush()
        if sketch._total:
            require_room(self._total + sketch._total)
        if self._state is not None:
            self._state.merge(sketch)
        elif self._only is None and ((maker := sketch.maker()) is self.spec or maker == self.spec):
            self._only = sketch
        else:
            self._open().merge(sketch)
        self._note(sketch._kinds, sketch._total)

    def absorb_all(self, sketches: list[S], their_kinds: Iterable[kinds.Kinds]) -> None:
        if len(sketches) == 1:
            self.absorb(sketches[0])
            return
        self.flush()
        total = sum(sketch._total for sketch in sketches) if self.spec.takes_weights else 0
        require_room(self._total + total)
        self._open().merge_all(sketches)
        self._note(kinds.NO_KINDS.union(*their_kinds), total)

    def take(self, batch: Batch) -> None:
        """Add rows that are hashed already."""
        self._take_all_or_none(iter([batch]))

    def flush(self) -> None:
        """Hash the items that wait."""
        if self.buffer:
            weights = self._weights and self._padded_weights()
            try:
                self.take(make_batch(self.buffer, weights, self.spec.item_seed))
            except BaseException:
                if self.buffer_limit == 0:  # the buffer holds only the item that was just refused
                    self.buffer, self._weights = [], None
                raise
            self.buffer, self._weights = [], None

    @property
    def nbytes(self) -> int:
        """About how much memory this holds."""
        held = self._state or self._only
        return 512 + 64 * len(self.buffer) + (held.nbytes if held else 0)

    def __reduce__(self) -> tuple[Any, ...]:
        from beam_sketches import wire

        return wire.unpack_accumulator, (wire.pack(self.result()),)

    def _take_all_or_none(self, stream: Iterator[Batch]) -> None:
        """Read ahead until that costs as much as a copy of the state; only a longer stream needs the copy."""
        ahead, size, total = [], 0, self._total
        for batch in stream:
            ahead.append(batch)
            size, total = size + batch.hashes.nbytes, total + batch.total
            if len(ahead) > 1 and size > self.nbytes:
                break
        else:
            require_room(total)
            if self.spec.family_in_use is None:
                self._take(ahead, ())
                return
        before = self._only, self._state and self._state.copy(), self._kinds, self._total, self.buffer_limit
        try:
            self._take(ahead, stream)
        except BaseException:
            self._only, self._state, self._kinds, self._total, self.buffer_limit = before
            raise

    def _take(self, ahead: list[Batch], rest: Iterable[Batch]) -> None:
        if not ahead:
            return
        is_empty = self._only is None and self._state is None
        if is_empty and len(ahead) == 1 and len(ahead[0].hashes) <= small.limit(self.spec):
            self._only = small.sketch(self.spec, self._noted(ahead[0]))
        else:
            self._open().add(map(self._noted, itertools.chain(ahead, rest)))

    def _noted(self, batch: Batch) -> Batch:
        require_room(self._total + batch.total)
        self._note(frozenset(batch.kinds), batch.total)
        if self.observer:
            self.observer(len(batch.hashes), batch.missing)
        return batch

    def _note(self, new_kinds: kinds.Kinds, weight: int) -> None:
        if not new_kinds <= self._kinds:
            self._kinds = self._kinds | new_kinds if self._kinds else new_kinds
        if weight:
            self._total += weight
            if self._total >= _HEAVY_TOTAL:
                self.buffer_limit = 0

    def _open(self) -> State[S]:
        if self._state is None:
            state = self.spec.new_state()
            if self._only is not None:
                state.merge(self._only)
            self._only, self._state = None, state
        return self._state

    def _padded_weights(self) -> list[int | None]:
        weights = self._weights = self._weights or []
        if len(weights) < len(self.buffer):
            weights += [1] * (len(self.buffer) - len(weights))
        return weights

    def _require_weights(self) -> None:
        if not self.spec.takes_weights:
            raise TypeError(f"{type(self.spec).__name__} counts distinct items and takes no weights")
