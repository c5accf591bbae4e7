"""The questions that a sketch table answers. Each works on whole columns, a part of the rows on each thread."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from beam_sketches.core import item_text
from beam_sketches.core.numbering import Numbering
from beam_sketches.core.spans import Spans, slices_of
from beam_sketches.count_min.column import CountMinColumn
from beam_sketches.errors import SketchError
from beam_sketches.items import arrow, kinds, literals
from beam_sketches.items.batches import make_batch
from beam_sketches.items.columns import as_column, is_array, values_at
from beam_sketches.jit.kernels import Ints
from beam_sketches.jit.threads import Threads
from beam_sketches.kmv.column import KmvColumn
from beam_sketches.readers.parquet_format import PERIOD
from beam_sketches.tables.contents import Contents
from beam_sketches.tables.grouping import Grouping
from beam_sketches.tables.item_column import item_column
from beam_sketches.tables.keys import GroupNumbers, order_by
from beam_sketches.tables.rows import SketchRows
from beam_sketches.top_items.column import TopItemsColumn

FIGURES = ("estimate", "lower", "upper")
MOST_PAIRS = 1_000_000
_BYTES_AT_A_TIME = 4 << 20

# `SketchTable.rows`. A question calls it last, so that one which the table cannot answer is refused before any reading.
Load: TypeAlias = Callable[..., SketchRows]


def estimates(contents: Contents, load: Load, confidence: float) -> pa.Table:
    view = contents.spec.algorithm.view(KmvColumn, "distinct counts")
    rows = load()
    figures = _in_parts(rows.slices(4 * _BYTES_AT_A_TIME), lambda some: view(rows.sketches[some]).estimates(confidence))
    return answer(contents, rows.labels(contents.key), dict(zip(FIGURES, figures, strict=True)))


def top(contents: Contents, load: Load, n: int) -> tuple[pa.Table, float]:
    """The answer, and the most that an item which ought to be in it but is not may weigh. Mostly that is 0."""
    view = contents.spec.algorithm.view(TopItemsColumn, "which items are the heaviest")
    rows = load()

    def heaviest(some: slice) -> tuple[Any, ...]:
        column = view(rows.sketches[some])
        own, items, value, lower, upper = column.top(n)
        least = np.full(len(column.thresholds), 2**63 - 1)
        np.minimum.at(least, own, lower)
        is_unsure = (np.bincount(own, minlength=len(least)) < n) | (column.thresholds > least)
        return own + some.start, items, value, lower, upper, column.thresholds[is_unsure]

    own, items, *figures, doubts = _in_parts(rows.slices(_BYTES_AT_A_TIME), heaviest)
    numbering = Numbering()
    numbers = numbering.of_text(items)
    distinct, ranks = item_column(item_text.from_json(numbering.texts()), contents.item)
    order = order_by([own, np.unique(-figures[0], return_inverse=True)[1], ranks[numbers]])
    columns = {"item": distinct.take(arrow.from_numpy(numbers[order]))}
    amount = contents.spec.algorithm.weighing.amount
    columns |= {name: amount(figure[order]) for name, figure in zip(FIGURES, figures, strict=True)}
    return answer(contents, rows.labels(contents.key, own[order]), columns), amount(int(doubts.max(initial=0)))


def count(contents: Contents, load: Load, items: Any, confidence: float) -> pa.Table:
    view = contents.spec.algorithm.view(CountMinColumn, "how often an item occurs")
    if isinstance(items, str | bytes):
        raise TypeError("count takes a collection of items. Put a single one in a list")
    asked = as_column(items) if is_array(type(items)) else list(items)
    hashes, is_known = np.zeros(len(asked), np.uint64), np.ones(len(asked), np.bool_)
    if len(asked):
        batch = make_batch(asked, None, contents.spec.algorithm.item_seed)
        kinds.require_askable(contents.kinds, frozenset(batch.kinds))
        is_known = is_known if batch.kept is None else batch.kept
        hashes[is_known] = batch.hashes
    rows = load()

    def look_up(some: slice) -> tuple[Ints, ...]:
        column, size = view(rows.sketches[some]), some.stop - some.start
        own = np.arange(size).repeat(len(asked))
        minima = column.query(own, np.tile(hashes, size)) * np.tile(is_known, size)
        usual, high = column.noise(confidence)
        return np.maximum(minima - usual[own], 0), np.maximum(minima - high[own], 0), minima

    figures = map(contents.spec.algorithm.weighing.amount, _in_parts(rows.slices(_BYTES_AT_A_TIME), look_up))
    values = list(map(literals.plain, values_at(asked, np.arange(len(asked))))) if len(asked) else []
    own, which = np.divmod(np.arange(len(rows) * len(asked)), max(len(asked), 1))
    columns = {"item": item_column(values, contents.item)[0].take(arrow.from_numpy(which))}
    return answer(contents, rows.labels(contents.key, own), columns | dict(zip(FIGURES, figures, strict=True)))


def overlaps(contents: Contents, load: Load, confidence: float) -> pa.Table:
    """Each pair of keys in each period in which one of the two has items. A key without a row there is empty."""
    view = contents.spec.algorithm.view(KmvColumn, "overlaps")
    rows = load(refuse_many_pairs)
    numbers = GroupNumbers(contents.key)
    for key_column, column in zip(numbers.columns, rows.keys, strict=True):
        key_column.expect(column.type)
    groups = numbers.numbers(rows.keys, len(rows))
    keys, in_order = numbers.keys(in_order=True)
    starts, periods = np.unique(
        np.zeros(len(rows), np.int64) if rows.starts is None else rows.starts, return_inverse=True
    )
    _require_few_pairs(len(in_order), len(starts))

    places = np.full((len(in_order), len(starts)), len(rows))  # The row after the last is an empty sketch.
    places[groups, periods] = np.arange(len(rows))
    column = view(Spans.concat([rows.sketches, Spans.of_bytes([contents.spec.merge([]).to_bytes()])]))
    sides = np.triu_indices(len(in_order), 1)
    ours, theirs = (places[in_order[side]].ravel() for side in sides)
    kept = np.flatnonzero(~(column.is_empty[ours] & column.is_empty[theirs]))
    ours, theirs, (pairs, periods) = ours[kept], theirs[kept], np.divmod(kept, max(len(starts), 1))
    work = slices_of(column.hashes.sizes[ours] + column.hashes.sizes[theirs] + 256, 4 * _BYTES_AT_A_TIME)
    figures = _in_parts(work, lambda some: column.pick(ours[some]).overlaps(column.pick(theirs[some]), confidence))

    labels = {
        name + suffix: arrow.take(key, side[pairs])
        for suffix, side in zip(("_a", "_b"), sides, strict=True)
        for name, key in zip(contents.key, keys, strict=True)
    }
    if rows.starts is not None:
        labels[PERIOD] = arrow.from_numpy(starts[periods])
    names = (*FIGURES, "jaccard", "jaccard_lower", "jaccard_upper")
    return answer(contents, labels, dict(zip(names, figures, strict=True)))


def refuse_many_pairs(grouping: Grouping) -> None:
    """Raise as soon as a table in the making is sure to have too many pairs."""
    _require_few_pairs(-(-len(grouping) // max(grouping.periods, 1)), grouping.periods)


def _require_few_pairs(keys: int, periods: int) -> None:
    if (pairs := math.comb(keys, 2) * periods) > MOST_PAIRS:
        raise SketchError(
            f"The {keys:,} groups make {pairs:,} pairs to compare, and the limit is {MOST_PAIRS:,}. "
            "Use a key= with fewer values."
        )


def answer(contents: Contents, labels: Mapping[str, Any], figures: Mapping[str, Any]) -> pa.Table:
    """The columns that say whose answer a row is, with the period in the table's zone, and then the figures."""
    if clash := labels.keys() & figures.keys():
        raise SketchError(f"The key column {min(clash)!r} has the name of a column of the answer. Rename it.")
    columns = {
        name: arrow.from_numpy(x) if isinstance(x, np.ndarray) else x for name, x in {**labels, **figures}.items()
    }
    if contents.period and PERIOD in columns:
        columns[PERIOD] = columns[PERIOD].view(pa.timestamp("us", contents.period.timezone))
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def _in_parts(slices: Sequence[slice], work: Callable[[slice], Sequence[Any]]) -> list[Any]:
    """Each column that `work` gives, joined over all the slices."""
    columns = zip(*Threads(pa.cpu_count()).map(work, slices), strict=True)
    return [Spans.concat(parts) if isinstance(parts[0], Spans) else np.concatenate(parts) for parts in columns]
