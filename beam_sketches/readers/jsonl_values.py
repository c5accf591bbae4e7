"""From the values that Python has read in JSON to a column that holds each exactly."""

from typing import Any

import numpy as np
import pyarrow as pa

from beam_sketches.errors import shown
from beam_sketches.items.arrow import from_numpy
from beam_sketches.readers import arrays
from beam_sketches.readers.errors import BadValue
from beam_sketches.readers.numbers import EXACT_FLOATS, LOST_DIGITS, integer_array
from beam_sketches.readers.options import ReadOptions

_KINDS = {str: "text", int: "a number", float: "a number", bool: "a number"}


def array_of(values: list[Any], name: str, options: ReadOptions) -> pa.Array:
    if options.nulls:
        values = [None if value in options.nulls else value for value in values]
    types = set(map(type, values)) - {type(None)}
    kinds = {_KINDS.get(type) for type in types}
    if None in kinds or (len(kinds) > 1 and name in options.columns and name not in options.converted):
        raise _first_misfit(values)
    for row, value in enumerate(values if float in types and name in options.integers else ()):
        if isinstance(value, float) and abs(value) >= EXACT_FLOATS:
            raise BadValue(row, f"{value} {LOST_DIGITS}")
    if str in types:
        texts = arrays.from_texts([v if v is None else str(v).encode(errors="surrogatepass") for v in values])
        try:
            texts.validate(full=True)
        except pa.ArrowInvalid:  # A lone surrogate is still an item, but it is not UTF-8.
            return texts.view(pa.binary())
        return texts
    if not types:
        return pa.nulls(len(values))
    if types == {bool} or (float in types and all(type(v) is not int or abs(v) <= EXACT_FLOATS for v in values)):
        numbers = np.array([0 if value is None else value for value in values], float if float in types else bool)
        return from_numpy(numbers, valid=np.array([value is not None for value in values]))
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
    if isinstance(value, list):
        return BadValue(row, f"{shown(value)} is a list. To make a row of each element, name it in explode=.")
    if type(value) not in _KINDS:
        return BadValue(row, f"{shown(value)} is not a single value. Name a field inside it, as in 'a.b'.")
    return BadValue(
        row,
        f"{shown(value)} is {_KINDS[type(value)]}, but {shown(first)} above is {_KINDS[type(first)]}, so "
        "one id could count twice. If all are whole numbers, name the column in integers=.",
    )
