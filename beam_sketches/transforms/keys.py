"""Keys that are read from fields: grouping a table's rows by them, and getting them through a shuffle."""

from __future__ import annotations

import decimal
import enum
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_sketches.items import literals
from beam_sketches.items.arrow import fixed_width, number_dtype, validity, without_views
from beam_sketches.items.columns import values_at
from beam_sketches.jit.kernels import Ints, OutInts, kernel, u64

_SHUFFLED_AS_THEY_ARE = frozenset({str, int, bool, type(None)})


def group_rows(columns: Sequence[Any]) -> tuple[Ints, Ints]:
    """Number the distinct rows of some Arrow arrays. Returns each row's number, and a row for each number."""
    codes, size = _codes(columns[0])
    for column in columns[1:]:
        more, its_size = _codes(column)
        codes, size = codes * its_size + more, size * its_size
        if size > len(codes):
            codes, size = _codes(pa.array(codes))
    return _renumber(codes, size)


def key_values(column: Any, rows: Ints) -> Sequence[Any]:
    values = values_at(column, rows)
    return list(map(literals.plain, values)) if len(values) and isinstance(values[0], pa.Scalar) else values


def to_shuffle(key: Any) -> Any:
    """The key by value, in a form that Beam can group.

    Beam cannot encode NumPy scalars, decimals or most times as keys, and it would part 1 from 1.0. So those
    travel as JSON, and so do bytes, which makes bytes the mark of that. Other keys are left to Beam.
    """
    if type(key) in _SHUFFLED_AS_THEY_ARE or isinstance(key, enum.Enum):
        return key
    if type(key) is tuple:
        return tuple(map(to_shuffle, key))
    try:
        key = literals.plain(key)
    except TypeError:
        return key
    if isinstance(key, float | decimal.Decimal) and abs(key) != float("inf"):
        key = int(key) if key == int(key) else key if isinstance(key, float) else _without_zeros(key)
    return key if type(key) in _SHUFFLED_AS_THEY_ARE else literals.dumps([key])


def from_shuffle(key: Any) -> Any:
    if type(key) is tuple:
        return tuple(map(from_shuffle, key))
    return literals.loads(key)[0] if type(key) is bytes else key


def _without_zeros(number: decimal.Decimal) -> decimal.Decimal:
    return number.normalize(decimal.Context(prec=len(number.as_tuple().digits)))


def _codes(column: Any) -> tuple[Ints, int]:
    """Equal values get equal codes, below the size that is returned."""
    if pa.types.is_dictionary(column.type):
        column = column.indices
    if isinstance(column.type, pa.BaseExtensionType):
        column = column.storage
    if pa.types.is_null(column.type):
        return np.zeros(len(column), np.int64), 1
    if pa.types.is_integer(column.type):
        values, present = (
            fixed_width(column, number_dtype(column.type)).astype(np.int64, copy=False),
            validity(column),
        )
        lowest, highest = int(values.min()), int(values.max())
        if highest - lowest < len(column):  # close together, so they need no hash table
            codes = values - lowest if lowest else values
            return codes if present is None else np.where(present, codes, highest - lowest + 1), highest - lowest + 2
    if pa.types.is_nested(column.type) and not pa.types.is_run_end_encoded(column.type):
        raise TypeError(f"an Arrow column of type {column.type} cannot be a key. Name flat columns with key=")
    encoded = pc.dictionary_encode(without_views(column), null_encoding="encode")
    return fixed_width(encoded.indices, np.int32).astype(np.int64), len(encoded.dictionary)


@kernel
def _renumber(codes: Ints, size: int) -> tuple[OutInts, OutInts]:
    """Number the codes in use from 0, in order of arrival."""
    known, firsts = np.full(size, -1), np.empty(size, np.int64)
    numbers, count = np.empty(len(codes), np.int64), 0
    for i in range(len(codes)):
        code = u64(codes[i])
        if known[code] < 0:
            known[code], firsts[count] = count, i
            count += 1
        numbers[i] = known[code]
    return numbers, firsts[:count]
