"""Choosing among the rows of an answer, and joining the answers of a table's shards."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from beam_sketches.cli.answer import Answer
from beam_sketches.core.spans import bounds_of
from beam_sketches.items import arrow
from beam_sketches.jit.kernels import Ints
from beam_sketches.tables import questions
from beam_sketches.tables.contents import Contents
from beam_sketches.tables.item_column import item_column, items_of
from beam_sketches.tables.keys import GroupNumbers, order_by, ranks_of
from beam_sketches.tables.table import SketchTable
from beam_sketches.tables.values import common_type, converted


def numbers_of(column: Any) -> NDArray[Any]:
    """A column of figures or times, which has no missing value, as a NumPy array."""
    column = arrow.flat(column)
    dtype = "i8" if pa.types.is_timestamp(column.type) else arrow.number_dtype(column.type)
    return arrow.fixed_width(column, dtype) if len(column) else np.empty(0, dtype)


def with_subtotals(contents: Contents, levels: Sequence[Answer]) -> Answer:
    """One answer from those for no key column, for the first, for the first two, and so on."""
    return levels[-1]._replace(rows=questions.subtotals(contents, [answer.rows for answer in levels]))


def with_keys_of(table: SketchTable, answer: pa.Table) -> SketchTable:
    """The part of a table whose keys are in an answer."""
    rows, groups = table.rows(), GroupNumbers(table.key)
    for numbering, column in zip(groups.columns, rows.keys, strict=True):
        numbering.expect(column.type)
    groups.numbers([answer[name] for name in table.key], len(answer))
    wanted = len(groups)
    return SketchTable(table.contents, rows[np.flatnonzero(groups.numbers(rows.keys, len(rows)) < wanted)])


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


def joined(answers: Sequence[Answer], key: Sequence[str]) -> Answer:
    """The answers of a table's shards as one, in order of the key. The rows of one key keep their order."""
    tables = [answer.rows for answer in answers if len(answer.rows)] or [answers[0].rows]
    rows, names = tables[0], tables[0].column_names
    if len(tables) > 1:
        rows = pa.table({name: _joined([table[name] for table in tables], name, name in key) for name in names})
        rows = _take(rows, order_by([*(ranks_of(arrow.flat(rows[name])) for name in key), np.arange(len(rows))]))
    return Answer(rows, max(answer.doubt for answer in answers), any(answer.has_data for answer in answers))


def _joined(columns: list[Any], name: str, is_key: bool) -> Any:
    """Shards may differ in a column's type: one may have only missing keys, or only some of the kinds of item."""
    if is_key:
        wider = common_type([column.type for column in columns], name)
        columns = [converted(column, wider, name) for column in columns]
    elif len({column.type for column in columns}) > 1:
        return item_column([value for column in columns for value in items_of(arrow.flat(column))])[0]
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], columns[0].type)


def _take(rows: pa.Table, numbers: Ints) -> pa.Table:
    return rows.take(arrow.from_numpy(numbers))
