"""The size of a set that an expression makes from a table's groups."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_sketches.core.spans import Spans, slices_of
from beam_sketches.errors import SketchError, shown
from beam_sketches.items import arrow
from beam_sketches.jit.kernels import Ints
from beam_sketches.kmv import algebra
from beam_sketches.kmv.column import KmvColumn
from beam_sketches.tables import runs
from beam_sketches.tables.keys import order_by, ranks_of
from beam_sketches.tables.pieces import PIECE_BYTES, key_numbers
from beam_sketches.tables.questions import expressions
from beam_sketches.tables.questions.answers import Table, answer, in_parts, in_pieces, named, with_an_empty_row
from beam_sketches.tables.questions.expressions import Expression, Name, Operation
from beam_sketches.tables.rows import ROW_OVERHEAD, SketchRows
from beam_sketches.tables.values import python_values


def audience(table: Table, text: str, by: int, aliases: Mapping[str, str], confidence: float) -> pa.Table:
    """The names are values of the key column at `by`. A row for each period and other key in which one has a row."""
    contents = table.contents
    view = contents.spec.algorithm.view(KmvColumn, "an expression over sets")
    expression = expressions.parse(text)
    names = expressions.names_in(expression)
    values = list(dict.fromkeys(aliases.get(name.text, name.text) for name in names))
    numbers = {name.text: values.index(aliases.get(name.text, name.text)) for name in names}

    def named_rows(rows: SketchRows) -> tuple[Any, ...]:
        which = _places_in(values, rows.keys[by])
        kept = rows[np.flatnonzero(which >= 0)]
        return SketchRows(kept.keys, kept.starts, Spans.join([kept.sketches]), kept.kinds), which[which >= 0]

    everything, rows, which = in_pieces(table.pieces(), named_rows)
    for name in names:
        if numbers[name.text] not in which:
            choices = list(aliases) or pc.unique(_as_text(everything.keys[by])).drop_null()[:41].to_pylist()
            hint = " A - that subtracts needs a space beside it." * ("-" in name.text)
            problem = f"no group is named {shown(name.text)}.{hint} Choose from {shown(choices)}."
            raise expressions.fault(text, name.place, problem)
    runs.require_comparable(rows.kinds)

    labels = rows.labels(contents.key)
    del labels[contents.key[by]]
    _, firsts, groups = np.unique(key_numbers(list(labels.values()), len(rows)), return_index=True, return_inverse=True)
    order = order_by([0 * firsts, *(ranks_of(arrow.take(column, firsts)) for column in labels.values())])
    groups, column = order.argsort()[groups], view(with_an_empty_row(contents, rows.sketches))

    def size_of(some: slice) -> Any:
        places = np.full((len(values), some.stop - some.start), len(rows))
        own = np.flatnonzero((some.start <= groups) & (groups < some.stop))
        places[which[own], groups[own] - some.start] = own
        return _estimates(expression, lambda name: column.pick(places[numbers[name]]), confidence)

    costs = np.bincount(groups, rows.sketches.sizes).astype(np.int64) + ROW_OVERHEAD + 8 * len(values)
    figures = in_parts(slices_of(costs, 4 * PIECE_BYTES), size_of)
    return answer(contents, {name: arrow.take(x, firsts[order]) for name, x in labels.items()}, named(figures))


def _estimates(expression: Expression, sets: Any, confidence: float) -> Any:
    """An intersection that comes last is estimated as `overlaps` does it, from what both of its sides know."""
    if isinstance(expression, Name) or expression.operator != "&":
        return _evaluated(expression, sets).estimates(confidence)
    *others, last = expression.operands
    return _evaluated(Operation("&", others), sets).compare(_evaluated(last, sets)).overlaps(confidence)


def _evaluated(expression: Expression, sets: Any) -> KmvColumn:
    if isinstance(expression, Name):
        return sets(expression.text)  # type: ignore[no-any-return]
    operands = (_evaluated(operand, sets) for operand in expression.operands)
    return functools.reduce(lambda ours, theirs: algebra.combined(ours, expression.operator, theirs), operands)


def _places_in(values: list[str], column: Any) -> Ints:
    """For each row the place of its text among the values, or -1."""
    try:
        wanted = Spans.of_bytes([value.encode() for value in values]).to_arrow(pa.large_string())
    except UnicodeError as error:
        raise SketchError(f"The names {shown(values)} are not all valid text.") from error
    found = pc.index_in(_as_text(column), wanted)
    places = arrow.fixed_width(found, np.int32).astype(np.int64) if len(found) else np.empty(0, np.int64)
    return places if (is_found := arrow.validity(found)) is None else np.where(is_found, places, -1)


def _as_text(column: Any) -> Any:
    if column.type != pa.uuid():
        try:
            return column.cast(pa.large_string())
        except pa.ArrowException:  # These are bytes that are not UTF-8.
            pass
    values = python_values(column)
    texts = [x.decode(errors="backslashreplace") if isinstance(x, bytes) else x and str(x) for x in values]
    return pa.array(texts, pa.large_string())
