"""The last step of a batch job by key: merged rows become `(key, sketch)` pairs in their windows."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam.transforms.window import IntervalWindow
from apache_beam.utils.timestamp import Timestamp
from apache_beam.utils.windowed_value import WindowedValue

from beam_sketches.core.spec import Spec
from beam_sketches.tables.rows import SketchRows
from beam_sketches.transforms.calendar import Declared, last_time, span_from

_BYTES_AT_A_TIME = 1 << 20


class ToPairs(beam.DoFn):
    """Rows that have periods go to the windows that start with these, at the time and in the pane of a `GroupByKey`.

    Args:
        keys_of: Gives the key of each of some rows.
        window_fn: The windows, if the rows have periods.
        answer: What to give in place of each sketch.
    """

    def __init__(
        self,
        spec: Spec[Any],
        keys_of: Callable[[SketchRows], Iterable[Any]],
        window_fn: Any = None,
        answer: Callable[[Any], Any] | None = None,
    ) -> None:
        super().__init__()
        self._spec, self._keys_of, self._window_fn, self._answer = spec, keys_of, window_fn, answer

    def after(self, rows: Any, windowing: Any, output_type: Any) -> Any:
        """The rows with this step added. `windowing` is that of the pairs."""
        return rows | "Finish" >> Declared(self, windowing).with_output_types(output_type)

    def process(self, rows: Any, pane: Any = beam.DoFn.PaneInfoParam) -> Any:
        if rows.starts is None:
            yield from self._pairs(rows)
            return
        rows = rows[rows.starts.argsort(kind="stable")]
        pairs = self._pairs(rows)
        for start, count in zip(*(part.tolist() for part in np.unique(rows.starts, return_counts=True)), strict=True):
            span = span_from(self._window_fn, start)
            window = IntervalWindow(Timestamp(micros=span[0]), Timestamp(micros=span[1]))
            in_window = WindowedValue(None, last_time(span), (window,), pane).with_value
            yield from map(in_window, itertools.islice(pairs, count))

    def _pairs(self, rows: SketchRows) -> Iterator[Any]:
        return itertools.chain.from_iterable(self._some_pairs(rows[some]) for some in rows.slices(_BYTES_AT_A_TIME))

    def _some_pairs(self, rows: SketchRows) -> Iterable[Any]:
        if not len(rows):
            return ()
        sketches = self._spec.algorithm.sketches(rows.sketches, rows.kinds)
        return zip(self._keys_of(rows), map(self._answer, sketches) if self._answer else sketches, strict=True)
