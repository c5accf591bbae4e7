"""Stored sketch tables that have been opened and found to fit together, and reading their rows."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from beam_sketches.core.spans import Spans
from beam_sketches.errors import InputError, SketchError
from beam_sketches.files import File, Pattern, match_files, reading
from beam_sketches.items import arrow
from beam_sketches.jit.threads import run_ahead
from beam_sketches.periods.period import Period
from beam_sketches.readers.names import position_of
from beam_sketches.readers.parquet_format import METADATA_KEY, PERIOD, SKETCH, damaged
from beam_sketches.tables import format as table_format
from beam_sketches.tables.contents import Contents, common_contents, names_of
from beam_sketches.tables.opening import TableFile, open_tables, require_one_kind
from beam_sketches.tables.rows import INSTANT, SketchRows
from beam_sketches.tables.values import common_type

_MOST_THREADS = 8


class _Source(NamedTuple):
    """A file to read. `columns` are its own names for the key's parts, with None for the file's name."""

    file: File
    contents: Contents
    write: str
    columns: tuple[str | None, ...]
    row_groups: int


class StoredTables:
    """Making one reads the footers, and raises `InputError` if the tables must not be merged. It pickles.

    Args:
        patterns: Paths, folders or globs. A table that is matched twice, or with a copy of it, is read once.
        key: The key columns to keep; by default all.
        roll_up: Whether rows get the periods of `every` and `timezone`, or none. Otherwise they keep their own.
        family: The hash family, for Count-Min tables made with one of the caller's own.
        path_column: A name that stands in `key` for the file that a row is from.

    Attributes:
        contents: What the rows that are read hold.
        key_types: The Arrow type that holds each key column of all the tables.
    """

    def __init__(
        self,
        patterns: Pattern | Iterable[Pattern],
        *,
        key: str | Sequence[str] | None = None,
        roll_up: bool = False,
        every: str | None = None,
        timezone: str | None = None,
        family: Any = None,
        path_column: str | None = None,
    ) -> None:
        tables = open_tables(match_files(patterns), family)
        if path_column is None:
            tables = list({table.shard[:2]: table for table in tables}.values())
        try:
            contents = common_contents([(repr(table.file.name), table.contents) for table in tables])
            period = _longer_period(tables, every, timezone) if roll_up else _own_period(tables)
        except SketchError as error:
            raise InputError(str(error)) from error
        names = contents.key if key is None else names_of("key", key)
        self._sources = [_source(table, names, path_column) for table in tables]
        self.key_types = dict.fromkeys(names, pa.string())
        for i, name in enumerate(names):
            if name != path_column:
                pairs = zip(tables, self._sources, strict=True)
                types = [(t.file, t.schema.field(source.columns[i]).type) for t, source in pairs]
                require_one_kind(name, types)
                self.key_types[name] = common_type([arrow_type for _, arrow_type in types], name)
        self.contents = dataclasses.replace(contents, key=names, period=period, time=period and contents.time)

    @property
    def files(self) -> list[File]:
        return [source.file for source in self._sources]

    def row_groups(self) -> list[tuple[int, int]]:
        """The arguments of `read` that together give every row."""
        return [(number, index) for number, source in enumerate(self._sources) for index in range(source.row_groups)]

    def parts(self) -> Iterator[SketchRows]:
        """All the rows, read on several threads. Several may have the same key and period."""
        jobs = (functools.partial(self.read, *place) for place in self.row_groups())
        return run_ahead(jobs, min(pa.cpu_count(), _MOST_THREADS))

    def read(self, number: int, index: int) -> SketchRows:
        """The checked rows of one row group of one file."""
        source = self._sources[number]
        stored, own = _row_group(source, index), source.contents
        try:
            if stored[SKETCH].null_count or (own.period and stored[PERIOD].null_count):
                raise SketchError("a row lacks its sketch or its period")
            sketches = Spans.of_arrow(arrow.without_views(stored[SKETCH]))
            sketches, kinds = own.spec.algorithm.accept_column(sketches, own.kinds)
        except SketchError as error:
            raise InputError(f"{source.file.name!r}, row group {index + 1}: {error}. Write the table again.") from error
        path = Spans.repeated(source.file.name.encode(errors="backslashreplace"), len(stored))
        keys = [
            path.to_arrow(pa.large_string()) if name is None else arrow.flat(stored[name]) for name in source.columns
        ]
        starts = None
        if own.period:
            starts = arrow.ticks(arrow.flat(stored[PERIOD].cast(INSTANT))) if len(stored) else np.empty(0, np.int64)
        try:
            return SketchRows(keys, starts, sketches, kinds).within(own.period, self.contents.period)
        except SketchError as error:
            raise InputError(f"Cannot roll up {source.file.name!r}: {error}") from error


def _own_period(tables: list[TableFile]) -> Period | None:
    first = tables[0]
    for table in tables:
        if table.contents.period != first.contents.period:
            ours, theirs = (f"{t.file.name!r} holds {t.contents.period or 'no periods'}" for t in (first, table))
            raise SketchError(f"{ours}, but {theirs}. Roll them up to one period, with RollUpSketches or one by one.")
    return first.contents.period


def _longer_period(tables: list[TableFile], every: str | None, timezone: str | None) -> Period | None:
    zone = timezone if every else None
    return [table.contents.longer_period(every, zone, repr(table.file.name)) for table in tables][0]  # noqa: RUF015


def _source(table: TableFile, names: Sequence[str], path_column: str | None) -> _Source:
    stored = table.contents.key
    columns = tuple(None if name == path_column else stored[position_of(name, stored, table.file)] for name in names)
    return _Source(table.file, table.contents, table.shard.write, columns, table.row_groups)


def _row_group(source: _Source, index: int) -> pa.Table:
    names = [*dict.fromkeys(filter(None, source.columns)), *[PERIOD] * bool(source.contents.period), SKETCH]
    with reading(source.file), source.file.open() as stored:
        try:
            reader = pq.ParquetFile(stored, page_checksum_verification=True)
            metadata = (reader.metadata.metadata or {}).get(METADATA_KEY)
            if metadata and table_format.decode_shard(metadata).write == source.write:
                return reader.read_row_group(index, names, use_threads=False)
        except (pa.ArrowException, OSError) as error:
            raise damaged(source.file, f"row group {index + 1}", error) from error
    raise InputError(f"{source.file.name!r} was replaced after it was opened. Run the job again.")
