"""Keeping each column to one kind of item in all files, since an id that is written in two ways would count twice."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from beam_sketches.errors import InputError
from beam_sketches.items.arrow import flat, kind_of
from beam_sketches.items.kinds import INSTANT, NUMBER, TEXT
from beam_sketches.readers import arrays
from beam_sketches.readers.conversion import Rows
from beam_sketches.readers.options import ReadOptions

# pandas writes a column of integers in the second way if one of them is missing.
_SPELLINGS = {"1": re.compile(r"-?[0-9]+"), "1.0": re.compile(r"-?[0-9]+\.0")}
_SAMPLE_ROWS = 1000
_AS_INTEGERS = "If all are whole numbers, name the column in integers=."


class Kind(NamedTuple):
    """The kind of item in a column, such as "text" or "number", and the file that showed it.

    Attributes:
        spelling: "1" or "1.0" if that file starts with text that is all whole numbers, written in this way.
        is_lines: Whether that file is plain text.
        type: The column's Arrow type there. Other files may have another of the same kind.
    """

    name: str
    file: str
    spelling: str | None = None
    is_lines: bool = False
    type: pa.DataType | None = None


def note_kinds(rows: Rows, is_lines: bool, kinds: dict[str, Kind], options: ReadOptions) -> None:
    """Add the kinds of these rows to `kinds`, and refuse any that differ. Missing values have no kind."""
    for name in options.columns:
        column, first = rows.columns[name], kinds.get(name)
        is_converted = name in options.converted
        kind = INSTANT if name == options.time else NUMBER if is_converted else kind_of(column.type)
        if first and first.is_lines != is_lines:
            raise lines_among_tables(*(first.file, rows.file.name)[:: 1 if first.is_lines else -1])
        if first and first.name == kind and (first.spelling is None or first.file == rows.file.name):
            continue
        if (row := first_value(column)) < 0:
            continue
        if first is None:
            spelling = _spelling(column, row, None) if kind == TEXT else None
            kinds[name] = Kind(kind, rows.file.name, spelling, is_lines, column.type)
        elif first.name != kind:
            remedy = _AS_INTEGERS if {kind, first.name} == {TEXT, NUMBER} else "Store the column in one type."
            where = "further up" if first.file == rows.file.name else f"in {first.file!r}"
            problem = f"it holds {kind} values here but {first.name} values {where}, so one id could count twice."
            raise rows.error(row, name, f"{problem} {remedy}")
        elif spelling := _spelling(column, row, first.spelling):
            problem = f"numbers are written like {spelling} here but like {first.spelling} in {first.file!r}"
            raise rows.error(row, name, f"{problem}, so one id would count twice. {_AS_INTEGERS}")


def in_known_kinds(table: pa.Table, kinds: Mapping[str, Kind]) -> pa.Table:
    """The table without the type of a column that has no values, if that type is of another kind than the others."""
    for i, field in enumerate(table.schema):
        if field.name in kinds and kinds[field.name].name != kind_of(field.type):
            table = table.set_column(i, field.name, pa.nulls(table.num_rows))
    return table


def first_value(column: pa.Array) -> int:
    """The first row that is neither null nor NaN, or -1."""
    if len(column) and not column.null_count and not pa.types.is_floating(column.type):
        return 0
    return arrays.first_true(pc.invert(column.is_null(nan_is_null=True)))


def lines_among_tables(lines: str, table: str) -> InputError:
    return InputError(
        f"{lines!r} is plain text, and its lines are not read together with tables such as {table!r}. "
        "Leave it out with a pattern such as '*.csv' or, if all have one format, give that with format=."
    )


def _spelling(column: pa.Array, row: int, known: str | None) -> str | None:
    """The spelling of the first values, unless it is the known one. The very first mostly settles that."""
    first = column[row].as_py()
    for spelling, pattern in _SPELLINGS.items():
        if spelling != known and isinstance(first, str) and pattern.fullmatch(first):
            sample = flat(column.slice(row, _SAMPLE_ROWS))
            return None if pc.match_substring_regex(sample, f"^{pattern.pattern}$").false_count else spelling
    return None
