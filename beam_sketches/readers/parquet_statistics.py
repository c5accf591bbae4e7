"""What a Parquet footer says of the columns: where each is stored, and the range of its values in a row group."""

from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from beam_sketches.items.arrow import from_numpy
from beam_sketches.readers import arrays
from beam_sketches.readers.condition_terms import Span

_NUMBERS = {"INT32": np.int32, "INT64": np.int64, "FLOAT": np.float32, "DOUBLE": np.float64, "BOOLEAN": np.bool_}


class Leaf(NamedTuple):
    """A column that has no others in it.

    Attributes:
        path: The names of the structs that lead to it, and its own. A list has no name of its own.
        number: Its place among the file's column chunks.
        type: The type of its values.
        lists: For each list or map that it lies in, how many names of `path` lead to that.
        in_map: Whether one of those is a map.
    """

    path: tuple[str, ...]
    number: int
    type: pa.DataType
    lists: tuple[int, ...]
    in_map: bool

    @property
    def name(self) -> str:
        return ".".join(self.path)


def leaves_of(footer: pq.FileMetaData) -> list[Leaf]:
    numbers = count()

    def walk(type: pa.DataType, path: tuple[str, ...], lists: tuple[int, ...], in_map: bool) -> Iterator[Leaf]:
        if isinstance(type, pa.BaseExtensionType) and type.storage_type.num_fields:
            type = type.storage_type
        if pa.types.is_struct(type):
            for field in type:
                yield from walk(field.type, (*path, field.name), lists, in_map)
        elif type.num_fields:
            yield from walk(type.field(0).type, path, (*lists, len(path)), in_map or pa.types.is_map(type))
        else:
            yield Leaf(path, next(numbers), type, lists, in_map)

    return [leaf for field in footer.schema.to_arrow_schema() for leaf in walk(field.type, (field.name,), (), False)]


def span_of(group: pq.RowGroupMetaData, leaf: Leaf) -> Span | None:
    """The range of a column in a row group, or None if the statistics do not give it."""
    chunk = group.column(leaf.number)
    statistics = chunk.statistics
    if statistics is None or leaf.lists:
        return None
    type = leaf.type.value_type if pa.types.is_dictionary(leaf.type) else leaf.type
    if statistics.has_null_count and statistics.null_count == group.num_rows:
        return Span(pa.nulls(0, type), True)
    if not statistics.has_min_max:
        return None
    lowest, highest = statistics.min_raw, statistics.max_raw
    if lowest != lowest or highest != highest:  # Old writers count NaN among the values.
        return None
    ends = _ends([lowest] if lowest == highest else [lowest, highest], chunk.physical_type, type)
    missing = not statistics.has_null_count or statistics.null_count > 0 or pa.types.is_floating(type)
    return None if ends is None else Span(ends, missing)


def _ends(stored: list[Any], physical_type: str, type: pa.DataType) -> pa.Array | None:
    if type in (pa.string(), pa.large_string(), pa.string_view()):
        # A writer may cut a long text in the middle of a character, so the ends are only bytes.
        return arrays.from_texts(stored).view(pa.binary())
    if physical_type not in _NUMBERS or pa.types.is_decimal(type) or not pa.types.is_primitive(type):
        return None
    ends = from_numpy(np.array(stored, _NUMBERS[physical_type]))
    if ends.type.bit_width == type.bit_width:
        return ends.view(type)
    return ends if pa.types.is_integer(type) else None
