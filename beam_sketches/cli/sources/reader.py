"""Reading the FILEs' rows, as the options say, in this process or in a pipeline."""

import csv
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from beam_sketches.cli.file_groups import PATH
from beam_sketches.cli.request import Request
from beam_sketches.errors import InputError, SketchError
from beam_sketches.files import File
from beam_sketches.items import kinds
from beam_sketches.items.weights import COUNTS, Weighing
from beam_sketches.periods.period import Period
from beam_sketches.readers.options import AUTO, ReadOptions
from beam_sketches.readers.parts import Part
from beam_sketches.readers.reading import column_kinds, read_parts, warn_of_no_rows

LINE = "line"  # The column of plain text.


def read_options(request: Request, columns: Sequence[str], weighing: Weighing = COUNTS) -> ReadOptions:
    return ReadOptions(
        [name for name in columns if name != PATH],
        format=request.input_format and request.input_format.value,
        nulls=request.null or (),
        integers=request.integers or (),
        weight=request.weight,
        negative_weights=weighing.takes_negative,
        decimals=weighing.decimals,
        encoding=request.encoding or "utf-8",
        time=request.time,
        timezone=request.timezone or "UTC",
        time_format=request.time_format,
        time_required=request.every is not None,
        where=request.where,
        since=request.since,
        until=request.until,
        rename=request.renamed,
        explode=request.explode,
        optional=request.optional or (),
        delimiter=request.delimiter,
        quote=AUTO if request.quote is None else None if request.quote.lower() in ("none", "") else request.quote,
        escape=request.escape,
        names=next(csv.reader([request.names or ""], skipinitialspace=True), ()),
        require_names=bool(request.item) and request.item != [LINE],
        path_column=PATH if PATH in columns else None,
    )


def period_of(request: Request) -> Period | None:
    """The periods into which rows of data are grouped."""
    if request.every and not request.time:
        raise SketchError("--every needs --time, the column that holds each row's time.")
    return Period.named(request.every.value, request.timezone or "UTC") if request.every else None


class FileReader:
    """Making one reads the first rows, so that a wrong column is refused at once.

    Attributes:
        kinds: The kind of item in each column that has any value.
        times: The earliest and the latest time of each table so far, if there are periods.
    """

    def __init__(
        self, request: Request, files: list[File], columns: Sequence[str], weighing: Weighing = COUNTS
    ) -> None:
        self._patterns, self.files = request.files, files
        self.options = read_options(request, columns, weighing)
        self.times: list[int] = []
        self._clock = request.time if request.every else None
        self.kinds = column_kinds(files, self.options)
        self.total_bytes, self.bytes_done = sum(file.size for file in files), 0
        for name, kind in self.kinds.items():
            if kind.name not in kinds.SIMPLE:
                raise InputError(
                    f"{kind.file!r}, column {name!r}: it holds {kind.name} values. Expected numbers, text, bytes, "
                    "dates, times, durations or UUIDs: convert the column to one of those."
                )

    def tables(self) -> Iterator[pa.Table]:
        is_empty = True
        for table in read_parts(map(Part.whole, self.files), self.options, kinds=self.kinds, on_progress=self._advance):
            is_empty = False
            self.times += _extremes(table, self._clock)
            yield table
        if is_empty:
            warn_of_no_rows(self.options)

    def tables_in(self, pipeline: Any) -> tuple[Any, Any, Any]:
        """The `ReadTables` that gives the same rows, and PCollections of its tables and their `times`."""
        import apache_beam as beam

        from beam_sketches.io import ReadTables

        options = {field.name: getattr(self.options, field.name) for field in dataclasses.fields(self.options)}
        read = ReadTables(self._patterns, **options)
        tables = pipeline | read
        return read, tables, self._clock and tables | "Times" >> beam.FlatMap(_extremes, self._clock)

    def _advance(self, size: int) -> None:
        self.bytes_done += size


def _extremes(table: Any, time: str | None) -> list[int]:
    if time is None or not len(table):
        return []
    extremes = pc.min_max(table[time].cast(pa.int64()))
    return [extremes["min"].as_py(), extremes["max"].as_py()]
