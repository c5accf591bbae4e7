"""Files of rows, which are sketched."""

import dataclasses
from collections.abc import Iterator
from shlex import quote
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from beam_sketches.cli.commands import Command
from beam_sketches.cli.file_groups import with_file_key
from beam_sketches.cli.request import Request
from beam_sketches.cli.sources.base import Source
from beam_sketches.cli.sources.reader import LINE, FileReader, period_of, read_options
from beam_sketches.errors import SketchError
from beam_sketches.files import File
from beam_sketches.items import kinds
from beam_sketches.readers import arrays
from beam_sketches.readers.reading import first_rows, named_format
from beam_sketches.tables.building import build_rows
from beam_sketches.tables.contents import Contents
from beam_sketches.tables.grouping import Grouping
from beam_sketches.tables.table import SketchTable

_USUAL_NULLS = ("NA", "N/A", "#N/A", "NULL", "null", "NaN", "\\N")


def item_columns(request: Request) -> tuple[str, ...]:
    """The columns to count. Plain text has only one, which --int may name."""
    return tuple(request.item or (request.integers or [LINE])[:1])


class Data(Source):
    def __init__(self, command: Command, files: list[File]) -> None:
        super().__init__(command)
        request, item = self.request, item_columns(self.request)
        period, spec = period_of(request), command.spec()
        if not request.item:
            _require_plain_text(request, files)
        self.reader = self._files = FileReader(request, files, [*item, *self.key], spec.algorithm.weighing)
        found = [(i, self._files.kinds[name].name) for i, name in enumerate(item) if name in self._files.kinds]
        labels = frozenset(kind if len(item) == 1 else kinds.part_label(i, len(item), kind) for i, kind in found)
        time = request.time if period else None
        self.contents = Contents(spec, self.key_names, item, request.weight, period, labels, time)
        self.notes = [] if request.null else list(self._likely_nulls())

    def table(self) -> SketchTable:
        def watch(grouping: Grouping) -> None:
            self.skipped = grouping.missing
            self.command.watch(grouping)

        contents = dataclasses.replace(self.contents, key=self.key)
        table = SketchTable(*build_rows(self._files.tables(), contents, len(contents.item) > 1, watch))
        self.note_times(self._files.times)
        return with_file_key(table).made_from(self._files.files, self._files.options.condition)

    def shards(self, pipeline: Any) -> tuple[Any, Any]:
        import apache_beam as beam

        from beam_sketches.transforms import BuildSketchTables

        contents, period = self.contents, self.contents.period
        self.reader, tables, times = self._files.tables_in(pipeline)
        shards = tables | BuildSketchTables(
            contents.spec,
            item=contents.item if len(contents.item) > 1 else contents.item[0],
            key=self.key,
            weight=contents.weight,
            time=contents.time,
            every=period.every if period else None,
            timezone=period.timezone if period else "UTC",
        )
        return shards | "NameKey" >> beam.Map(with_file_key) if self.command.groups_by_file else shards, times

    def _likely_nulls(self) -> Iterator[str]:
        """A note for each usual spelling of "no value" among the first items, which are counted as written."""
        options = self._files.options
        for file in self._files.files[:1]:
            if named_format(file, options) in ("csv", "tsv") and (rows := first_rows(file, options)):
                for name in self.contents.item:
                    for text in _USUAL_NULLS if rows[name].type == pa.string() else ():
                        if pc.index(rows[name], arrays.scalar(text, pa.string())).as_py() >= 0:
                            remedy = f"If it means no value, add: --null {quote(text)}"
                            yield f"{text} in {name!r} is counted as an item. {remedy}"


def _require_plain_text(request: Request, files: list[File]) -> None:
    options = read_options(request, [LINE])
    for file in files:
        if named_format(file, options) != "text":
            raise SketchError(f"{file.name!r} is not a sketch table, so name the column to count with --item.")
