"""The types that a key or an item can have in a row, and how its values are spelled for Beam's schemas and as text."""

import base64
import datetime
import decimal
import enum
import json
import keyword
import uuid
from typing import Any, Optional

import numpy as np
import pyarrow as pa
from apache_beam.typehints import typehints
from apache_beam.utils.timestamp import Timestamp

from beam_sketches.errors import SketchError, shown
from beam_sketches.items import arrow, kinds, literals
from beam_sketches.items.values import UTC_EPOCH, nanoseconds

# A class comes before its base class. Values that Beam's schemas have no type for become text.
_TYPES: dict[type, Any] = {
    bool: bool | np.bool_,
    str: str | enum.Enum | uuid.UUID | datetime.time | datetime.timedelta,
    int: int | np.integer,
    float: float | np.floating,
    bytes: bytes,
    decimal.Decimal: decimal.Decimal,
    datetime.datetime: datetime.datetime | Timestamp,
    datetime.date: datetime.date,
}
_NAMES: dict[str, type] = {kind.__name__.lower(): kind for kind in _TYPES}
_NAMES |= {"string": str, "integer": int, "number": float, "boolean": bool, "timestamp": datetime.datetime}
_IN_JSON = (str, int, float, bool)
_BY_KIND = {kinds.DATE: datetime.date, kinds.DATETIME: datetime.datetime, kinds.INSTANT: datetime.datetime}


def require_field_name(name: str, argument: str) -> None:
    """Beam makes a named tuple of each schema, so a field's name must be one that an attribute can have."""
    if not name.isidentifier() or keyword.iskeyword(name) or name.startswith("_"):
        raise SketchError(
            f"A field of a Beam schema cannot be named {name!r}. Give {argument}= a name such as user_id."
        )


def require_count_type(sketch: Any, count_type: type | None) -> None:
    """Raise if a schema was given integer counts for want of a spec, and this sketch's are not."""
    if count_type is int and sketch.spec.algorithm.weighing.decimals:
        raise SketchError(
            "These sketches have decimals, which no step told when the schema was made, so its counts are integers. "
            "Pass the sketches through MergeSketches with their spec first."
        )


def declared_type(name: str, declared: Any) -> type:
    """The type that a user gave for a field: a class, or from YAML its name."""
    found = _NAMES.get(declared.lower()) if isinstance(declared, str) else type_of_hint(declared)
    if found is None:
        raise SketchError(f"key= gives {name!r} the type {declared!r}. Choose from {', '.join(sorted(_NAMES))}.")
    return found


def type_of_hint(hint: Any) -> type | None:
    hint = typehints.normalize(hint, none_as_type=True)
    if isinstance(hint, typehints.UnionConstraint):
        found = {type_of_hint(member) for member in hint.union_types if member is not type(None)}
        return found.pop() if len(found) == 1 else None
    return next((kind for kind, bases in _TYPES.items() if isinstance(hint, type) and issubclass(hint, bases)), None)


def type_of_column(arrow_type: Any) -> type | None:
    if arrow_type is None or (kind := arrow.kind_of(arrow_type)) not in kinds.SIMPLE:
        return None
    arrow_type = getattr(arrow_type, "value_type", arrow_type)
    if kind == kinds.TEXT:
        return str if "string" in str(arrow_type) else bytes
    if kind == kinds.NUMBER:
        tests = {bool: pa.types.is_boolean, int: pa.types.is_integer, float: pa.types.is_floating}
        return next((number for number, test in tests.items() if test(arrow_type)), decimal.Decimal)
    return _BY_KIND.get(kind, str)


def field_hint(kind: type, text: bool) -> Any:
    """The type of a field in Beam's schema. It may be missing."""
    if text and kind not in _IN_JSON:
        kind = str
    return Optional[Timestamp if kind is datetime.datetime else kind]  # noqa: UP045  # Beam reads this form best.


def for_schema(value: Any, kind: type, text: bool, name: str) -> Any:
    """A value as `field_hint` declares it. Keys go by value, so the float 1.0 may have arrived as the integer 1."""
    if type(value) is kind and (kind is str or (type(value) is int and value.bit_length() < 64)):
        return value
    if (value := _plain(value)) is None:
        return None
    if kind is str:
        spelled = for_json(value)
        return spelled if isinstance(spelled, str) else json.dumps(spelled, ensure_ascii=False)
    converted = _converted(value, kind)
    if converted is None:
        remedy = f'Give the field a type that holds it, as in key={{"{name}": str}}.'
        raise SketchError(f"The field {name!r} has the type {kind.__name__}, which {shown(value)} is not. {remedy}")
    if text:
        return for_json(converted)
    return Timestamp(micros=nanoseconds(converted) // 1000) if kind is datetime.datetime else converted


def for_json(value: Any) -> Any:
    """A value that JSON can hold: bytes in base64, times in ISO 8601, and a composite as a list."""
    value = _plain(value)
    if value is None or type(value) in _IN_JSON:
        return value
    if isinstance(value, tuple):
        return list(map(for_json, value))
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, decimal.Decimal):
        return format(value, "f")
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def instant(micros: int) -> datetime.datetime:
    return UTC_EPOCH + datetime.timedelta(microseconds=micros)


def _plain(value: Any) -> Any:
    if isinstance(value, Timestamp):
        return instant(value.micros)
    if isinstance(value, enum.Enum):
        return _plain(value.value)
    try:
        return literals.plain(value)
    except TypeError:  # The key of a pair can be anything that Beam can group by.
        return value


def _converted(value: Any, kind: type) -> Any:
    """The same value in this type, or None if it would be another."""
    if kind not in (bool, int, float, decimal.Decimal) or not isinstance(value, int | float | decimal.Decimal):
        is_exact = not getattr(value, "nanosecond", 0)
        return value if type_of_hint(type(value)) is kind and is_exact else None
    try:
        converted = kind(value)
    except OverflowError:
        return None
    return converted if converted == value and (kind is not int or -(2**63) <= converted < 2**63) else None
