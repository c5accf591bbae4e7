"""The transforms that read sketch tables, as they are or rolled up."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq
from apache_beam import typehints
from apache_beam.transforms.window import GlobalWindows
from apache_beam.utils.timestamp import Timestamp

from beam_sketches.core.contract import Sketch, Spec
from beam_sketches.count_min.families import Family
from beam_sketches.errors import InputError, SketchError
from beam_sketches.files import File, Pattern, match_files, reading
from beam_sketches.kmv.sketch import KmvSketch
from beam_sketches.kmv.spec import Kmv
from beam_sketches.periods.period import Period
from beam_sketches.readers.names import position_of
from beam_sketches.readers.parquet_format import METADATA_KEY, PERIOD, SKETCH, damaged
from beam_sketches.tables import format as table_format
from beam_sketches.tables.format import Contents
from beam_sketches.tables.opening import TableFile, common_contents, open_tables, require_one_kind
from beam_sketches.transforms import CalendarWindows, MergeSketches, ship_to_workers
from beam_sketches.transforms.calendar import period_of, windows_of


class _Source(NamedTuple):
    """A file to read. `columns` are its own names for the key's parts, with None for the file's name."""

    file: File
    contents: Contents
    write: str
    columns: tuple[str | None, ...]
    row_groups: int


class ReadSketches(beam.PTransform):
    """Sketch tables -> `(key, sketch)` for each stored row, stamped with its period's start.

    The tables are opened when the transform is made, and `InputError` says if they must not be merged.

    Args:
        patterns: Paths, folders or globs. A table that is matched twice, or with a copy of it, is read once.
        key: The key columns to keep; by default all. One name gives plain keys, and a sequence gives tuples.
        family: The hash family, for Count-Min tables made with one of the caller's own.
        path_column: A name that stands in `key` for the file that a row is from.

    Attributes:
        contents: The `spec`, `key`, `item`, `weight`, `period` and `kinds` of what comes out.
    """

    def __init__(
        self,
        patterns: Pattern | Iterable[Pattern],
        *,
        key: str | Sequence[str] | None = None,
        family: Family | None = None,
        path_column: str | None = None,
    ) -> None:
        super().__init__()
        tables = open_tables(match_files(patterns), family)
        if path_column is None:
            tables = list({table.shard[:2]: table for table in tables}.values())
        contents = common_contents(tables)
        names = contents.key if key is None else (key,) if isinstance(key, str) else tuple(key)
        self._is_plain = isinstance(key, str) or (key is None and len(names) == 1)
        self._sources = [_source(table, names, path_column) for table in tables]
        for i, name in enumerate(names):
            if name != path_column:
                pairs = zip(tables, self._sources, strict=True)
                require_one_kind(name, [(t.file, t.schema.field(source.columns[i]).type) for t, source in pairs])
        self.contents = dataclasses.replace(contents, key=names, period=self._period(tables))

    def expand(self, begin: beam.pvalue.PBegin) -> Any:
        return self._read(begin, None)

    def display_data(self) -> dict[str, Any]:
        return {"first": self._sources[0].file.name, "files": len(self._sources), "spec": repr(self.contents.spec)}

    def _period(self, tables: list[TableFile]) -> Period | None:
        for table in tables:
            if table.contents.period != tables[0].contents.period:
                raise InputError(
                    f"{_holds(tables[0])}, but {_holds(table)}. Read them with RollUpSketches, which gives "
                    "all one period."
                )
        return tables[0].contents.period

    def _read(self, begin: beam.pvalue.PBegin, within: Period | None) -> Any:
        ship_to_workers(begin.pipeline)
        pairs = typehints.KV[Any, self.contents.spec.sketch_type]
        return (
            begin
            | beam.Impulse()
            | "List" >> beam.FlatMap(_row_groups, [source.row_groups for source in self._sources])
            | "Spread" >> beam.Reshuffle()
            | "Read" >> beam.FlatMap(_read_group, self._sources, self._is_plain, within).with_output_types(pairs)
        )


class RollUpSketches(ReadSketches):
    """Sketch tables -> one `(key, sketch)` for each key and each hour, day, week or month, in that window.

    Without `every`, all periods are merged. `timezone` is the tables' own by default. A roll-up that the stored
    periods cannot give, such as weeks to months, is refused. The other arguments are those of `ReadSketches`.
    """

    def __init__(
        self,
        patterns: Pattern | Iterable[Pattern],
        *,
        every: str | None = None,
        timezone: str | None = None,
        **options: Any,
    ) -> None:
        self._every, self._timezone = every, timezone
        super().__init__(patterns, **options)

    def expand(self, begin: beam.pvalue.PBegin) -> Any:
        period = self.contents.period
        return merge_in_periods(self._read(begin, period), self.contents.spec, period)

    def _period(self, tables: list[TableFile]) -> Period | None:
        if self._every is None:
            return None
        zone = self._timezone or (tables[0].contents.period or Period("day")).timezone
        wanted = period_of(CalendarWindows(self._every, zone))
        assert wanted is not None
        for table in tables:
            if not (table.contents.period and table.contents.period.may_add_up_to(wanted)):
                raise InputError(f"{_holds(table)}, so it cannot give {wanted}. Sketch the data again with those.")
        return wanted


def merge_in_periods(pairs: Any, spec: Spec[Any], period: Period | None) -> Any:
    """`MergeSketches.PerKey` in each period, or over all if there is none."""
    if period:
        pairs |= "Window" >> beam.WindowInto(windows_of(period))
    return pairs | "Merge" >> MergeSketches.PerKey(spec)


def _holds(table: TableFile) -> str:
    return f"{table.file.name!r} holds {table.contents.period or 'no periods'}"


def _source(table: TableFile, names: Sequence[str], path_column: str | None) -> _Source:
    stored = table.contents.key
    columns = tuple(None if name == path_column else stored[position_of(name, stored, table.file)] for name in names)
    return _Source(table.file, table.contents, table.shard.write, columns, table.row_groups)


def _row_groups(_: bytes, counts: list[int]) -> Iterator[tuple[int, int]]:
    return ((number, index) for number, count in enumerate(counts) for index in range(count))


def _read_group(work: Any, sources: list[_Source], is_plain: bool, within: Period | None) -> Iterator[Any]:
    source, index = sources[work[0]], work[1]
    rows, period = _rows(source, index), source.contents.period
    parts = [[source.file.name] * len(rows) if name is None else rows[name].to_pylist() for name in source.columns]
    starts: list[Any] = rows[PERIOD].cast(pa.int64()).to_pylist() if period else [None] * len(rows)
    if period and within:
        _require_within(source.file, set(starts), period, within)
    for data, start, *key in zip(rows[SKETCH].to_pylist(), starts, *parts, strict=True):
        pair = key[0] if is_plain else tuple(key), _load(data, source, index)
        yield pair if start is None else GlobalWindows.windowed_value(pair, Timestamp(micros=start))


def _rows(source: _Source, index: int) -> pa.Table:
    with reading(source.file), source.file.open() as stored:
        try:
            reader = pq.ParquetFile(stored, page_checksum_verification=True)
            metadata = (reader.metadata.metadata or {}).get(METADATA_KEY)
            if metadata and table_format.decode_shard(metadata).write == source.write:
                return reader.read_row_group(index)
        except (pa.ArrowException, OSError) as error:
            raise damaged(source.file, f"row group {index + 1}", error) from error
    raise InputError(f"{source.file.name!r} was replaced after the pipeline was built. Run it again.")


def _load(data: bytes, source: _Source, index: int) -> Sketch:
    spec = source.contents.spec
    try:
        sketch: Sketch = spec.accept(KmvSketch.read(data, source.contents.kinds) if isinstance(spec, Kmv) else data)
    except SketchError as error:
        raise InputError(f"{source.file.name!r}, row group {index + 1}: {error}. Write the table again.") from error
    return sketch


def _require_within(file: File, starts: set[int], stored: Period, wanted: Period) -> None:
    short, long = stored, wanted
    for start in starts:
        if short.span(start)[1] > long.span(start)[1]:
            raise InputError(
                f"{file.name!r} holds {stored}, and the one from {Timestamp(micros=start).to_rfc3339()} lies in two "
                f"{wanted}. Sketch the data again with those."
            )
