"""Sketches as the Arrow rows of a table, and what all its rows have in common."""

import decimal
import uuid
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from beam_sketches.errors import IncompatibleSketches, SketchError
from beam_sketches.items import literals
from beam_sketches.items.kinds import Kinds
from beam_sketches.periods.times import INSTANT
from beam_sketches.readers.parquet_format import PERIOD, SKETCH


class Row(NamedTuple):
    key: tuple[Any, ...]
    start: int | None
    data: bytes
    spec: str
    kinds: Kinds


class Summary(NamedTuple):
    """What every file of a table must state alike. It is known only once all rows are."""

    spec: str
    kinds: Kinds
    schema: pa.Schema


def to_arrow(rows: Sequence[Row], names: Sequence[str], has_period: bool) -> pa.Table:
    columns = {name: _key_column(name, [row.key[i] for row in rows]) for i, name in enumerate(names)}
    if has_period:
        columns[PERIOD] = pa.array([row.start for row in rows], INSTANT)
    return pa.table(columns | {SKETCH: pa.array([row.data for row in rows], pa.binary())})


def summarize(rows: Sequence[Row], schema: pa.Schema) -> Summary:
    return common(Summary(spec, kinds, schema) for spec, kinds in {(row.spec, row.kinds) for row in rows})


def common(summaries: Iterable[Summary]) -> Summary:
    """Raises unless the rows behind these summaries, of which there is at least one, fit one table."""
    specs, kinds, schemas = zip(*summaries, strict=True)
    if other := next((spec for spec in specs if spec != specs[0]), None):
        raise IncompatibleSketches(f"A sketch table has one spec, but got {specs[0]} and {other}. Write two tables.")
    fields = [_common_field([schema.field(name) for schema in schemas]) for name in schemas[0].names]
    return Summary(specs[0], frozenset().union(*kinds), pa.schema(fields))


def _key_column(name: str, values: list[Any]) -> pa.Array:
    """Left to itself, Arrow would silently convert a mix, such as times into dates."""
    values = [_storable(literals.plain(value)) for value in values]
    sorts: dict[Any, list[Any]] = {}
    for value in values:
        sorts.setdefault((type(value), getattr(value, "tzinfo", None) is None), []).append(value)
    try:
        fields = [pa.field(name, _array(alike).type) for alike in sorts.values() or [[]]]
        return _array(values, _common_field(fields).type)
    except (pa.ArrowException, UnicodeError) as error:
        raise SketchError(f"Parquet cannot hold the key column {name!r} ({error}). Make its values text.") from error


def _array(values: list[Any], type: pa.DataType | None = None) -> pa.Array:
    if any(isinstance(value, uuid.UUID) for value in values):  # Older versions of Arrow do not convert these.
        return pa.array([value and value.bytes for value in values], pa.uuid())
    return pa.array(values, type)


def _storable(value: Any) -> Any:
    return decimal.Decimal(value) if type(value) is int and not -(2**63) <= value < 2**63 else value


def _common_field(fields: list[pa.Field]) -> pa.Field:
    try:
        return pa.unify_schemas([pa.schema([field]) for field in fields], promote_options="permissive").field(0)
    except pa.ArrowException as error:
        types = " and ".join(sorted({str(field.type) for field in fields if field.type != pa.null()}))
        raise SketchError(f"The key column {fields[0].name!r} holds {types}. Convert it to one type.") from error
