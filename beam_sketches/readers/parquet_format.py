"""Parquet. Columns keep their types, and text keeps its dictionary where that saves work."""

from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from beam_sketches.errors import InputError
from beam_sketches.files import File
from beam_sketches.readers.names import position_of
from beam_sketches.readers.options import ReadOptions
from beam_sketches.readers.parts import Part, Piece

PIECE_ROWS = 1 << 20
GLANCE_ROWS = 1 << 14
PIECE_BYTES = 64 << 20
METADATA_KEY = b"beam_sketches"  # What marks a sketch table, and the names of its own columns.
PERIOD, SKETCH = "period", "sketch"


class _Column(NamedTuple):
    """A requested column: its path through structs, and its number among the file's leaves."""

    name: str
    path: tuple[str, ...]
    leaf: int


def row_group_starts(file: File) -> list[int]:
    """A byte for each row group, in rising order: the part that holds it reads the group."""
    return _starts(read_footer(file), file)


def pieces(part: Part, options: ReadOptions) -> Iterator[Piece]:
    """A piece for each row group of the part, or several for one that is too large to hold."""
    metadata = read_footer(part.file)
    if METADATA_KEY in (metadata.metadata or {}) and SKETCH not in options.columns:
        raise InputError(
            f"{part.file.name!r} is a sketch table, and cannot be read together with data. "
            "Sketch the data first (--save, WriteSketches), then give both tables."
        )
    columns = _find_columns(metadata, options, part.file)
    starts = [*_starts(metadata, part.file), part.file.size]
    next_row = 1
    for index in range(metadata.num_row_groups):
        group = metadata.row_group(index)
        row, next_row = next_row, next_row + group.num_rows
        if not (group.num_rows and part.start <= starts[index] < part.stop):
            continue
        size = sum(group.column(column.leaf).total_uncompressed_size for column in columns)
        rows = max(1, min(GLANCE_ROWS if part.glance else PIECE_ROWS, PIECE_BYTES * group.num_rows // max(size, 1)))
        tables = _read_group(part.file, metadata, index, columns, rows, options)
        if group.num_rows <= rows:
            yield Piece(partial(pa.concat_tables, tables), partial(_place, row), starts[index + 1])
            continue
        for table in tables:
            place, row = partial(_place, row), row + table.num_rows
            left = (starts[index + 1] - starts[index]) * (next_row - row) // group.num_rows
            yield Piece(partial(pa.concat_tables, [table]), place, starts[index + 1] - left)


def read_footer(file: File) -> pq.FileMetaData:
    with file.open() as stored:
        try:
            return pq.read_metadata(stored)
        except (pa.ArrowException, OSError) as error:
            raise damaged(file, "footer", error) from error


def _starts(metadata: pq.FileMetaData, file: File) -> list[int]:
    # Shares of the file by rows, since some writers leave the stored offsets wrong.
    rows = [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]
    total = max(sum(rows), 1)
    return [before * file.size // total for before in accumulate(rows, initial=0)][:-1]


def _find_columns(metadata: pq.FileMetaData, options: ReadOptions, file: File) -> list[_Column]:
    paths = list(_paths(metadata.schema.to_arrow_schema()))
    names = [".".join(path) for path in paths]
    leaves = {metadata.schema.column(i).path: i for i in range(metadata.num_columns)}
    columns = []
    for name in options.columns:
        found = position_of(name, names, file)
        if names[found] not in leaves:
            raise InputError(f"{file.name!r}: column {name!r} holds lists or maps. Expected a value a row.")
        columns.append(_Column(name, paths[found], leaves[names[found]]))
    return columns


def _paths(fields: Any) -> Iterator[tuple[str, ...]]:
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from ((field.name, *path) for path in _paths(field.type))
        else:
            yield (field.name,)


def _read_group(
    file: File, metadata: pq.FileMetaData, index: int, columns: list[_Column], rows: int, options: ReadOptions
) -> Iterator[pa.Table]:
    """A row group as tables of `rows` rows. It opens the file for itself, so that groups can run at once."""
    group = metadata.row_group(index)
    coded = [c.leaf for c in columns if c.name not in options.converted and _repeats(group.column(c.leaf))]
    with file.open() as stored:
        try:
            reader = pq.ParquetFile(
                stored,
                metadata=metadata,
                read_dictionary=coded,
                buffer_size=1 << 20,
                pre_buffer=False,
                coerce_int96_timestamp_unit="us",
                page_checksum_verification=True,
            )
            names = list(dict.fromkeys(".".join(column.path) for column in columns))
            for batch in reader.iter_batches(rows, [index], names, use_threads=rows < group.num_rows):
                yield pa.table({c.name: _values(batch, c, group, options) for c in columns})
        except (pa.ArrowException, OSError) as error:
            raise damaged(file, f"row group {index + 1}", error) from error


def _repeats(chunk: pq.ColumnChunkMetaData) -> bool:
    """Whether a chunk is text that its dictionary covers. Plain text spends 4 bytes on each length alone."""
    return bool(
        chunk.physical_type == "BYTE_ARRAY"
        and chunk.has_dictionary_page
        and chunk.total_uncompressed_size < 4 * chunk.num_values
    )


def _values(batch: pa.RecordBatch, column: _Column, group: Any, options: ReadOptions) -> pa.Array:
    parent, *children = column.path
    values = pc.struct_field(batch[parent], children) if children else batch[parent]
    if column.name == options.time and group.column(column.leaf).physical_type == "INT96":
        return values.cast(pa.timestamp("us", "UTC"))  # Spark's instants, which carry no mark of a zone.
    return values


def _place(first_row: int, row: int) -> str:
    return f"row {first_row + row}"


def damaged(file: File, place: str, error: Exception) -> InputError:
    return InputError(
        f"{file.name!r}, {place}: the file is cut off, damaged or not Parquet ({str(error).strip()!r}). "
        "Copy or export it again."
    )
