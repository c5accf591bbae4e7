"""What the conversions of columns share."""

from collections.abc import Callable
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from beam_sketches.errors import shown
from beam_sketches.items import kinds
from beam_sketches.readers.errors import BadValue

T = TypeVar("T")


def kind_of(type: pa.DataType) -> str:
    """The kind of item in a column. Values of two kinds are never the same item."""
    if pa.types.is_dictionary(type):
        return kind_of(type.value_type)
    if type in (pa.string(), pa.large_string(), pa.string_view()):
        return kinds.TEXT
    if type in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(type):
        return kinds.TEXT
    if pa.types.is_integer(type) or pa.types.is_floating(type) or pa.types.is_decimal(type):
        return kinds.NUMBER
    if pa.types.is_boolean(type):
        return kinds.NUMBER
    if pa.types.is_timestamp(type):
        return kinds.INSTANT if type.tz else kinds.DATETIME
    if pa.types.is_date(type):
        return kinds.DATE
    return kinds.UUID if type == pa.uuid() else str(type).partition("[")[0]


def without(values: pa.Array, texts: list[str]) -> pa.Array:
    """A column of text in which these texts are missing."""
    if pa.types.is_dictionary(values.type):
        # The texts leave the dictionary's rows, not the dictionary.
        codes = pc.indices_nonzero(pc.is_null(without(values.dictionary, texts))).cast(values.indices.type)
        return pa.DictionaryArray.from_arrays(_without(values.indices, codes), values.dictionary, safe=False)
    if values.type in (pa.string_view(), pa.binary_view()) or pa.types.is_fixed_size_binary(values.type):
        values = values.cast(pa.large_binary())
    unwanted = pa.array(texts, values.type)
    # Comparing lengths is several times cheaper than hashing, and for ids it mostly settles the matter.
    lengths = pc.binary_length(values)
    if not any(pc.equal(lengths, length).true_count for length in pc.binary_length(unwanted)):
        return values
    return _without(values, unwanted)


def _without(values: pa.Array, unwanted: pa.Array) -> pa.Array:
    found = pc.is_in(values, unwanted)
    return pc.if_else(found, pa.scalar(None, values.type), values) if found.true_count else values


def trimmed(values: pa.Array) -> pa.Array:
    """Text without the spaces around it, and missing where nothing else is left."""
    return without(pc.ascii_trim_whitespace(values), [""])


def convert_distinct(values: pa.Array, convert: Callable[[Any], T]) -> tuple[list[T], pa.Array]:
    """Each distinct value converted in Python, and each row's index in that list.

    `convert` refuses a value with a `ValueError` whose text goes on from the value: "is not ...".
    """
    coded = values.dictionary_encode()
    converted = []
    for code, value in enumerate(coded.dictionary.to_pylist()):
        try:
            converted.append(convert(value))
        except ValueError as error:
            raise BadValue(pc.index(coded.indices, code).as_py(), f"{shown(value)} {error}") from None
    return converted, coded.indices
