"""Choosing among the rows of an answer, and joining the answers of a table's shards."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from beam_sketches.cli.cells import values_of
from beam_sketches.cli.commands import Answer
from beam_sketches.core.spans import bounds_of
from beam_sketches.items import arrow
from beam_sketches.jit.kernels import Ints
from beam_sketches.tables.item_column import item_column
from beam_sketches.tables.keys import order_by, ranks_of
from beam_sketches.tables.values import common_type, converted


def numbers_of(column: Any) -> NDArray[Any]:
    """A column of figures or times, which has no missing value, as a NumPy array."""
    column = arrow.flat(column)
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    dtype = "i8" if pa.types.is_timestamp(column.type) else arrow.number_dtype(column.type)
    return arrow.fixed_width(column, dtype) if len(column) else np.empty(0, dtype)


def largest(rows: pa.Table, n: int, within: Sequence[str]) -> pa.Table:
    """For each value of the columns `within`, the `n` rows with the largest estimates. Equal ones keep their order."""
    sizes, groups = numbers_of(rows["estimate"]), ranks_by(rows, within)
    chosen = np.arange(len(rows))
    if not within and n < len(rows):  # This spares sorting them all.
        chosen = np.flatnonzero(sizes >= np.partition(sizes, -n)[-n])
    chosen = chosen[np.lexsort((-sizes[chosen], groups[chosen]))]
    places = np.arange(len(chosen)) - groups[chosen].searchsorted(groups[chosen])
    return _take(rows, chosen[places < n])


def heaviest_of_runs(rows: pa.Table, sizes: Sequence[int]) -> pa.Table:
    """Of rows that come in runs of these sizes, over and over, the heaviest of each run. `item` becomes its number."""
    bounds = bounds_of(np.array(sizes, np.int64))
    firsts = np.arange(0, len(rows), max(bounds[-1], 1))
    weights = numbers_of(rows["upper"]).reshape(len(firsts), bounds[-1])
    chosen = np.empty((len(firsts), len(sizes)), np.int64)
    for run, start in enumerate(bounds[:-1]):
        chosen[:, run] = firsts + start + weights[:, start : bounds[run + 1]].argmax(axis=1)
    runs = arrow.from_numpy(np.tile(np.arange(len(sizes)), len(firsts)))
    return _take(rows, chosen.ravel()).set_column(rows.column_names.index("item"), "item", runs)


def joined(answers: Sequence[Answer], by: Sequence[str]) -> Answer:
    """One answer in the order of these columns. Rows that are equal in them are from one answer, in its order."""
    tables = [answer.rows for answer in answers if len(answer.rows)] or [answers[0].rows]
    names = tables[0].column_names
    rows = pa.Table.from_arrays([_joined([table[name] for table in tables], name, name in by) for name in names], names)
    return Answer(_take(rows, ranks_by(rows, by).argsort(kind="stable")), max(answer.doubt for answer in answers))


def ranks_by(rows: pa.Table, names: Sequence[str]) -> Ints:
    """For each row, how many distinct rows of these columns come before its own."""
    if not names or not len(rows):
        return np.zeros(len(rows), np.int64)
    columns = [ranks_of(arrow.flat(rows[name])) for name in names]
    order, ranks = order_by(columns), np.zeros(len(rows), np.int64)
    ranks[order[1:]] = np.any([np.diff(column[order]) for column in columns], axis=0).cumsum()
    return ranks


def _joined(columns: list[Any], name: str, is_key: bool) -> Any:
    """Shards may differ in a column's type: one may have only missing keys, or only some of the kinds of item."""
    if is_key:
        wider = common_type([column.type for column in columns], name)
        columns = [converted(column, wider, name) for column in columns]
    elif len({column.type for column in columns}) > 1:
        return item_column([value for column in columns for value in values_of(arrow.flat(column))])[0]
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], columns[0].type)


def _take(rows: pa.Table, numbers: Ints) -> pa.Table:
    return rows.take(arrow.from_numpy(numbers))
