"""Which folders, files and row groups the condition rules out, so that they need not be read."""

import contextlib
from collections.abc import Iterable, Mapping
from functools import lru_cache

import pyarrow as pa
import pyarrow.parquet as pq

from beam_sketches.files import File, Partition, Pattern, match_files
from beam_sketches.items import kinds
from beam_sketches.items.arrow import kind_of
from beam_sketches.readers import arrays
from beam_sketches.readers.conditions import Span
from beam_sketches.readers.conversion import as_tested
from beam_sketches.readers.errors import BadValue
from beam_sketches.readers.layout import folder_values
from beam_sketches.readers.options import ReadOptions
from beam_sketches.readers.parquet_statistics import Leaf, span_of
from beam_sketches.readers.times import EXCEL, MICROSECONDS_IN


def select_files(patterns: Pattern | Iterable[Pattern], options: ReadOptions) -> list[File]:
    """`match_files`, without those that the condition rules out by their folders. There may be none.

    Local folders that are ruled out are not even listed.
    """
    return match_files(patterns, skip=lambda partition: skips_partition(partition, options))


def skips_partition(partition: Partition, options: ReadOptions) -> bool:
    if not partition or options.condition is None:
        return False
    values = folder_values(partition, options)
    return _skips_values(tuple(item for item in values.items() if item[0] in options.tested.values()), options)


def skips_row_group(group: pq.RowGroupMetaData, leaves: Mapping[str, Leaf], file: File, options: ReadOptions) -> bool:
    if options.condition is None:
        return False
    spans, folders = {}, folder_values(file.partition, options)
    for name in options.tested.values():
        if name not in leaves:
            spans[name] = _folder_span(name, folders.get(name), options)
        elif (span := span_of(group, leaves[name])) and _keeps_order(span.ends.type, name, options):
            spans[name] = _as_tested(span, name, options)
    return _rules_out(spans, options)


@lru_cache(1 << 12)
def _skips_values(values: tuple[tuple[str, str | None], ...], options: ReadOptions) -> bool:
    return bool(values) and _rules_out({name: _folder_span(name, value, options) for name, value in values}, options)


def _rules_out(spans: Mapping[str, Span | None], options: ReadOptions) -> bool:
    known = {written: span for written, name in options.tested.items() if (span := spans.get(name))}
    return options.condition is not None and options.condition.rules_out(known)


def _folder_span(name: str, value: str | None, options: ReadOptions) -> Span | None:
    texts = [] if value is None or value in options.nulls else [value]
    return _as_tested(Span(arrays.from_texts(texts), not texts), name, options)


def _keeps_order(type: pa.DataType, name: str, options: ReadOptions) -> bool:
    """Whether the lowest and the highest value of a column are still those once it has been converted."""
    if name not in options.converted:
        return True
    is_spelled = name == options.time and options.time_format not in (None, EXCEL, *MICROSECONDS_IN)
    return kind_of(type) != kinds.TEXT and not (is_spelled and kind_of(type) == kinds.NUMBER)


def _as_tested(span: Span, name: str, options: ReadOptions) -> Span | None:
    """The span of the values that the condition sees. If they cannot be converted, reading will say where."""
    if name not in options.converted:
        return Span(span.ends, span.missing or (bool(options.nulls) and kind_of(span.ends.type) == kinds.TEXT))
    with contextlib.suppress(BadValue):
        ends = as_tested(span.ends, name, options)
        return None if ends.null_count else Span(ends, span.missing)
    return None
