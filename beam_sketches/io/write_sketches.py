"""The transform that writes a sketch table."""

import os
import random
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam.transforms.window import GlobalWindows

from beam_sketches.core import checks
from beam_sketches.core.spec import Spec
from beam_sketches.errors import SketchError
from beam_sketches.files import Pattern, is_local
from beam_sketches.io import table_rows
from beam_sketches.io.table_rows import Row, Summary
from beam_sketches.readers.parquet_format import PERIOD, SKETCH
from beam_sketches.tables.contents import Contents
from beam_sketches.tables.target import Target
from beam_sketches.tables.writing import write_shard
from beam_sketches.transforms import ship_to_workers, windowing
from beam_sketches.transforms.calendar import period_of
from beam_sketches.transforms.fields import names_in
from beam_sketches.transforms.sketching import Sketching
from beam_sketches.transforms.to_rows import key_fields

CHUNK_BYTES = 4 << 20
ROW_GROUP_BYTES = 32 << 20


class WriteSketches(beam.PTransform):
    """Sketches, or with `key` `(key, sketch)` pairs -> a sketch table. The output is its path, once it is there.

    The table appears whole or not at all, and replaces only a sketch table. A row's period is its window.

    Args:
        path: A Parquet file; with several shards, a folder.
        key: A column's name for each part of the key.
        shards: How many files, each written by one worker.
        spec: By default that of the sketches.
        item: The columns that were counted, and `weight`, what by. Tables that differ in these are never merged.
            By default those that the transform upstream names.
    """

    def __init__(
        self,
        path: Pattern,
        *,
        key: str | Sequence[str] = (),
        shards: int = 1,
        spec: Spec[Any] | None = None,
        item: str | Sequence[str] = (),
        weight: str | None = None,
    ) -> None:
        super().__init__()
        self._path = os.fspath(path)
        if is_local(self._path):
            self._path = os.path.realpath(os.path.expanduser(path)) + "/" * self._path.endswith("/")
        self._key, self._item = (((names,) if isinstance(names, str) else tuple(names)) for names in (key, item))
        self._shards = checks.whole_number("shards", shards, 1, 99_999)
        self._spec, self._weight = spec, weight
        if len({name.casefold() for name in (*self._key, PERIOD, SKETCH)}) < len(self._key) + 2:
            raise SketchError(f"The key columns {self._key} must differ from each other, {PERIOD!r} and {SKETCH!r}.")
        if is_local(self._path):  # Only workers need access to any other.
            Target.at(self._path, self._shards)

    def expand(self, sketches: Any) -> Any:
        ship_to_workers(sketches.pipeline)
        if not sketches.is_bounded:
            raise SketchError("A sketch table is written once, but this input never ends. Send ToRows to a sink.")
        windowing.require_no_repeats(sketches, "WriteSketches")
        period = period_of(sketches.windowing.windowfn)
        spec, item, weight = self._spec, self._item, self._weight
        if maker := _maker(sketches):
            spec = spec or maker.spec
            if not item:
                item, weight = names_in(maker.fields.item), weight or next(iter(names_in(maker.fields.weight)), None)
        chunks = (
            sketches
            | "ToRows" >> beam.ParDo(_ToRow(self._key, self._spec, period is not None))
            | "LeaveWindows" >> beam.WindowInto(GlobalWindows())
            | "Batch" >> beam.BatchElements(CHUNK_BYTES, CHUNK_BYTES, element_size_fn=_size)
            | "ToArrow" >> beam.Map(_chunk, self._key, period is not None)
        )
        summaries = beam.pvalue.AsIter(chunks | "Summaries" >> beam.Values())
        described = {"key": self._key, "item": item, "weight": weight, "period": period}
        once = sketches.pipeline | beam.Impulse()
        plan = once | "Plan" >> beam.Map(_plan, summaries, self._path, self._shards, spec, described)
        written = (
            (chunks | "Deal" >> beam.FlatMap(_deal, self._shards), once | "Shards" >> beam.FlatMap(_all, self._shards))
            | beam.Flatten()
            | beam.GroupByKey()
            | "Write" >> beam.Map(_write, beam.pvalue.AsSingleton(plan))
        )
        return plan | "Commit" >> beam.Map(_commit, beam.pvalue.AsList(written))

    def display_data(self) -> dict[str, Any]:
        return {"path": self._path, "shards": self._shards}


def _maker(sketches: Any) -> Sketching | None:
    """The one transform that made these sketches, if there is just one."""
    steps = (outer for step in windowing.groupings_before(sketches) for outer in windowing.enclosing(step))
    makers = {id(step.transform): step.transform for step in steps if isinstance(step.transform, Sketching)}
    return makers.popitem()[1] if len(makers) == 1 else None


class _ToRow(beam.DoFn):
    def __init__(self, names: Sequence[str], spec: Spec[Any] | None, has_period: bool) -> None:
        super().__init__()
        self._names, self._spec, self._has_period = names, spec, has_period

    def process(self, element: Any, window: Any = beam.DoFn.WindowParam) -> Any:
        if not self._names and type(element) is tuple and element[:1] == ((),):  # As `ReadSketches` gives no key.
            element = element[1]
        key, sketch = key_fields(self._names, element)
        spec = self._spec or sketch.spec
        if spec is None:
            raise SketchError("A KMV sketch from bytes or set operations has no spec. Pass spec= to WriteSketches.")
        start = window.start.micros if self._has_period else None
        return [
            Row(
                tuple(key.values()), start, spec.algorithm.accept(sketch).to_bytes(), Contents(spec), sketch.kind_labels
            )
        ]


def _size(row: Any) -> Any:
    return len(row.data) + 200


def _chunk(rows: Any, names: Sequence[str], has_period: bool) -> Any:
    table = table_rows.to_arrow(rows, names, has_period)
    return table, table_rows.summarize(rows, table.schema)


def _deal(chunk: Any, shards: int) -> Iterator[tuple[int, Any]]:
    table, first = chunk[0], random.SystemRandom().randrange(shards)
    for i in range(min(shards, len(table))):
        yield (first + i) % shards, table.take(np.arange(i, len(table), shards))


def _all(_: bytes, shards: int) -> Iterator[tuple[int, Any]]:
    """So that a shard without rows is written too."""
    return ((number, None) for number in range(shards))


def _plan(_: bytes, summaries: Any, path: str, shards: int, spec: Any, described: dict[str, Any]) -> Any:
    found = list(summaries)
    if not found:
        if spec is None:
            raise SketchError("There are no sketches to write, so their spec is unknown. Pass spec= to WriteSketches.")
        no_rows = table_rows.to_arrow([], described["key"], described["period"] is not None)
        found = [Summary(Contents(spec), frozenset(), no_rows.schema)]
    summary = table_rows.common(found)
    return Target.at(path, shards), Contents(summary.spec.spec, kinds=summary.kinds, **described), summary.schema


def _write(shard: Any, plan: Any) -> Any:
    (number, tables), (target, described, schema) = shard, plan
    return number, write_shard(target, number, described, schema, (table for table in tables if table is not None))


def _commit(plan: Any, written: Any) -> str:
    target: Target = plan[0]
    target.commit(written)
    return target.path
