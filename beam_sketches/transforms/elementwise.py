"""`DoFn`s that look at one element at a time, where elements must stay apart."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
from apache_beam.transforms.window import TimestampedValue
from apache_beam.utils.timestamp import Timestamp

from beam_sketches.core.spec import Spec
from beam_sketches.items.columns import is_array, values_at
from beam_sketches.items.values import PLAIN, check_item
from beam_sketches.periods.times import time_of, times_of
from beam_sketches.transforms import keys, metrics
from beam_sketches.transforms.collector import Collector, drain
from beam_sketches.transforms.fields import TABLES, Fields

_ROWS_AT_A_TIME = 1 << 14


class Extract(beam.DoFn):
    """An element -> `(key, item)`, or for an array or a table `(key, sketch)`: one pair for each of its keys."""

    observer = staticmethod(metrics.report)

    def __init__(self, spec: Spec[Any], fields: Fields) -> None:
        super().__init__()
        self._spec = spec
        self._fields = fields

    def process(self, element: Any) -> Any:
        fields = self._fields
        key, row = fields.split(element)
        if type(row) not in TABLES:
            field_key, item, weight = fields.read(row)
            if type(item) in PLAIN or not is_array(type(item)):
                if type(item) not in PLAIN:
                    check_item(item)
                key = key if fields.key is None else keys.to_shuffle(field_key)
                return [(key, (item, self._spec.algorithm.weighing.checked(weight)) if fields.weighted else item)]
        return self._sketches(element)

    def _sketches(self, element: Any) -> Iterator[Any]:
        collector = Collector(self._spec, self._fields, self.observer)
        yield from map(self._keyed, collector.intake(drain)(element) or ())
        yield from map(self._keyed, drain(collector.take_all()))

    def _keyed(self, pair: Any) -> Any:
        return pair if self._fields.key is None else (keys.to_shuffle(pair[0]), pair[1])


class Check(Extract):
    """Passes an element on unchanged, or raises what any later step would raise for it."""

    observer = None  # type: ignore[assignment]

    def __init__(self, spec: Spec[Any], fields: Fields, key_coder: Any) -> None:
        super().__init__(spec, fields)
        self._key_coder = key_coder

    def process(self, element: Any) -> Any:
        for key, _ in super().process(element):
            hash(key)
            self._key_coder.encode(key)
        if self._fields.time is not None:
            _, row = self._fields.split(element)
            if type(row) in TABLES:
                list(map(times_of, filter(len, pa.chunked_array(row[self._fields.time]).chunks)))
            else:
                time_of(self._fields.read_time(row))
        return [element]


class Stamp(beam.DoFn):
    """Gives each row the time in its `time=` field. A table comes apart into rows."""

    def __init__(self, fields: Fields) -> None:
        super().__init__()
        self._fields = fields

    def process(self, element: Any) -> Any:
        key, row = self._fields.split(element)
        if type(row) not in TABLES:
            yield TimestampedValue(element, Timestamp(micros=time_of(self._fields.read_time(row))))
            return
        self._fields.columns(row)
        names = self._fields.names
        for batch in filter(len, pa.table(row.select(names)).to_batches(_ROWS_AT_A_TIME)):
            columns = [values_at(column, np.arange(len(batch))) for column in batch.columns]
            for micros, *values in zip(times_of(batch[self._fields.time]).tolist(), *columns, strict=True):
                single = dict(zip(names, values, strict=True))
                yield TimestampedValue((key, single) if self._fields.is_paired else single, Timestamp(micros=micros))
