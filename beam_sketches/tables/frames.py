"""Arrow tables, data frames and query results as the columns that a sketch table is built from."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from beam_sketches.errors import SketchError, shown
from beam_sketches.items import arrow
from beam_sketches.items.columns import Column, Columns, as_column
from beam_sketches.items.values import cached_by_type, is_named
from beam_sketches.tables.contents import Contents
from beam_sketches.tables.grouping import Grouping
from beam_sketches.tables.values import column_of

_FEW_ROWS = 1 << 15  # Smaller Arrow tables are copied together, since each costs as much as thousands of rows.


def is_frame(data: Any) -> bool:
    """Whether this is one table in memory: Arrow's, or a pandas or Polars data frame."""
    return is_frame_type(type(data))


@cached_by_type
def is_frame_type(cls: type) -> bool:
    libraries = ("pandas", "polars")
    return issubclass(cls, pa.Table | pa.RecordBatch) or any(is_named(cls, name, "DataFrame") for name in libraries)


def frames_in(data: Any, names: Sequence[str]) -> Iterator[Any]:
    """The tables in a table, a stream or an iterable of these. Each is read before the next is asked for."""
    held: list[Any] = []
    rows = 0
    for frame in _flattened(data, names):
        is_small = isinstance(frame, pa.Table | pa.RecordBatch) and len(frame) < _FEW_ROWS and frame is not data
        if is_small:
            frame = pa.Table.from_arrays([arrow.copied(column) for column in columns_of(frame, names)], list(names))
        if held and (not is_small or frame.schema != held[0].schema or rows >= 4 * _FEW_ROWS):
            yield pa.concat_tables(held)
            held, rows = [], 0
        if is_small:
            held.append(frame)
            rows += len(frame)
        else:
            yield frame
    if held:
        yield pa.concat_tables(held)


def add_frame(grouping: Grouping, frame: Any, contents: Contents, is_composite: bool) -> None:
    """Add a table's rows by the names in `contents`. With `is_composite`, an item is a tuple of its columns."""
    columns = dict(zip(contents.columns, columns_of(frame, contents.columns), strict=True))
    parts = [as_column(columns[name]) for name in contents.item]
    grouping.add_rows(
        [as_arrow(columns[name], name) for name in contents.key],
        Columns(*parts) if is_composite else parts[0],
        None if contents.weight is None else as_column(columns[contents.weight]),
        None if contents.time is None else as_arrow(columns[contents.time], contents.time),
    )


def _flattened(data: Any, names: Sequence[str]) -> Iterator[Any]:
    if is_frame(data):
        yield data
    elif is_named(type(data), "polars", "LazyFrame"):
        _require(names, data.collect_schema().names())
        yield data.select(names).collect()
    elif hasattr(data, "__arrow_c_stream__") or hasattr(data, "to_arrow_reader"):  # the second is a DuckDB cursor
        is_stream = hasattr(data, "__arrow_c_stream__")
        reader = pa.RecordBatchReader.from_stream(data if is_stream else data.to_arrow_reader())
        yield reader.schema.empty_table()  # so that the keys have their types even if there are no rows
        yield from reader
    elif isinstance(data, Iterable) and not isinstance(data, str | bytes | Mapping | np.ndarray):
        for part in data:
            yield from _flattened(part, names)
    else:
        raise TypeError(
            "A sketch table is built from an Arrow table, a pandas or Polars frame, a DuckDB result, or an iterable "
            f"of these, not from the {type(data).__name__} {shown(data)}."
        )


def columns_of(frame: Any, names: Sequence[str]) -> list[Any]:
    """The columns of these names, each of which the frame must have once."""
    _require(names, list(frame.schema.names if isinstance(frame, pa.Table | pa.RecordBatch) else frame.columns))
    return [frame[name] for name in names]


def _require(names: Sequence[str], present: list[Any]) -> None:
    for name in names:
        if (count := present.count(name)) != 1:
            problem = f"There are {count} columns" if count else "There is no column"
            raise SketchError(f"{problem} {name!r}. The columns are {shown(present)}.")


def as_arrow(column: Column, name: str) -> Any:
    """A column of keys or times as an Arrow array."""
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column
    column = as_column(column)
    if isinstance(column, list) or (isinstance(column, np.ndarray) and column.dtype == object):
        return column_of(list(column), name)
    return pa.array(column) if isinstance(column, np.ndarray) else column
