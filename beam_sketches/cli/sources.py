"""The three ways from FILEs to `(key, sketch)` pairs: data, sketch tables, and another system's sketches."""

from collections.abc import Callable, Iterator, Sequence
from shlex import quote
from typing import Any, NamedTuple

import apache_beam as beam
import pyarrow as pa
import pyarrow.compute as pc
from apache_beam.transforms.window import TimestampedValue
from apache_beam.utils.timestamp import Timestamp

from beam_sketches.cli import specs
from beam_sketches.cli.lookups import KINDS
from beam_sketches.cli.request import Request, flag
from beam_sketches.errors import SketchError
from beam_sketches.io import File, InputError, ReadTables, RollUpSketches, match_files
from beam_sketches.io.read_sketches import merge_in_periods
from beam_sketches.items import kinds
from beam_sketches.periods.period import Period
from beam_sketches.readers.names import same_names
from beam_sketches.readers.reading import first_rows, named_format
from beam_sketches.tables.contents import Contents
from beam_sketches.tables.opening import is_sketch_table
from beam_sketches.transforms import SketchGlobally, SketchPerKey
from beam_sketches.transforms.calendar import windows_of

FILE = "file"  # The key of an overlap of FILEs.
_PATH = "\0path"  # The column that holds it, under a name that no file has.
_USUAL_NULLS = ("NA", "N/A", "#N/A", "NULL", "null", "NaN", "\\N")


class Source(NamedTuple):
    """`sketches(pipeline)` gives `(tuple, sketch)` pairs of these `contents`, in their periods' windows."""

    contents: Contents
    sketches: Callable[[Any], Any]
    reader: ReadTables | None = None
    notes: Sequence[str] = ()


def source_of(request: Request) -> Source:
    try:
        files = match_files(request.files)
    except InputError as error:
        if request.of and len(request.files) > 1:
            raise InputError(f"{error} If that is an item, give it an --of of its own.") from None
        raise
    by = tuple(request.by or ([_PATH] if request.command == "overlap" else []))
    if request.sketches is None and is_sketch_table(files[0]):
        return _stored(request, by)
    if request.every and not request.time:
        raise SketchError("--every needs --time, the column that holds each row's time.")
    period = Period(request.every.value, request.timezone or "UTC") if request.every else None
    if request.sketches is not None:
        return _foreign(request, by, period, request.sketches)
    return _data(request, by, period, tuple(request.item or _only_column(request, files)))


def _data(request: Request, by: tuple[str, ...], period: Period | None, item: tuple[str, ...]) -> Source:
    spec, reader = specs.new_spec(request), _reader(request, [*item, *by])
    options: dict[str, Any] = {
        "item": item[0] if len(item) == 1 else item,
        "weight": request.weight,
        "window": period and windows_of(period),
        "time": request.time,
    }

    def sketches(pipeline: Any) -> Any:
        tables = pipeline | reader
        if by:
            return tables | SketchPerKey(spec, key=by, **options)
        return tables | SketchGlobally(spec, **options) | "NoKey" >> beam.Map(_with_no_key)

    notes = [] if request.null else list(_likely_nulls(reader, item))
    labels = [(i, reader.kinds[name].name) for i, name in enumerate(item) if name in reader.kinds]
    found = frozenset(label if len(item) == 1 else kinds.part_label(i, len(item), label) for i, label in labels)
    return Source(Contents(spec, _names(by), item, request.weight, period, found), sketches, reader, notes)


def _stored(request: Request, by: tuple[str, ...]) -> Source:
    for field in filter(request.given, ("null", "integers", "encoding", "time_format")):
        raise SketchError(f"{flag(field)} says how to read data, but a sketch table is read as it is. Leave it out.")
    every = request.every and request.every.value
    path_column = _PATH if _PATH in by else None
    read = RollUpSketches(request.files, key=by, every=every, timezone=request.timezone, path_column=path_column)
    stored = read.contents
    specs.require_fit(request, stored.spec)
    asked = [*(request.item or stored.item), request.weight or stored.weight or ""]
    if stored.item and not same_names(asked, [*stored.item, stored.weight or ""]):
        raise SketchError(f"The table counts {stored.counted} and nothing else. Leave out --item and --weight.")
    contents = Contents(stored.spec, _names(by), stored.item, stored.weight, stored.period, stored.kinds)
    return Source(contents, lambda pipeline: pipeline | read)


def _foreign(request: Request, by: tuple[str, ...], period: Period | None, column: str) -> Source:
    spec, reader = specs.new_spec(request), _reader(request, [column, *by, _PATH])

    def sketches(pipeline: Any) -> Any:
        load = beam.FlatMap(_load, spec, column, by, request.time)
        return merge_in_periods(pipeline | reader | "Load" >> load, spec, period)

    return Source(Contents(spec, _names(by), period=period), sketches, reader)


def _reader(request: Request, columns: Sequence[str]) -> ReadTables:
    reader = ReadTables(
        request.files,
        [name for name in columns if name != _PATH],
        format=request.input_format and request.input_format.value,
        nulls=request.null or (),
        integers=request.integers or (),
        weight=request.weight,
        encoding=request.encoding or "utf-8",
        time=request.time,
        timezone=request.timezone or "UTC",
        time_format=request.time_format,
        time_required=True,
        path_column=_PATH if _PATH in columns else None,
    )
    for name, kind in reader.kinds.items():
        if kind.name not in KINDS:
            raise InputError(
                f"{kind.file!r}, column {name!r}: it holds {kind.name} values. Expected numbers, text, bytes, dates, "
                "timestamps or UUIDs: convert the column to one of those."
            )
    return reader


def _likely_nulls(reader: ReadTables, item: Sequence[str]) -> Iterator[str]:
    """A note for each usual spelling of "no value" among the first items, which are counted as written."""
    file = reader.files[0]
    if named_format(file, reader.options) in ("csv", "tsv") and (rows := first_rows(file, reader.options)):
        for name in item:
            for text in _USUAL_NULLS if rows[name].type == pa.string() else ():
                if pc.index(rows[name], text).as_py() >= 0:
                    yield f"{text} in {name!r} is counted as an item. If it means no value, add: --null {quote(text)}"


def _only_column(request: Request, files: list[File]) -> list[str]:
    for file in files:
        if (request.input_format or file.format) != "text":
            raise SketchError(f"{file.name!r} is not a sketch table, so name the column to count with --item.")
    return (request.integers or ["line"])[:1]


def _names(by: tuple[str, ...]) -> tuple[str, ...]:
    return (FILE,) if _PATH in by else by


def _with_no_key(sketch: Any) -> Any:
    return (), sketch


def _load(table: Any, spec: Any, column: str, by: Sequence[str], time: str | None) -> Iterator[Any]:
    starts = [None] * len(table) if time is None else table[time].cast(pa.int64()).to_pylist()
    for start, path, data, *key in zip(starts, *(table[n].to_pylist() for n in (_PATH, column, *by)), strict=True):
        try:
            pair = tuple(key), spec.merge([]) if data is None else spec.algorithm.accept(data)
        except (SketchError, TypeError) as error:
            raise InputError(
                f"{path!r}, column {column!r}: {error}. --sketches takes a binary Parquet column of Theta sketches, "
                "and --seed their seed."
            ) from error
        yield pair if start is None else TimestampedValue(pair, Timestamp(micros=start))
