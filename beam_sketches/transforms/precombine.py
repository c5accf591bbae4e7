"""`DoFn`s that turn a bundle into `(key, sketch)` pairs before the shuffle.

Beam's own pre-combining keeps 100,000 accumulators whatever they weigh, and cannot split a table. These hold a
bounded number of bytes. There is one for each way of finding an element's windows, because every parameter of
`process`, and every call inside it, is paid for by each element.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindow, GlobalWindows
from apache_beam.utils.timestamp import Timestamp
from apache_beam.utils.windowed_value import WindowedValue

from beam_sketches.items.values import PLAIN
from beam_sketches.protocols import Spec
from beam_sketches.transforms import keys, metrics
from beam_sketches.transforms.collector import Collector
from beam_sketches.transforms.fields import TABLES, Fields, split_pair
from beam_sketches.transforms.periods import Periods, time_of

_GLOBAL = (GlobalWindow(),)


class _PreCombine(beam.DoFn):
    slotted = False

    def __init__(self, spec: Spec[Any], fields: Fields) -> None:
        super().__init__()
        self._spec = spec
        self._fields = fields

    def start_bundle(self) -> None:
        self._collector = Collector(self._spec, self._fields, metrics.report, self.slotted)
        self._keys, self._items = self._collector.keys, self._collector.items
        self._limit = self._collector.limit
        self._is_bare, self._is_paired = self._fields.is_bare, self._fields.is_paired

    def finish_bundle(self) -> Any:
        return self._output(self._collector.drain())

    def _add(self, slot: Any, element: Any) -> Any:
        key, row = split_pair(element, "(key, item)") if self._is_paired else (None, element)
        if self._is_bare and type(row) in PLAIN:
            self._keys.append((slot, key) if self.slotted else key)
            self._items.append(row)
            return self._flush() if len(self._items) >= self._limit else None
        drained = self._collector.add(slot, key, row)
        return drained and self._output(drained)

    def _flush(self) -> Any:
        drained = self._collector.flush()
        self._limit = self._collector.limit
        return drained and self._output(drained)

    def _output(self, drained: Iterable[Any]) -> Iterator[Any]:
        raise NotImplementedError

    def _key(self, key: Any) -> Any:
        return key if self._fields.key is None else keys.to_shuffle(key)


class InGlobalWindow(_PreCombine):
    def process(self, element: Any) -> Any:
        return self._add(None, element)

    def _output(self, drained: Iterable[Any]) -> Iterator[Any]:
        if self._fields.key is not None:
            drained = ((keys.to_shuffle(key), sketch) for key, sketch in drained)
        # Not a plain iterator: Beam's runtime type check would use that up, and then emit nothing.
        yield from map(GlobalWindows.windowed_value_at_end_of_window(None).with_value, drained)


class ItemsInGlobalWindow(InGlobalWindow):
    def process(self, element: Any) -> Any:
        if type(element) not in PLAIN:
            return self._add(None, element)
        items = self._items
        items.append(element)
        return self._flush() if len(items) >= self._limit else None


class PairsInGlobalWindow(InGlobalWindow):
    def process(self, element: Any) -> Any:
        if type(element) is tuple and len(element) == 2:
            key, item = element
            if type(item) in PLAIN:
                items = self._items
                items.append(item)
                self._keys.append(key)
                return self._flush() if len(items) >= self._limit else None
        return self._add(None, element)


class InGivenWindows(_PreCombine):
    """Elements with the same set of windows share a sketch. `Unwrap` must follow."""

    slotted = True

    def start_bundle(self) -> None:
        super().start_bundle()
        self._slots: dict[Any, int] = {}
        self._windows: Any = None
        self._slot = -1

    def process(self, element: Any, value: Any = beam.DoFn.WindowedValueParam) -> Any:
        windows = tuple(value.windows)
        if windows != self._windows:
            if not windows:  # a WindowFn may assign none
                return ()
            self._windows, self._slot = windows, self._slots.setdefault(windows, len(self._slots))
        return self._add(self._slot, element)

    def finish_bundle(self) -> Any:
        for wrapped in super().finish_bundle():
            yield WindowedValue(wrapped, wrapped[0].max_timestamp(), wrapped[:1])

    def _output(self, drained: Iterable[Any]) -> Iterator[Any]:
        windows: list[Any] = []
        for (slot, key), sketch in drained:
            windows = windows or list(self._slots)
            yield self._windows[0], windows[slot], self._key(key), sketch


class Unwrap(beam.DoFn):
    """Puts each sketch into its own windows.

    `InGivenWindows` cannot: when `process` names windows while its element has n of them, Beam repeats each
    n times. So the sketch rides in that element's windows, and is taken from just one of them here.
    """

    def process(self, wrapped: Any, window: Any = beam.DoFn.WindowParam) -> Any:
        carrier, windows, key, sketch = wrapped
        if window == carrier:
            yield WindowedValue((key, sketch), min(w.max_timestamp() for w in windows), windows)


class InPeriods(_PreCombine):
    """Stamps each sketch with a time in its period, for a `WindowInto` to follow. Takes the global window."""

    slotted = True

    def __init__(self, spec: Spec[Any], fields: Fields, periods: Periods) -> None:
        super().__init__(spec, fields)
        self._periods = periods
        self._span = (0, 0)

    def process(self, element: Any, value: Any = beam.DoFn.WindowedValueParam) -> Any:
        if self._fields.time is None:
            micros = value.timestamp_micros  # TimestampParam would build an object, at five times the cost of all else
        else:
            key, row = self._fields.split(element)
            if type(row) in TABLES:
                return self._output(self._collector.add_table(None, key, row, self._periods))
            micros = time_of(self._fields.read_time(row))
        if not self._span[0] <= micros < self._span[1]:
            self._span = self._periods.span(micros)
        return self._add(self._span, element)

    def _output(self, drained: Iterable[Any]) -> Iterator[Any]:
        for ((start, end), key), sketch in drained:
            # The last millisecond: runners keep no finer times, and no element's time moves backwards.
            yield WindowedValue((self._key(key), sketch), Timestamp(micros=max(start, end - 1000)), _GLOBAL)
