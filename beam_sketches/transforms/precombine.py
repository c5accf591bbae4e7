"""`DoFn`s that turn a bundle into `(key, sketch)` pairs before the shuffle.

Beam's own pre-combining keeps 100,000 accumulators whatever they weigh, and cannot split a table. These hold a
bounded number of bytes. There is one for each way of finding an element's windows, because every parameter of
`process`, and every call inside it, is paid for by each element.
"""

from collections.abc import Callable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindow, GlobalWindows
from apache_beam.utils.timestamp import Timestamp
from apache_beam.utils.windowed_value import WindowedValue

from beam_sketches.core.spec import Spec
from beam_sketches.periods.period import Period
from beam_sketches.periods.times import time_of
from beam_sketches.transforms import keys, metrics
from beam_sketches.transforms.collector import Collector, Full, drain
from beam_sketches.transforms.fields import TABLES, Fields

_GLOBAL = (GlobalWindow(),)


class _PreCombine(beam.DoFn):
    def __init__(self, spec: Spec[Any], fields: Fields) -> None:
        super().__init__()
        self._spec = spec
        self._fields = fields

    def start_bundle(self) -> None:
        self._collector = Collector(self._spec, self._fields, metrics.report, slotted=True)
        self._take = self._collector.intake(self._output)

    def finish_bundle(self) -> Any:
        return self._output(self._collector.take_all())

    def _output(self, full: Full) -> Iterator[Any]:
        raise NotImplementedError

    def _key(self, key: Any) -> Any:
        return key if self._fields.key is None else keys.to_shuffle(key)


class InGlobalWindow(_PreCombine):
    """Gives `(key, sketch)` pairs, or what `pack` makes of the groups.

    `process` is the collector's intake itself, which Beam fetches once. It never reuses a `DoFn` that has raised.
    """

    def __init__(self, spec: Spec[Any], fields: Fields, pack: Callable[[Any], Iterator[Any]] | None = None) -> None:
        super().__init__(spec, fields)
        self._pack = pack
        self._collector = Collector(spec, fields, metrics.report)
        self.process = self._collector.intake(self._output)

    def __reduce__(self) -> tuple[Any, ...]:
        return InGlobalWindow, (self._spec, self._fields, self._pack)

    def _process_argspec_fn(self) -> Any:
        return _takes_an_element  # Beam's runtime type check would pickle `process` to learn this

    def start_bundle(self) -> None:
        self._collector.clear()

    def _output(self, full: Full) -> Iterator[Any]:
        # Not a plain iterator: Beam's runtime type check would use that up, and then emit nothing.
        at_end = GlobalWindows.windowed_value_at_end_of_window(None).with_value
        for groups in full:
            pairs = self._pack(groups) if self._pack else ((self._key(key), sketch) for key, sketch in groups.drain())
            yield from map(at_end, pairs)


def _takes_an_element(element: Any) -> None:
    pass


class InGivenWindows(_PreCombine):
    """Elements with the same set of windows share a sketch. `Unwrap` must follow."""

    def start_bundle(self) -> None:
        super().start_bundle()
        self._slots: dict[Any, int] = {}
        self._windows: Any = None

    def process(self, element: Any, value: Any = beam.DoFn.WindowedValueParam) -> Any:
        windows = value.windows
        if windows != self._windows:
            if not windows:  # a WindowFn may assign none
                return ()
            self._windows = windows[:]
            self._collector.move_to(self._slots.setdefault(tuple(windows), len(self._slots)))
        return self._take(element)

    def finish_bundle(self) -> Any:
        for wrapped in super().finish_bundle():
            yield WindowedValue(wrapped, wrapped[0].max_timestamp(), wrapped[:1])

    def _output(self, full: Full) -> Iterator[Any]:
        windows: list[Any] = []
        for (slot, key), sketch in drain(full):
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

    def __init__(self, spec: Spec[Any], fields: Fields, periods: Period) -> None:
        super().__init__(spec, fields)
        self._periods = periods

    def start_bundle(self) -> None:
        super().start_bundle()
        self._span = (0, 0)

    def process(self, element: Any, value: Any = beam.DoFn.WindowedValueParam) -> Any:
        if self._fields.time is None:
            micros = value.timestamp_micros  # TimestampParam would build an object, at five times the cost of all else
        else:
            key, row = self._fields.split(element)
            if type(row) in TABLES:
                return self._output(self._collector.add_table(key, row, self._periods))
            micros = time_of(self._fields.read_time(row))
        if not self._span[0] <= micros < self._span[1]:
            self._span = self._periods.span(micros)
            self._collector.move_to(self._span)
        return self._take(element)

    def _output(self, full: Full) -> Iterator[Any]:
        for ((start, end), key), sketch in drain(full):
            # The last millisecond: runners keep no finer times, and no element's time moves backwards.
            yield WindowedValue((self._key(key), sketch), Timestamp(micros=max(start, end - 1000)), _GLOBAL)
