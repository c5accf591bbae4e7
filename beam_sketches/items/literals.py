"""Items as plain Python values and as JSON, for the places that must hand an item back.

>>> import datetime
>>> dumps([plain(np.int32(1)), ("a", None), datetime.date(1970, 1, 2)])
b'[1,["a",null],{"date":1}]'
"""

import datetime
import decimal
import json
import math
import operator
import uuid
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from beam_sketches.errors import SketchError
from beam_sketches.items import kinds
from beam_sketches.items.hashed import NANOS_IN
from beam_sketches.items.values import check_item, is_named, nanoseconds, time_kind

_AS_THEY_ARE = frozenset({int, str, bool, bytes, type(None), datetime.date, datetime.datetime, uuid.UUID})
_DAY_ZERO = datetime.date(1970, 1, 1).toordinal()
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def plain(value: Any) -> Any:
    """The same item as a value of the standard library where one can hold it. A missing one is None."""
    return value if type(value) in _AS_THEY_ARE else _load(_dump(value))


def dumps(values: Iterable[Any]) -> bytes:
    return _ENCODER.encode([v if type(v) is str else _dump(v) for v in values]).encode("utf-8", "surrogatepass")


def loads(data: bytes) -> list[Any]:
    """The values that `dumps` was given. Raises `ValueError` for other bytes."""
    try:
        parsed = json.loads(data.decode("utf-8", "surrogatepass"))
        if not isinstance(parsed, list):
            raise TypeError("expected a list")
        return [v if type(v) in _AS_THEY_ARE else _load(v) for v in parsed]
    except (TypeError, LookupError, ArithmeticError, AttributeError, RecursionError) as error:
        raise ValueError(f"not a list of items: {error}") from error


def _dump(value: Any) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value) if value.bit_length() <= 64 else {"int": hex(value)}
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None if math.isnan(value) else {"float": str(value)}
    check_item(value)
    if isinstance(value, tuple):
        return list(map(_dump, value))
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, decimal.Decimal):
        return None if value.is_nan() else {"decimal": str(value)}
    if isinstance(value, uuid.UUID):
        return {"uuid": value.hex}
    if isinstance(value, pa.Scalar):
        return _dump_arrow(value)
    if isinstance(value, np.generic):
        return _dump_numpy(value)
    if is_named(type(value), "pandas", "NAType", "NaTType"):
        return None
    if isinstance(value, datetime.datetime) or is_named(type(value), "apache_beam", "Timestamp"):
        return {time_kind(value): nanoseconds(value)}
    if isinstance(value, datetime.date):
        return {kinds.DATE: value.toordinal() - _DAY_ZERO}
    return _dump(operator.index(value))


def _dump_arrow(value: Any) -> Any:
    if value.is_valid and pa.types.is_timestamp(value.type):
        return {kinds.INSTANT if value.type.tz else kinds.DATETIME: value.value * NANOS_IN[value.type.unit]}
    if value.is_valid and pa.types.is_date(value.type):
        return {kinds.DATE: value.value // (86_400_000 if pa.types.is_date64(value.type) else 1)}
    return _dump(value.as_py())


def _dump_numpy(value: Any) -> Any:
    if isinstance(value, np.datetime64):
        unit, _ = np.datetime_data(value.dtype)
        if np.isnat(value):
            return None
        if unit in "YMWD":
            return {kinds.DATE: int(value.astype("M8[D]").view(np.int64))}
        unit = unit if unit in NANOS_IN else "s"
        return {kinds.DATETIME: int(value.astype(f"M8[{unit}]").view(np.int64)) * NANOS_IN[unit]}
    if isinstance(value, np.longdouble):
        if not np.isfinite(value):
            return _dump(float(value))
        exact = decimal.Context(prec=20_000)  # more digits than any long double has
        return _dump(exact.divide(*value.as_integer_ratio()))
    return _dump(value.item())


def _load(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_load, value))
    if isinstance(value, dict):
        [(tag, content)] = value.items()
        return _LOADERS[tag](content)
    return value


def _load_date(days: int) -> Any:
    in_range = 1 <= days + _DAY_ZERO <= datetime.date.max.toordinal()
    return datetime.date.fromordinal(days + _DAY_ZERO) if in_range else np.datetime64(days, "D")


def _load_time(nanos: int, zone: datetime.tzinfo | None) -> Any:
    """A datetime; where that cannot hold the value, a pandas Timestamp or else an Arrow scalar."""
    unit = next(unit for unit, size in NANOS_IN.items() if nanos % size == 0)
    ticks = nanos // NANOS_IN[unit]
    if not -(2**63) <= ticks < 2**63:
        raise SketchError(f"the time {nanos:,} ns from 1970 does not fit 64 bits of {unit}. Round it to a coarser unit")
    scalar = pa.scalar(ticks, pa.timestamp(unit, zone))
    try:
        if unit == "ns":
            return scalar if ticks == -(2**63) else scalar.as_py()  # to pandas, that number is NaT
        return datetime.datetime(1970, 1, 1, tzinfo=zone) + datetime.timedelta(microseconds=nanos // 1000)
    except (ValueError, OverflowError):
        return scalar


_LOADERS: dict[str, Callable[[Any], Any]] = {
    "int": lambda digits: int(digits, 16),
    "float": float,
    "bytes": bytes.fromhex,
    "decimal": decimal.Decimal,
    "uuid": uuid.UUID,
    kinds.DATE: _load_date,
    kinds.DATETIME: lambda nanos: _load_time(operator.index(nanos), None),
    kinds.INSTANT: lambda nanos: _load_time(operator.index(nanos), datetime.UTC),
}
