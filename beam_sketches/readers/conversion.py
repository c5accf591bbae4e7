"""From the cells of a file to the rows that the options ask for: folders' columns, lists, the condition and types."""

import os
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_sketches.errors import InputError, shown
from beam_sketches.files import File
from beam_sketches.items import kinds
from beam_sketches.items.arrow import from_numpy, kind_of, without_views
from beam_sketches.readers import arrays, numbers
from beam_sketches.readers.conditions import Condition
from beam_sketches.readers.errors import BadValue
from beam_sketches.readers.layout import folder_values
from beam_sketches.readers.options import ReadOptions
from beam_sketches.readers.parts import Cells, Piece
from beam_sketches.readers.times import to_instants
from beam_sketches.readers.values import by_dictionary, without

_MOST_REPEATED_BYTES = 64 << 20


class Rows(NamedTuple):
    """All the needed columns, in the types that the file has for them, and where each row is stored."""

    columns: dict[str, pa.Array]
    length: int
    file: File
    place: Callable[[int], str]

    def error(self, row: int, column: str, problem: str) -> InputError:
        return BadValue(row, problem).at(self.file.name, self.place(row), column)


def rows_of(cells: Cells, file: File, piece: Piece, options: ReadOptions) -> Rows:
    """A piece's cells with the columns that the file lacks, and with a row for each element of the exploded list."""
    folders, columns = folder_values(file.partition, options), dict(cells.columns)
    rows = Rows(columns, cells.rows, file, piece.place)
    if options.explode is not None:
        rows = _exploded(rows, options)
    for name in options.needed:
        if name not in rows.columns:
            value = folders.get(name)
            is_missing = value is None or value in options.nulls
            rows.columns[name] = pa.nulls(rows.length) if is_missing else _repeated(str(value), rows.length)
            continue
        if options.nulls and not piece.knows_nulls and kind_of(rows.columns[name].type) == kinds.TEXT:
            rows.columns[name] = without(rows.columns[name], options.nulls)
        if name in folders and name in options.tested.values():
            _require_as_folder(rows, name, folders[name], options)
    return rows


def table_of(rows: Rows, options: ReadOptions) -> pa.Table:
    """The rows that meet the condition, with the requested columns in their final types.

    Columns that the condition does not use are converted after it, so a bad value in a row that it drops is no error.
    """
    columns, count, tested = dict(rows.columns), rows.length, set(options.tested.values())
    if options.condition is not None:
        columns |= {name: _converted(rows, name, columns[name], as_tested, options) for name in tested}
        seen = {written: columns[name] for written, name in options.tested.items()}
        mask = options.condition.mask_of(seen, count, lambda row: f"{rows.file.name!r}, {rows.place(row)}")
        if mask.false_count:
            columns, count = (
                {name: without_views(columns[name]).filter(mask) for name in options.columns},
                mask.true_count,
            )
            rows = rows._replace(place=partial(_place_of_kept, rows.place, mask))
    final = {}
    for name in options.columns:
        is_done = name in tested and name != options.weight
        final[name] = columns[name] if is_done else _converted(rows, name, columns[name], _as_requested, options)
    if options.time_required and options.time is not None and final[options.time].null_count:
        problem = "there is no time, so the row belongs to no period. Give it one, or remove it."
        raise rows.error(arrays.first_true(final[options.time].is_null()), options.time, problem)
    if options.path_column is not None:
        final[options.path_column] = _repeated(os.fsencode(rows.file.name).decode(errors="backslashreplace"), count)
    return pa.Table.from_arrays(list(final.values()), list(final))


def as_tested(values: pa.Array, name: str, options: ReadOptions) -> pa.Array:
    """A column as the condition sees it. Weights stay as stored, so that it can drop those that would be refused."""
    return values if name == options.weight else _as_requested(values, name, options)


def _as_requested(values: pa.Array, name: str, options: ReadOptions) -> pa.Array:
    return by_dictionary(values, partial(_convert, name=name, options=options))


def _convert(values: pa.Array, name: str, options: ReadOptions) -> pa.Array:
    try:
        if kind_of(values.type) == kinds.TEXT:
            values = values.cast(pa.string())
        if name == options.time:
            return to_instants(values, options.timezone, options.time_format)
        if name == options.weight:
            return numbers.to_weights(values, options.negative_weights, options.decimals)
        return numbers.to_quantities(values) if name in options.numbers else numbers.to_ids(values)
    except pa.ArrowException as error:
        problem = f"cannot convert the {values.type} values from here on ({str(error)!r}). Check the column's name."
        raise BadValue(0, problem) from error


def _converted(
    rows: Rows,
    name: str,
    values: pa.Array,
    convert: Callable[[pa.Array, str, ReadOptions], pa.Array],
    options: ReadOptions,
) -> pa.Array:
    try:
        return convert(values, name, options) if name in options.converted else values
    except BadValue as bad:
        raise rows.error(bad.row, name, str(bad)) from None


def _exploded(rows: Rows, options: ReadOptions) -> Rows:
    """A row for each element, so none for a list that is empty or missing. Fields of one list have the same lengths."""
    lists = {name: column for name, column in rows.columns.items() if options.is_exploded(name)}
    if not lists:
        return rows._replace(columns={name: column[:0] for name, column in rows.columns.items()}, length=0)
    columns = {name: column.flatten() for name, column in lists.items()}
    first, count = next(iter(lists.values())), len(next(iter(columns.values())))
    if others := [name for name in rows.columns if name not in lists]:
        parents = _parents(first)
        for name in others:
            column = without_views(rows.columns[name])
            if (
                kind_of(column.type) == kinds.TEXT
                and column.get_total_buffer_size() * count > _MOST_REPEATED_BYTES * rows.length
            ):
                column = column.dictionary_encode()
            columns[name] = column.take(parents)
    return Rows(columns, count, rows.file, lambda row: rows.place(_parents(first)[row].as_py()))


def _parents(lists: pa.Array) -> pa.Array:
    """The row of each element. Arrow's own function also counts the room that a missing list may take up."""
    return from_numpy(np.repeat(np.arange(len(lists)), arrays.to_numpy(pc.list_value_length(lists))))


def _place_of_kept(place: Callable[[int], str], mask: pa.Array, row: int) -> str:
    return place(pc.indices_nonzero(mask)[row].as_py())


def _repeated(text: str, count: int) -> pa.Array:
    return pa.DictionaryArray.from_arrays(from_numpy(np.zeros(count, np.int32)), arrays.from_texts([text]), safe=False)


def _require_as_folder(rows: Rows, name: str, value: str | None, options: ReadOptions) -> None:
    """Other files were skipped for what their folders say, which is right only if a file agrees with its folder."""
    same = Condition.equal(name, None if value in options.nulls else value, options.timezone)
    try:
        row = arrays.first_true(pc.invert(same.mask_of(rows.columns, rows.length)))
    except InputError:
        row = 0
    if row >= 0:
        problem = f"the file has another value than its folder, {shown(value)}. To go by the files alone"
        raise rows.error(row, name, f"{problem}, use partitions=False.")
