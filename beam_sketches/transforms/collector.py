"""Elements of any shape -> a sketch for each slot and key."""

import itertools
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np

from beam_sketches.items import arrow
from beam_sketches.items.batches import LIST_ROWS
from beam_sketches.items.columns import is_array, size_of
from beam_sketches.items.values import PLAIN
from beam_sketches.periods.times import INSTANT
from beam_sketches.tables.frames import is_frame_type
from beam_sketches.transforms.fields import Fields, names_in, slices_of_frame, split_pair
from beam_sketches.transforms.held import Held, Holding, Slot

_BUFFER_BYTES = 4 << 20
_FIRST_LIMIT = 256
# A stream's bundles are small, and a grouping costs as much to start and finish as about this many accumulators.
_FEW_KEYS, _FEW_ROWS = 12, 2048
_MAY_WAIT = PLAIN | {tuple}  # types that are never a batch or a row

Full: TypeAlias = Iterable[Held]


class Collector:
    """Single rows wait in lists, to be hashed together.

    Once the sketches take more than `budget` bytes they are handed back, and the caller must go through them.
    """

    def __init__(self, holding: Holding, fields: Fields, budget: int) -> None:
        self._holding, self._fields, self._budget = holding, fields, budget
        self._held = Held(holding)
        self._slots: list[Slot] = [None]  # of each run of waiting rows; the last is for the next elements
        self._run_starts = [0]
        self._keys: list[Hashable] = []  # These mean nothing unless the sketches are by key.
        self._items: list[Any] = []
        self._weights: list[Any] = []
        self._limit = _FIRST_LIMIT  # So many rows may wait. It grows once they have proved small.

    def intake(self, output: Callable[[Full], Any]) -> Callable[[Any], Any]:
        """A function that takes an element, and returns None or `output` of what no longer fits.

        It is the `send` of a generator, which keeps its variables from one element to the next and costs half of
        what a method does. An error ends it.
        """
        loop = self._elements(output)
        if self._fields.is_bare:
            next(loop)
            loop = (self._pair_loop if self._fields.per_key else self._item_loop)(loop.send)
        next(loop)
        return loop.send

    def move_to(self, slot: Slot) -> None:
        """The next elements belong to this slot."""
        if self._run_starts[-1] == len(self._items):
            self._slots[-1] = slot
        else:
            self._slots.append(slot)
            self._run_starts.append(len(self._items))

    def add_frame(self, key: Hashable, frame: Any, by_time: bool = False) -> Full:
        """Add a table or a data frame. With `by_time`, each row's slot is the period of its `time=` column."""
        fields = self._fields
        for part in slices_of_frame(frame):
            keys, items, weights, times = fields.columns(part)
            if keys:
                times = times if by_time else self._times(self._slots[-1:], [len(part)])
                self._held.add_columns(names_in(fields.key), isinstance(fields.key, tuple), keys, items, weights, times)
            elif by_time:
                self._held.add_to_periods(key, items, weights, times)
            else:
                self._held.add_to_key(self._slots[-1], key, items, 1 if weights is None else weights)
            yield from self._overflow() or ()

    def take_all(self) -> Full:
        self._add_waiting()
        held, self._held = self._held, Held(self._holding)
        return [held]

    def clear(self) -> None:
        self._held = Held(self._holding)
        self._forget_waiting()

    def _elements(self, output: Callable[[Full], Any]) -> Generator[Any, Any, None]:
        """Takes a row, an array or a table, with the key before it if there is one."""
        fields, their_keys, items, weights = self._fields, self._keys, self._items, self._weights
        is_paired, is_bare, weighted = fields.is_paired, fields.is_bare, fields.weighted
        has_key_field, full = fields.key is not None, None
        key = weight = row_type = read = None
        while True:
            item = row = yield full and output(full)
            if is_paired:
                key, row = split_pair(row, "(key, item)")
                item = row
            if type(row) is not row_type:
                if is_frame_type(type(row)):
                    full = self.add_frame(key, row)
                    continue
                row_type, read = type(row), fields.reader(row)
            if not is_bare:
                try:
                    field_key, item, weight = read(row)  # type: ignore[misc]
                except (KeyError, AttributeError):
                    fields.require_in(row)
                    raise
                if has_key_field:
                    key = field_key
            if type(item) not in _MAY_WAIT and is_array(type(item)):
                self._held.add_to_key(self._slots[-1], key, item, weight if weighted else 1)
                full = self._overflow()
                continue
            their_keys.append(key)
            items.append(item)
            if weighted:
                weights.append(weight)
            full = None
            if len(items) >= self._limit:
                self._add_waiting()
                full = self._overflow()

    # For the two commonest shapes, every bytecode shows in a job's time. These loops look first for the type that
    # waited last. They pass any unusual element on to `_elements`, and also the one that fills the buffer.

    def _item_loop(self, otherwise: Callable[[Any], Any]) -> Generator[Any, Any, None]:
        items, usual = self._items, int
        element = yield
        while True:
            for _ in itertools.repeat(None, self._limit - len(items) - 1):
                if type(element) is not usual and type(element) not in _MAY_WAIT:
                    break
                items.append(element)
                element = yield
            usual = type(items[-1]) if items else usual
            element = yield otherwise(element)

    def _pair_loop(self, otherwise: Callable[[Any], Any]) -> Generator[Any, Any, None]:
        their_keys, items, usual = self._keys, self._items, int
        element = yield
        while True:
            for _ in itertools.repeat(None, self._limit - len(items) - 1):
                match element:
                    case (key, item) if type(item) is usual or type(item) in _MAY_WAIT:
                        their_keys.append(key)
                        items.append(item)
                        element = yield
                    case _:
                        break
            usual = type(items[-1]) if items else usual
            element = yield otherwise(element)

    def _overflow(self) -> Full | None:
        return self.take_all() if self._held.nbytes > self._budget else None

    def _add_waiting(self) -> None:
        # The lists are emptied in place, since the loops hold them, and copied, since a batch may keep its values.
        items, weights = self._items.copy(), self._weights.copy() if self._fields.weighted else None
        if not items:
            return
        keys, per_key, slot = self._keys, self._fields.per_key, self._slots[0]
        if len(self._slots) == 1 and not per_key:
            self._held.add_to_key(slot, None, items, weights or 1)
        elif len(self._slots) == 1 and len(keys) <= _FEW_ROWS and len(set(keys)) <= _FEW_KEYS:
            self._held.add_key_by_key(slot, keys, items, weights)
        else:
            times = self._times(self._slots, np.diff([*self._run_starts, len(items)]))
            if per_key:
                self._held.add_rows(keys, items, weights, times)
            else:
                self._held.add_to_periods(None, items, weights, times)
        self._limit = max(16, min(LIST_ROWS, _BUFFER_BYTES * len(items) // size_of(items)))
        self._forget_waiting()

    def _times(self, slots: list[Slot], lengths: Any) -> Any:
        """The slots of some runs of rows as a column of times, or None if there are no slots."""
        return arrow.from_numpy(np.array(slots).repeat(lengths), INSTANT) if self._holding.periods else None

    def _forget_waiting(self) -> None:
        del self._keys[:], self._items[:], self._weights[:], self._slots[:-1], self._run_starts[1:]


def drain(full: Full) -> Iterator[tuple[Any, Any, Any]]:
    """`(slot, key, sketch)` for all that was held."""
    return itertools.chain.from_iterable(map(Held.sketches, full))
