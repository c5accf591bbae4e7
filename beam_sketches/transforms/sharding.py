"""The shuffle of a batch job: partial sketch tables are cut into shards by key, and each shard is merged.

Flink holds all that one `GroupByKey` has for a key in one record, so a shard's bytes must stay bounded as the input
grows. The sizes of the partial tables are therefore added up first, and they decide how many shards there are. More
shards do not help against a key that is large in very many bundles, so up to three rounds follow each other, and the
tables enter at the latest round that is safe:

    salted   A random group of the partial tables is merged, by key and period.
    by row   All of them are merged, by key and period.
    by key   The periods of a key are brought together. This round exists only if they are wanted together.
"""

from __future__ import annotations

import dataclasses
import math
import random
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa
from apache_beam import typehints
from apache_beam.transforms.window import GlobalWindows, TimestampCombiner
from apache_beam.utils.timestamp import MIN_TIMESTAMP

from beam_sketches.core.kind_column import KindColumn
from beam_sketches.core.lists import order_by_group
from beam_sketches.core.spans import Spans
from beam_sketches.items.columns import hash_column
from beam_sketches.jit.kernels import Words
from beam_sketches.tables.contents import Contents
from beam_sketches.tables.grouping import Grouping
from beam_sketches.tables.rows import ROW_OVERHEAD, SketchRows
from beam_sketches.tables.values import common_type
from beam_sketches.transforms import workers
from beam_sketches.transforms.combine_fns import describe

SHARD_BYTES = 16 << 20
LOCAL_SHARDS = 8
_MANY_SHARDS = 512  # A partial table that is cut into more pieces than this costs more in Python than in bytes.
_SEED = 0x5EED  # It is not that of the items, so a key that is also the item keeps uniform hashes within a shard.
_ODD = np.uint64(0x9E3779B97F4A7C15)
_SALTED, _BY_ROW, _BY_KEY = "Salted", "ByRow", "ByKey"
_PIECES = typehints.KV[int, SketchRows]


class Sizes(NamedTuple):
    """Sums over partial tables. `row` bounds the bytes that one row has in all of them, and `key` one key."""

    tables: int
    total: int
    row: int
    key: int
    key_types: list[Any]


class Layout(NamedTuple):
    """The round at which the partial tables enter, and how they are cut."""

    first_round: str
    shards: int
    salts: int = 1

    @classmethod
    def for_sizes(cls, sizes: Sizes, last_round: str, shard_bytes: int) -> Layout:
        shards = sizes.total // shard_bytes + 1
        wanted = max(sizes.row // shard_bytes + 1, math.isqrt(shards) if shards > _MANY_SHARDS else 1)
        # With more salts than this, the next round would get more copies of a row than the salted round does.
        salts = min(wanted, math.isqrt(sizes.tables))
        return cls(_SALTED if salts > 1 else _BY_ROW if sizes.key > shard_bytes else last_round, shards, salts)


class MergeRows(beam.PTransform):
    """`SketchRows` in the global window -> `SketchRows` in which each key and period is once. There is at least one.

    Args:
        contents: What the rows hold. Each element must have a key and period only once.
        whole_keys: Whether all the periods of a key come out together. Otherwise the rows come out at the earliest
            time, which holds the watermark, so that a later step can put them into their periods' windows.
        in_order: Whether the rows are sorted, both those that go in and those that come out.
    """

    def __init__(self, contents: Contents, *, whole_keys: bool, in_order: bool = True) -> None:
        super().__init__()
        # This goes into the job's graph several times, so it has only what merging needs.
        self._contents = Contents(contents.spec, contents.key, period=contents.period)
        self._last_round = _BY_KEY if whole_keys and contents.period else _BY_ROW
        self._holds_watermark = bool(contents.period) and not whole_keys
        self._in_order = in_order

    def expand(self, rows: Any) -> Any:
        pipeline = rows.pipeline
        fn = MergeRowsFn(self._contents, workers.Allowance.of(pipeline).threads, self._in_order)
        if workers.is_alone(pipeline):  # That runner has no limit on a record, and each further step copies all rows.
            cut = _CutLocally(self._contents, Layout(self._last_round, LOCAL_SHARDS))
            return _merged(self._held(rows) | "Cut" >> beam.ParDo(cut).with_output_types(_PIECES), self._last_round, fn)

        rows = rows | "Slice" >> beam.FlatMap(_slices, 2 * SHARD_BYTES).with_output_types(SketchRows)
        empty = pipeline | "Once" >> beam.Impulse() | "Empty" >> beam.Map(_no_rows, self._contents)
        rows = (rows, empty) | "WithEmpty" >> beam.Flatten()
        layout = beam.pvalue.AsSingleton(
            rows
            | "Sizes" >> beam.Map(_sizes_of, self._last_round)
            | "AddSizes" >> beam.CombineGlobally(_add_sizes, self._contents.key).without_defaults()
            | "Layout" >> beam.Map(Layout.for_sizes, self._last_round, SHARD_BYTES)
        )
        rows, merged = self._held(rows), None
        for name in dict.fromkeys([_SALTED, _BY_ROW, self._last_round]):
            pieces = rows | f"Enter{name}" >> beam.FlatMap(_enter, name, layout).with_output_types(_PIECES)
            if merged is not None:
                passed_on = merged | f"Cut{name}" >> beam.FlatMap(cut_up, name, layout).with_output_types(_PIECES)
                pieces = (pieces, passed_on) | f"Join{name}" >> beam.Flatten()
            merged = _merged(pieces, name, fn)
        return merged

    def _held(self, rows: Any) -> Any:
        if not self._holds_watermark:
            return rows
        earliest = beam.WindowInto(GlobalWindows(), timestamp_combiner=TimestampCombiner.OUTPUT_AT_EARLIEST)
        return rows | "Hold" >> earliest


class MergeRowsFn(beam.CombineFn):
    """The pieces of one shard -> its rows.

    It runs after `GroupByKey`, because a lifted combine holds 100,000 accumulators whatever they weigh. A shard is
    small, so its pieces wait and are merged all at once.
    """

    def __init__(self, contents: Contents, threads: int | None, in_order: bool) -> None:
        super().__init__()
        self._contents, self._threads, self._in_order = contents, threads, in_order
        self.with_input_types(Any).with_output_types(SketchRows)

    def create_accumulator(self) -> list[SketchRows]:
        return []

    def add_input(self, pieces: list[SketchRows], piece: SketchRows) -> list[SketchRows]:
        pieces.append(piece)
        return pieces

    def merge_accumulators(self, accumulators: Iterable[list[SketchRows]]) -> list[SketchRows]:
        return [piece for pieces in accumulators for piece in pieces]

    def extract_output(self, pieces: list[SketchRows]) -> SketchRows:
        pieces = list(filter(len, pieces)) or pieces
        if len(pieces) == 1 and len(pieces[0]):
            return pieces[0]
        contents = self._contents
        grouping = Grouping(contents.spec, contents.key, contents.period, threads=self._threads)
        for piece in pieces:
            grouping.add_sketches(piece)
        return grouping.result(self._in_order)

    def display_data(self) -> dict[str, Any]:
        return describe(self._contents.spec)


def cut_up(rows: SketchRows, name: str, layout: Layout) -> Iterator[Any]:
    """`(shard, rows)` for one round. Rows keep their order, and a table without any goes to the first shard."""
    salts = layout.salts if name == _SALTED else 1
    shards, salt = -(-layout.shards // salts), random.SystemRandom().randrange(salts)
    pieces: Iterable[tuple[int, SketchRows]] = [(0, rows)]
    if shards > 1 and len(rows):
        # A shard is a range of hashes, so one of the salted round is later cut into only `salts` pieces.
        numbers = (_hashes(rows, name) >> 32) * np.uint64(shards) >> 32
        order, bounds = order_by_group(numbers.astype(np.uint32), shards)
        used = np.diff(bounds).nonzero()[0].tolist()
        pieces = ((shard, rows[order[bounds[shard] : bounds[shard + 1]]]) for shard in used)
    for shard, piece in pieces:
        yield GlobalWindows.windowed_value((salt * shards + shard, piece), MIN_TIMESTAMP)


def no_rows(contents: Contents) -> SketchRows:
    """Rows with these contents' columns, whose keys can take any type."""
    starts = np.empty(0, np.int64) if contents.period else None
    return SketchRows([pa.nulls(0)] * len(contents.key), starts, Spans.of_bytes([]), KindColumn.of([]))


class _CutLocally(beam.DoFn):
    """The local runner also runs a bundle without elements, so this can supply the empty rows without a `Flatten`."""

    def __init__(self, contents: Contents, layout: Layout) -> None:
        super().__init__()
        self._contents, self._layout = contents, layout

    def start_bundle(self) -> None:
        self._is_empty = True

    def process(self, rows: SketchRows) -> Any:
        self._is_empty = False
        return cut_up(rows, self._layout.first_round, self._layout)

    def finish_bundle(self) -> Any:
        return [GlobalWindows.windowed_value((0, no_rows(self._contents)))] * self._is_empty


def _merged(pieces: Any, name: str, fn: MergeRowsFn) -> Any:
    merged = pieces | f"Group{name}" >> beam.GroupByKey() | f"Merge{name}" >> beam.CombineValues(fn)
    return merged | f"Rows{name}" >> beam.Values().with_output_types(SketchRows)


def _enter(rows: SketchRows, name: str, layout: Layout) -> Any:
    return cut_up(rows, name, layout) if name == layout.first_round else ()


def _slices(rows: SketchRows, size: int) -> Any:
    return (rows[some] for some in rows.slices(size))


def _no_rows(_: bytes, contents: Contents) -> SketchRows:
    return no_rows(contents)


def _hashes(rows: SketchRows, name: str) -> Words:
    """Keys are hashed as items are, so their shard follows from their values and not from their Arrow types."""
    columns = [*rows.keys, *([] if name == _BY_KEY or rows.starts is None else [rows.starts])]
    combined = np.zeros(len(rows), np.uint64)
    for column in columns:
        hashes, _, present = hash_column(column, _SEED)
        combined = combined * _ODD + (hashes if present is None else hashes * present)
    return combined


def _sizes_of(rows: SketchRows, last_round: str) -> Sizes:
    sizes = rows.sketches.sizes + ROW_OVERHEAD
    row = key = int(sizes.max(initial=0))
    if last_round == _BY_KEY and len(rows):  # Keys that share a bucket only make the bound safer.
        key = int(np.bincount((_hashes(rows, _BY_KEY) >> 48).view(np.int64), sizes).max())
    return Sizes(int(len(rows) > 0), rows.nbytes, row, key, [column.type for column in rows.keys])


def _add_sizes(each: Iterable[Sizes], names: Sequence[str]) -> Sizes:
    """This also refuses a key that is text in one bundle and a number in another, which might meet in no shard."""
    *numbers, types = zip(Sizes(0, 0, 0, 0, [pa.null()] * len(names)), *each, strict=True)
    tables, total, row, key = map(sum, numbers)
    return Sizes(tables, total, row, key, list(map(common_type, zip(*types, strict=True), names)))


def with_kinds(contents: Contents, rows: SketchRows) -> Contents:
    """The contents, with the kinds of item that these rows have."""
    return dataclasses.replace(contents, kinds=contents.kinds | rows.kinds.union())
