"""Elements of any shape -> a sketch for each slot and key.

A slot stands for an element's windows. It is None where there is only the global window.
"""

import contextlib
import functools
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, TypeAlias

import pyarrow as pa

from beam_sketches.groups import Groups
from beam_sketches.items.batches import LIST_ROWS
from beam_sketches.items.columns import is_array, size_of
from beam_sketches.items.values import PLAIN
from beam_sketches.protocols import Spec
from beam_sketches.transforms import keys
from beam_sketches.transforms.fields import TABLES, Fields, names_in, split_pair
from beam_sketches.transforms.periods import Periods, times_of

_TABLE_ROWS = 1 << 20  # grouped at a time
_SMALL_CHUNK = 1 << 15  # smaller chunks are joined first, since each costs a look-up of all its keys
_BUFFER_BYTES = 4 << 20
_FIRST_LIMIT = 256
MAY_WAIT = PLAIN | {tuple}  # types that are never a batch or a row

Full: TypeAlias = Iterable[Groups[Any]]


class Collector:
    """Single rows wait in `keys`, `items` and `weights`. A `DoFn` may append items of `MAY_WAIT` to these itself.

    Where a method returns groups, these no longer fit here, and the caller must go through them.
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
        self._is_paired, self._is_bare, self._slotted = fields.is_paired, fields.is_bare, slotted
        self.keys: list[Hashable] = []  # may be left short if every key is None
        self.items: list[Any] = []
        self.weights: list[Any] = []
        self.limit = _FIRST_LIMIT  # rows that may wait; it grows once they have proved small

    def add(self, slot: Hashable, element: Any) -> Full | None:
        """Add a row, an array or a table, with the key before it if there is one."""
        key, item, weight = None, element, 1
        if self._is_paired:
            key, item = split_pair(element, "(key, item)")
        if not (self._is_bare and type(item) in MAY_WAIT):
            fields = self._fields
            if type(item) in TABLES:
                return self.add_table(slot, key, item)
            field_key, item, field_weight = fields.read(item)
            if fields.key is not None:
                key = field_key
            if fields.weighted:
                weight = field_weight
            if type(item) not in MAY_WAIT and is_array(type(item)):
                self._groups.add_to_key((slot, key) if self._slotted else key, item, weight)
                return self._overflow()
            if fields.weighted:
                self.weights.append(weight)
        self.keys.append((slot, key) if self._slotted else key)
        self.items.append(item)
        return None if len(self.items) < self.limit else self.flush()

    def add_table(self, slot: Hashable, key: Hashable, table: Any, periods: Periods | None = None) -> Full:
        """With `periods`, each row's slot is the span of its period."""
        items, weights = self._fields.columns(table)
        if self._fields.key is None and periods is None:
            self._groups.add_to_key((slot, key) if self._slotted else key, items, 1 if weights is None else weights)
            yield from self._overflow() or ()
            return
        for batch in _record_batches(table.select(self._fields.names)):
            numbers, its_keys = self._keys_of(batch, slot, key, periods)
            self._groups.add_rows(self._groups.number(its_keys)[numbers], *self._fields.columns(batch))
            yield from self._overflow() or ()

    def flush(self) -> Full | None:
        self._hash_rows()
        return self._overflow()

    def take_all(self) -> Full:
        """All that is held, by key, or with slots by `(slot, key)`."""
        self._hash_rows()
        groups, self._groups = self._groups, self._new_groups()
        return [groups]

    def clear(self) -> None:
        self._groups = self._new_groups()
        del self.keys[:], self.items[:], self.weights[:]

    def _overflow(self) -> Full | None:
        return self.take_all() if self._groups.is_full else None

    def _hash_rows(self) -> None:
        # The lists are emptied in place, since a DoFn holds them, and copied, since a batch may keep its values.
        items, weights = self.items.copy(), self.weights.copy() if self._fields.weighted else None
        if not items:
            return
        keys = self.keys or [None]
        numbers = self._groups.number(keys)
        if (numbers == numbers[0]).all():
            self._groups.add_to_key(keys[0], items, weights or 1)
        else:
            self._groups.add_rows(numbers, items, weights)
        self.limit = max(16, min(LIST_ROWS, _BUFFER_BYTES * len(items) // size_of(items)))
        del self.keys[:], self.items[:], self.weights[:]

    def _keys_of(self, batch: Any, slot: Hashable, key: Hashable, periods: Periods | None) -> tuple[Any, Any]:
        """A number for each row, and the key that each number stands for."""
        columns = [batch[name] for name in names_in(self._fields.key)]
        times = times_of(batch[self._fields.time]) if periods else None
        labels = [] if periods is None or times is None else [pa.array(periods.label(times))]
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
        return numbers, ((slot, key) for key in found) if self._slotted else found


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
