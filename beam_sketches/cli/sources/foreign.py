"""A column of another system's sketches, which are merged."""

from typing import Any

import numpy as np
import pyarrow as pa

from beam_sketches.cli.commands import Command
from beam_sketches.cli.file_groups import PATH
from beam_sketches.cli.sources.base import Source
from beam_sketches.cli.sources.reader import FileReader, period_of
from beam_sketches.core.kind_column import KindColumn
from beam_sketches.core.sketch import UNKNOWN_KINDS
from beam_sketches.core.spans import Spans
from beam_sketches.core.spec import Spec
from beam_sketches.errors import InputError, SketchError
from beam_sketches.files import File
from beam_sketches.items import arrow
from beam_sketches.tables.building import merge_rows
from beam_sketches.tables.contents import Contents
from beam_sketches.tables.rows import SketchRows
from beam_sketches.tables.table import SketchTable


class ForeignSketches(Source):
    def __init__(self, command: Command, files: list[File], column: str) -> None:
        super().__init__(command)
        period, self._column = period_of(self.request), column
        self.reader = self._files = FileReader(self.request, files, [column, *self.key, PATH])
        time = self.request.time if period else None
        self.contents = Contents(command.spec(), self.key_names, period=period, kinds=UNKNOWN_KINDS, time=time)

    def table(self) -> SketchTable:
        parts = (_rows(table, self.contents, self._column, self.key) for table in self._files.tables())
        return SketchTable(self.contents, merge_rows(parts, self.contents, self.command.watch))

    def shards(self, pipeline: Any) -> Any:
        import apache_beam as beam

        from beam_sketches.cli.cluster import merged

        self.reader = read = self._files.transform()
        return merged(pipeline | read | "Load" >> beam.Map(_table, self.contents, self._column, self.key))


def _table(table: pa.Table, contents: Contents, column: str, key: tuple[str, ...]) -> SketchTable:
    return SketchTable(contents, merge_rows([_rows(table, contents, column, key)], contents))


def _rows(table: pa.Table, contents: Contents, column: str, key: tuple[str, ...]) -> SketchRows:
    try:
        sketches, kinds = _accepted(arrow.flat(table[column]), contents.spec)
    except (SketchError, TypeError):
        for path, data in zip(table[PATH].to_pylist(), table[column].to_pylist(), strict=True):
            _require_sketch(data, contents.spec, f"{path!r}, column {column!r}")
        raise
    period, starts = contents.period, None
    if period:
        starts = period.starts(arrow.ticks(arrow.flat(table[contents.time])))
    return SketchRows([arrow.flat(table[name]) for name in key], starts, sketches, kinds)


def _accepted(column: Any, spec: Spec[Any]) -> tuple[Spans, KindColumn]:
    """The sketches in a column, with an empty one for each that is missing."""
    if column.type not in (pa.binary(), pa.large_binary(), pa.null()) and not pa.types.is_fixed_size_binary(
        column.type
    ):
        raise TypeError(f"a column of {column.type} holds no sketches")
    column = column.cast(pa.large_binary())
    sketches, present = Spans.of_arrow(column), arrow.validity(column)
    if present is not None:
        missing = np.flatnonzero(~present)
        sketches = sketches.with_rows(missing, Spans.repeated(spec.merge([]).to_bytes(), len(missing)))
    return spec.algorithm.accept_column(sketches, UNKNOWN_KINDS)


def _require_sketch(data: Any, spec: Spec[Any], place: str) -> None:
    try:
        if data is not None:
            spec.algorithm.accept(data)
    except (SketchError, TypeError) as error:
        raise InputError(
            f"{place}: {error}. --sketches takes a binary Parquet column of Theta sketches, and --seed their seed."
        ) from error
