"""From files to tables without a pipeline: split a file, read parts, and learn the columns' kinds."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_sketches.errors import InputError
from beam_sketches.files import File, reading
from beam_sketches.items.kinds import NUMBER, TEXT
from beam_sketches.jit.threads import run_ahead
from beam_sketches.readers import archives, csv_format, jsonl_format, parquet_format, text_format
from beam_sketches.readers.blocks import line_starts
from beam_sketches.readers.errors import BadValue
from beam_sketches.readers.numbers import to_ids, to_quantities, to_weights
from beam_sketches.readers.options import FORMATS, ReadOptions
from beam_sketches.readers.parts import Part, Piece
from beam_sketches.readers.times import to_instants
from beam_sketches.readers.values import kind_of, without

PART_BYTES = 256 << 20
TABLE_ROWS = 1 << 18
TABLE_BYTES = 32 << 20
_MOST_THREADS = 8

_PIECES: dict[str, Callable[[Part, ReadOptions], Iterator[Piece]]] = {
    "parquet": parquet_format.pieces,
    "csv": csv_format.pieces,
    "tsv": partial(csv_format.pieces, separator="\t"),
    "jsonl": jsonl_format.pieces,
    "text": text_format.pieces,
}


class Kind(NamedTuple):
    """The kind of item in a column, such as "text" or "number", and the file that showed it."""

    name: str
    file: str


def named_format(file: File, options: ReadOptions) -> str:
    """The format that the options give, or else the file's name."""
    format = options.format or file.format
    if format is None and file.compression == "zip":
        with reading(file):
            format = archives.member_format(file)
    if format is None:
        raise InputError(
            f"The name {file.name!r} does not tell its format. Rename it, unpack it if it is an archive, "
            f"or give the format with --input-format (format=): {', '.join(FORMATS)}."
        )
    return format


def split_file(file: File, options: ReadOptions, part_bytes: int = PART_BYTES) -> list[Part]:
    """Parts of about `part_bytes` that together hold each row once.

    A compressed text file stays whole. So does CSV: only its start tells whether a line is inside quotes.
    """
    starts = []
    if file.size > part_bytes:
        with reading(file):
            format = _format(file, options)
            if format == "parquet":
                starts = parquet_format.row_group_starts(file)
            elif format in ("jsonl", "text"):
                starts = line_starts(file, options.encoding, part_bytes)
    bounds = [0]
    for start in starts:
        if start // part_bytes > bounds[-1] // part_bytes and start < file.size:
            bounds.append(start)
    return [Part(file, start, stop) for start, stop in pairwise([*bounds, file.size])]


def column_kinds(files: Sequence[File], options: ReadOptions) -> dict[str, Kind]:
    """The kind of each column that has a value, from reading until all have one: mostly one block.

    This raises what `read_parts` would for those rows, and for a JSON field that no line has.
    """
    kinds: dict[str, Kind] = {}
    for file in files:
        for piece in _pieces(Part.whole(file, glance=True), options):
            _check_kinds(_table(file, piece, options), file, piece, kinds)
            if all(name in kinds for name in options.columns):
                return {name: kinds[name] for name in options.columns}
    for file in [file for file in files if file.size and named_format(file, options) == "jsonl"][:1]:
        for name in options.columns:
            if name not in kinds and (problem := jsonl_format.lacks_field(name, file, options)):
                raise InputError(f"{problem} Choose from those.")
    return {name: kinds[name] for name in options.columns if name in kinds}


def first_rows(file: File, options: ReadOptions) -> pa.Table | None:
    """The first block of a file, or None if it has no rows."""
    return next((_table(file, piece, options) for piece in _pieces(Part.whole(file), options)), None)


def read_parts(
    parts: Iterable[Part],
    options: ReadOptions,
    *,
    kinds: dict[str, Kind] | None = None,
    on_progress: Callable[[int], None] = lambda size: None,
) -> Iterator[pa.Table]:
    """The parts' rows in order, decoded on several threads, as tables that are never empty.

    A column must keep one kind: that in `kinds`, or else the first that it shows.
    `on_progress` is given stored bytes as they are done, which add up to the parts' sizes.
    """
    known = dict(kinds or {})

    def decode(file: File, piece: Piece, size: int) -> tuple[pa.Table, File, Piece, int]:
        return _table(file, piece, options), file, piece, size

    def jobs() -> Iterator[Callable[[], tuple[pa.Table, File, Piece, int]]]:
        for part in parts:
            done = part.start
            for piece in _pieces(part, options):
                position = min(max(piece.position, done), part.stop)
                yield partial(decode, part.file, piece, position - done)
                done = position
            unread.append(part.stop - done)

    def tables() -> Iterator[pa.Table]:
        decoded = run_ahead(jobs(), min(pa.cpu_count(), _MOST_THREADS))
        for file, results in groupby(decoded, key=lambda result: result[1]):
            unseen = list(options.columns)
            for table, _, piece, size in results:
                if table.num_rows:
                    unseen = [name for name in unseen if table[name].null_count == table.num_rows]
                    yield _check_kinds(table, file, piece, known)
                on_progress(size)
            _warn_of_absent_fields(unseen, file, options)
        on_progress(sum(unread))

    unread: list[int] = []  # Headers and footers, which belong to no piece.
    return _gathered(tables())


def _warn_of_absent_fields(names: list[str], file: File, options: ReadOptions) -> None:
    """A JSON field may be rare, so a file without it is no error. But it may also have been renamed."""
    for name in names:
        if named_format(file, options) == "jsonl" and (problem := jsonl_format.lacks_field(name, file, options)):
            logging.getLogger(__name__).warning("%s Its lines count as having no value there.", problem)


def _format(file: File, options: ReadOptions) -> str:
    format = named_format(file, options)
    # Spreadsheets save tables as .txt.
    if format == "text" and options.format is None and csv_format.has_header(file, options):
        return "tsv"
    return format


def _pieces(part: Part, options: ReadOptions) -> Iterator[Piece]:
    with reading(part.file):
        yield from _PIECES[_format(part.file, options)](part, options)


def _table(file: File, piece: Piece, options: ReadOptions) -> pa.Table:
    """A piece's rows as the options ask for them."""
    with reading(file):
        decoded = piece.decode()
    columns = {}
    for name in options.columns:
        try:
            columns[name] = _convert(decoded[name], name, options, piece.knows_nulls)
        except BadValue as bad:
            raise bad.at(file.name, piece.place(bad.row), name) from None
        except pa.ArrowException as error:
            problem = f"cannot convert the {decoded[name].type} values from here on ({str(error)!r})."
            raise BadValue(0, f"{problem} Check the column's name.").at(file.name, piece.place(0), name) from error
    if options.path_column is not None:
        path = os.fsencode(file.name).decode(errors="backslashreplace")
        codes = np.zeros(decoded.num_rows, np.int32)
        columns[options.path_column] = pa.DictionaryArray.from_arrays(codes, [path], safe=False)
    return pa.table(columns)


def _convert(column: pa.ChunkedArray, name: str, options: ReadOptions, knows_nulls: bool) -> pa.Array:
    values = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    is_text = kind_of(values.type) == TEXT
    if is_text and options.nulls and not knows_nulls:
        values = without(values, list(options.nulls))
    if name not in options.converted:
        return values
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if is_text:
        values = values.cast(pa.string())
    if name == options.time:
        times = to_instants(values, options.timezone, options.time_format)
        if options.time_required and times.null_count:
            row = pc.index(times.is_null(), True).as_py()
            raise BadValue(row, "there is no time, so the row belongs to no period. Give it one, or remove it.")
        return times
    if name == options.weight:
        return to_weights(values)
    return to_quantities(values) if name in options.numbers else to_ids(values)


def _check_kinds(table: pa.Table, file: File, piece: Piece, kinds: dict[str, Kind]) -> pa.Table:
    """Adds the table's kinds to `kinds` and refuses any that differ. Missing values have no kind."""
    for i, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        kind = kind_of(column.type)
        if name in kinds and kinds[name].name == kind:
            continue
        row = pc.index(column.is_null(nan_is_null=True), False).as_py()
        if row < 0:
            if name in kinds:
                table = table.set_column(i, name, pa.nulls(len(column)))
        elif (first := kinds.setdefault(name, Kind(kind, file.name))).name != kind:
            remedy = (
                "If all are whole numbers, name the column in --int (integers=)."
                if {kind, first.name} == {TEXT, NUMBER}
                else "Store the column in one type."
            )
            where = "further up" if first.file == file.name else f"in {first.file!r}"
            problem = f"it holds {kind} values here but {first.name} values {where}, so one id could count twice."
            raise BadValue(row, f"{problem} {remedy}").at(file.name, piece.place(row), name)
    return table


def _gathered(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """The same rows with small tables joined, since Beam's cost is for each element."""
    held: list[pa.Table] = []
    rows = size = 0
    for table in tables:
        if held and table.schema != held[0].schema:
            yield _joined(held)
            held, rows, size = [], 0, 0
        held.append(table)
        rows, size = rows + table.num_rows, size + table.get_total_buffer_size()
        if rows >= TABLE_ROWS or size >= TABLE_BYTES:
            yield _joined(held)
            held, rows, size = [], 0, 0
    if held:
        yield _joined(held)


def _joined(tables: list[pa.Table]) -> pa.Table:
    table = pa.concat_tables(tables)
    # A chunk has a cost of its own downstream, but copying large ones would cost more.
    return table.combine_chunks() if table.num_rows < 10_000 * len(tables) else table
