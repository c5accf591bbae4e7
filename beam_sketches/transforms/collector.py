"""Elements of any shape -> a sketch for each slot and key.

A slot stands for an element's windows. It is None where there is only the global window.
"""

import contextlib
import functools
import itertools
import operator
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator
from typing import Any, TypeAlias

import pyarrow as pa

from beam_sketches.core.spec import Spec
from beam_sketches.items.batches import LIST_ROWS
from beam_sketches.items.columns import is_array, size_of
from beam_sketches.items.values import PLAIN
from beam_sketches.jit.kernels import Ints
from beam_sketches.periods.period import Period
from beam_sketches.periods.times import times_of
from beam_sketches.transforms import keys
from beam_sketches.transforms.fields import TABLES, Fields, names_in, split_pair
from beam_sketches.transforms.groups import Groups

_TABLE_ROWS = 1 << 20  # grouped at a time
_SMALL_CHUNK = 1 << 15  # smaller chunks are joined first, since each costs a look-up of all its keys
_BUFFER_BYTES = 4 << 20
_FIRST_LIMIT = 256
_MAY_WAIT = PLAIN | {tuple}  # types that are never a batch or a row

Full: TypeAlias = Iterable[Groups[Any]]


class Collector:
    """Single rows wait in lists, to be hashed together.

    What no longer fits here comes back as groups, which the caller must go through.
    """

    def __init__(
        self,
        spec: Spec[Any],
        fields: Fields,
        observer: Callable[[int, int], None] | None,
        slotted: bool = False,
    ) -> None:
        self._new_groups = functools.partial(Groups, spec, observer)
        self._groups = self._new_groups()
        self._fields = fields
        self._slotted = slotted
        self._slots: list[Hashable] = [None]  # of each run of waiting rows; the last is for the next elements
        self._run_starts = [0]
        self._keys: list[Hashable] = []  # means nothing unless the sketches are by key
        self._items: list[Any] = []
        self._weights: list[Any] = []
        self._limit = _FIRST_LIMIT  # rows that may wait; it grows once they have proved small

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

    def move_to(self, slot: Hashable) -> None:
        """The next elements belong to this slot."""
        if self._run_starts[-1] == len(self._items):
            self._slots[-1] = slot
        else:
            self._slots.append(slot)
            self._run_starts.append(len(self._items))

    def add_table(self, key: Hashable, table: Any, periods: Period | None = None) -> Full:
        """With `periods`, each row's slot is the span of its period."""
        items, weights = self._fields.columns(table)
        if self._fields.key is None and periods is None:
            self._groups.add_to_key(self._in_slot(key), items, 1 if weights is None else weights)
            yield from self._overflow() or ()
            return
        for batch in _record_batches(table.select(self._fields.names)):
            numbers, its_keys = self._keys_of(batch, key, periods)
            self._groups.add_rows(self._groups.number(its_keys)[numbers], *self._fields.columns(batch))
            yield from self._overflow() or ()

    def take_all(self) -> Full:
        """All that is held, by key, or with slots by `(slot, key)`."""
        self._hash_rows()
        groups, self._groups = self._groups, self._new_groups()
        return [groups]

    def clear(self) -> None:
        self._groups = self._new_groups()
        self._forget_rows()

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
                if type(row) in TABLES:
                    full = self.add_table(key, row)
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
                self._groups.add_to_key(self._in_slot(key), item, weight if weighted else 1)
                full = self._overflow()
                continue
            their_keys.append(key)
            items.append(item)
            if weighted:
                weights.append(weight)
            full = None
            if len(items) >= self._limit:
                self._hash_rows()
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
        return self.take_all() if self._groups.is_full else None

    def _in_slot(self, key: Hashable) -> Hashable:
        return (self._slots[-1], key) if self._slotted else key

    def _hash_rows(self) -> None:
        # The lists are emptied in place, since the loops hold them, and copied, since a batch may keep its values.
        items, weights = self._items.copy(), self._weights.copy() if self._fields.weighted else None
        if not items:
            return
        if not self._fields.per_key and len(self._slots) == 1:
            self._groups.add_to_key(self._in_slot(None), items, weights or 1)
        else:
            self._groups.add_rows(self._number_rows(), items, weights)
        self._limit = max(16, min(LIST_ROWS, _BUFFER_BYTES * len(items) // size_of(items)))
        self._forget_rows()

    def _number_rows(self) -> Ints:
        if not self._slotted:
            return self._groups.number(self._keys)
        lengths = map(operator.sub, [*self._run_starts[1:], len(self._items)], self._run_starts)
        slots = itertools.chain.from_iterable(map(itertools.repeat, self._slots, lengths))
        their_keys = self._keys if self._fields.per_key else itertools.repeat(None)
        return self._groups.number(zip(slots, their_keys, strict=False))

    def _forget_rows(self) -> None:
        del self._keys[:], self._items[:], self._weights[:], self._slots[:-1], self._run_starts[1:]

    def _keys_of(self, batch: Any, key: Hashable, periods: Period | None) -> tuple[Any, Any]:
        """A number for each row, and the key that each number stands for."""
        columns = [batch[name] for name in names_in(self._fields.key)]
        times = times_of(batch[self._fields.time]) if periods else None
        labels = [] if periods is None or times is None else [pa.array(periods.starts(times))]
        numbers, rows = keys.group_rows(columns + labels)
        parts = [keys.key_values(column, rows) for column in columns]
        found: Any = [key] * len(rows)
        if parts:
            found = parts[0] if isinstance(self._fields.key, str) else zip(*parts, strict=True)
        if periods is not None and times is not None:
            its_labels, spans = labels[0].to_numpy()[rows].tolist(), {}
            for label, time in dict(zip(its_labels, times[rows].tolist(), strict=True)).items():
                spans[label] = periods.span(time)
            return numbers, zip(map(spans.__getitem__, its_labels), found, strict=True)
        return numbers, map(self._in_slot, found) if self._slotted else found


def drain(full: Full) -> Iterator[tuple[Any, Any]]:
    """Each key with its sketch."""
    return itertools.chain.from_iterable(map(Groups.drain, full))


def _record_batches(table: Any) -> Iterator[Any]:
    if isinstance(table, pa.RecordBatch):
        table = pa.Table.from_batches([table])
    if len(table) < _SMALL_CHUNK * (max(column.num_chunks for column in table.columns) - 1):
        with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # dictionaries that do not unite
            table = table.combine_chunks()
    return filter(len, table.to_batches(_TABLE_ROWS))
