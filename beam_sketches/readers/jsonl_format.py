"""JSON Lines. A value keeps its JSON type, and an absent field is missing."""

import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from beam_sketches.errors import shown
from beam_sketches.files import File
from beam_sketches.readers.blocks import Block, read_blocks
from beam_sketches.readers.errors import BadValue
from beam_sketches.readers.numbers import EXACT_FLOATS, integer_array
from beam_sketches.readers.options import ReadOptions
from beam_sketches.readers.parts import Part, Piece

_KINDS = {str: "text", int: "a number", float: "a number", bool: "a number"}
# Arrow is told each field's type. Left to guess, it takes text for times and rounds large integers.
# Decimals are left out because it would read the text "1" into one.
_ARROW_READS = (pa.null(), pa.string(), pa.int64(), pa.uint64(), pa.float64(), pa.bool_())
_SAMPLE_BYTES = 4096
_parse = json.JSONDecoder(parse_constant=lambda name: None if name == "NaN" else float(name)).decode


def pieces(part: Part, options: ReadOptions) -> Iterator[Piece]:
    """A row for each line that is not blank."""
    types: dict[str, pa.DataType] = {}
    for block in read_blocks(part, options.encoding):
        yield Piece(partial(_decode, block, options, types), block.place_of_line, block.position)


def lacks_field(name: str, file: File, options: ReadOptions) -> str | None:
    """What to say of a field that has no value in a file, unless its first lines at least have it as null."""
    for block in islice(read_blocks(Part.whole(file), options.encoding), 1):
        records = islice(_records(block), 100)
        fields = list(dict.fromkeys(field for record in records for field in _field_names(record or {})))
        if fields and not any(f"{name}.".startswith(f"{field}.") for field in fields):
            return f"{file.name!r} has no field {name!r}, but has {shown(fields)}."
    return None


def _decode(block: Block, options: ReadOptions, types: dict[str, pa.DataType]) -> pa.Table:
    """`types` is a guess that a file's pieces share. It decides how fast they are read, not the values."""
    block.check_utf8()
    if not types:
        sample = block.data[: block.data.find(b"\n", _SAMPLE_BYTES) + 1 or None]
        schema = _decode_any(block._replace(data=sample), options).schema
        types.update({field.name: field.type for field in schema})
    table = _decode_typed(block.data, dict(types))
    if table is None:
        table = _decode_any(block, options)
        types.update({field.name: field.type for field in table.schema if field.type != pa.null()})
    return table


def _decode_typed(data: bytes, types: dict[str, pa.DataType]) -> pa.Table | None:
    """Arrow's reading of the lines, or None unless all of them have these types."""
    # Arrow crashes the process on text that starts with `null`.
    if not re.match(rb"\s*\{", data) or not all(type in _ARROW_READS for type in types.values()):
        return None
    paths = [(path, type) for name, type in types.items() for path in {(name,), tuple(name.split("."))}]
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(pa.schema(_fields(paths)), unexpected_field_behavior="ignore"),
        )
        columns = {name: _column(table, name) for name in types}
    except (pa.ArrowException, KeyError):
        return None
    for column in columns.values():
        if column.type == pa.float64() and (pc.max(pc.abs(column)).as_py() or 0) >= EXACT_FLOATS:
            return None
    return pa.table(columns)


def _fields(paths: list[tuple[tuple[str, ...], pa.DataType]]) -> list[pa.Field]:
    fields = {path[0]: type for path, type in paths if len(path) == 1}
    for parent in {path[0] for path, _ in paths} - set(fields):
        fields[parent] = pa.struct(_fields([(path[1:], type) for path, type in paths if path[0] == parent]))
    return [pa.field(name, type) for name, type in fields.items()]


def _column(table: pa.Table, name: str) -> pa.ChunkedArray:
    parent, *children = name.split(".")
    if not children:
        return table[name]
    return pc.coalesce(table[name], pc.struct_field(table[parent], children))


def _decode_any(block: Block, options: ReadOptions) -> pa.Table:
    rows = [[_value(record, name) for name in options.columns] for record in _records(block)]
    columns = {}
    for i, name in enumerate(options.columns):
        try:
            columns[name] = _array([row[i] for row in rows], name, options)
        except BadValue as bad:
            raise bad.at(block.file.name, block.place_of_line(bad.row), name) from None
    return pa.table(columns)


def _records(block: Block) -> Iterator[dict[str, Any] | None]:
    for number, line in enumerate(block.data.splitlines()):
        if not line.strip():
            continue
        try:
            record = _parse(line.decode())
            if record is not None and not isinstance(record, dict):
                raise ValueError("it is not an object")
        except (ValueError, RecursionError) as error:
            reason = f"{error.msg}, character {error.colno}" if type(error) is json.JSONDecodeError else error
            raise block.error(
                f"cannot read {shown(line.decode())} ({reason}). Expected one whole JSON object a line: "
                "mend the line, or convert a JSON array with `jq -c '.[]'`.",
                lines_on=number,
            ) from None
        yield record


def _value(record: Any, name: str) -> Any:
    """The field of that very name, or else the nested one that its dots lead to."""
    if record and (value := record.get(name)) is not None:
        return value
    for key in name.split("."):
        record = record.get(key) if isinstance(record, dict) else None
    return record


def _field_names(record: dict[str, Any]) -> Iterator[str]:
    for key, value in record.items():
        if isinstance(value, dict) and value:
            yield from (f"{key}.{name}" for name in _field_names(value))
        else:
            yield key


def _array(values: list[Any], name: str, options: ReadOptions) -> pa.Array:
    """The values in a type that holds each exactly."""
    if options.nulls:
        values = [None if value in options.nulls else value for value in values]
    types = set(map(type, values)) - {type(None)}
    kinds = {_KINDS.get(type) for type in types}
    if None in kinds or (len(kinds) > 1 and name not in options.converted):
        raise _first_misfit(values)
    if str in types:
        texts = [value if value is None else str(value).encode(errors="surrogatepass") for value in values]
        try:
            return pa.array(texts, pa.string())
        except pa.ArrowInvalid:  # A lone surrogate: still an item, but not UTF-8.
            return pa.array(texts, pa.binary())
    if types <= {bool}:
        return pa.array(values)
    if float in types and all(type(value) is not int or abs(value) <= EXACT_FLOATS for value in values):
        return pa.array([value if value is None else float(value) for value in values], pa.float64())
    for row, value in enumerate(values):
        if isinstance(value, float) and not value.is_integer():
            raise BadValue(row, f"{value} is among integers too large for a float. Write them all as text.")
    return integer_array([value if value is None else int(value) for value in values])


def _first_misfit(values: list[Any]) -> BadValue:
    first = next(value for value in values if value is not None)
    row, value = next(
        (row, value)
        for row, value in enumerate(values)
        if value is not None and _KINDS.get(type(value), "") != _KINDS.get(type(first))
    )
    if type(value) not in _KINDS:
        return BadValue(row, f"{shown(value)} is not a single value. Name a field inside it, as in 'a.b'.")
    return BadValue(
        row,
        f"{shown(value)} is {_KINDS[type(value)]}, but {shown(first)} above is {_KINDS[type(first)]}, so "
        "one id could count twice. If all are whole numbers, name the column in --int (integers=).",
    )
