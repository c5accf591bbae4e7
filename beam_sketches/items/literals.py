"""Items as plain Python values and as JSON, for the places that must hand an item back.

>>> import datetime
>>> dumps([plain(np.int32(1)), ("a", None), datetime.date(1970, 1, 2)])
b'[1,["a",null],{"date":1}]'
"""

import contextlib
import datetime
import decimal
import functools
import io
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
from beam_sketches.items.arrow import kind_of
from beam_sketches.items.hashed import NANOS_IN
from beam_sketches.items.ndarrays import NAT, time_ticks
from beam_sketches.items.values import EPOCH, UTC_EPOCH, check_item, is_named, is_time, nanoseconds, time_kind

_AS_THEY_ARE = frozenset(
    {int, str, bool, bytes, type(None), datetime.date, datetime.datetime, datetime.timedelta, uuid.UUID}
)
_DAY_ZERO = EPOCH.toordinal()
# Bytes are spelled out only by the encoder, so that `plain` need not copy them.
_ENCODER = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), allow_nan=False, default=lambda data: {"bytes": data.hex()}
)
_FIRST_VALUES, _PIECE_BYTES = 16, 1 << 18


def plain(value: Any) -> Any:
    """The same item as a value of the standard library where one can hold it. A missing one is None."""
    return value if type(value) in _AS_THEY_ARE else _load(_dump(value))


def dumps(values: Iterable[Any]) -> bytes:
    """Items as a JSON array. It is written in pieces, because the encoder holds three copies of what it is given."""
    dumped = [value if type(value) is str else _dump(value) for value in values]
    if len(dumped) <= _FIRST_VALUES:
        return _encode(dumped)
    out, start, count = io.BytesIO(), 0, _FIRST_VALUES
    while start < len(dumped):
        piece = _encode(dumped[start : start + count])
        out.write(b"," if start else b"[")
        out.write(memoryview(piece)[1:-1])
        start, count = start + count, min(16 * count, 1 + count * _PIECE_BYTES // len(piece))
    out.write(b"]")
    return out.getvalue()


def loads(data: bytes) -> list[Any]:
    """The values that `dumps` was given. Raises `ValueError` for other bytes."""
    try:
        parsed = json.loads(data.decode("utf-8", "surrogatepass"))
        if not isinstance(parsed, list):
            raise TypeError("expected a list")
        return [v if type(v) in _AS_THEY_ARE else _load(v) for v in parsed]
    except RecursionError:
        raise ValueError(f"not a list of items: it is nested more than {kinds.MAX_NESTING} deep") from None
    except (TypeError, LookupError, ArithmeticError, AttributeError) as error:
        raise ValueError(f"not a list of items: {error}") from error


def _encode(dumped: list[Any]) -> bytes:
    return _ENCODER.encode(dumped).encode("utf-8", "surrogatepass")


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
        return bytes(value)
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
    if is_time(type(value)):
        return {time_kind(value): nanoseconds(value)}
    if isinstance(value, datetime.date):
        return {kinds.DATE: value.toordinal() - _DAY_ZERO}
    return _dump(operator.index(value))


def _dump_arrow(value: Any) -> Any:
    if not value.is_valid:
        return None
    if isinstance(value, pa.DictionaryScalar | pa.RunEndEncodedScalar):
        return _dump_arrow(value.value)
    if pa.types.is_date(value.type):
        return {kinds.DATE: value.value // (86_400_000 if pa.types.is_date64(value.type) else 1)}
    if pa.types.is_temporal(value.type):
        return {kind_of(value.type): value.value * NANOS_IN[value.type.unit]}
    return _dump(value.as_py())


def _dump_numpy(value: Any) -> Any:
    if isinstance(value, np.datetime64 | np.timedelta64):
        ticks, unit, kind = time_ticks(value)
        return None if ticks[0] == NAT else {kind: int(ticks[0]) * (1 if kind == kinds.DATE else NANOS_IN[unit])}
    if isinstance(value, np.longdouble):
        if not np.isfinite(value):
            return _dump(float(value))
        exact = decimal.Context(prec=20_000)  # No long double has this many digits.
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


def _load_time(origin: Any, arrow_type: Callable[[str], Any], nanos: int) -> Any:
    """A datetime or a timedelta. Where that cannot hold the value, one of pandas, or else an Arrow scalar."""
    if operator.index(nanos) % 1000 == 0:
        with contextlib.suppress(OverflowError):
            return origin + datetime.timedelta(microseconds=nanos // 1000)
    scalar = _scalar(nanos, arrow_type)
    with contextlib.suppress(ValueError):  # Arrow raises it if pandas is not installed.
        return scalar.as_py() if scalar.type.unit == "ns" and nanos != NAT else scalar
    return scalar


def _load_time_of_day(nanos: int) -> Any:
    """A time, or an Arrow scalar if it has nanoseconds."""
    if operator.index(nanos) % 1000 == 0 and 0 <= nanos < 86_400 * 10**9:
        return (EPOCH + datetime.timedelta(microseconds=nanos // 1000)).time()
    return _scalar(nanos, pa.time64, ("us", "ns"))


def _scalar(nanos: int, arrow_type: Callable[[str], Any], units: Iterable[str] = NANOS_IN) -> Any:
    """An Arrow scalar in the coarsest unit that holds the value."""
    unit = next(unit for unit in units if nanos % NANOS_IN[unit] == 0)
    ticks = nanos // NANOS_IN[unit]
    if not -(2**63) <= ticks < 2**63:
        raise SketchError(f"the time {nanos:,} ns does not fit 64 bits of {unit}. Round it to a coarser unit")
    return pa.scalar(ticks, arrow_type(unit))


_LOADERS: dict[str, Callable[[Any], Any]] = {
    "int": lambda digits: int(digits, 16),
    "float": float,
    "bytes": bytes.fromhex,
    "decimal": decimal.Decimal,
    "uuid": uuid.UUID,
    kinds.DATE: _load_date,
    kinds.DATETIME: functools.partial(_load_time, EPOCH, pa.timestamp),
    kinds.INSTANT: functools.partial(_load_time, UTC_EPOCH, lambda unit: pa.timestamp(unit, datetime.UTC)),
    kinds.DURATION: functools.partial(_load_time, datetime.timedelta(), pa.duration),
    kinds.TIME: _load_time_of_day,
}
