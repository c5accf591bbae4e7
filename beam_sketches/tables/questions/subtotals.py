"""One answer made of those for each prefix of the key, in the order of SQL's ROLLUP."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from beam_sketches.errors import SketchError
from beam_sketches.items import arrow
from beam_sketches.tables.contents import Contents
from beam_sketches.tables.item_column import item_column, items_of
from beam_sketches.tables.keys import order_by, ranks_of
from beam_sketches.tables.questions.answers import require_own_names

LEVEL = "level"


def subtotals(contents: Contents, answers: Sequence[Any]) -> pa.Table:
    """`answers[level]` is for the first `level` key columns. A subtotal follows the rows that it covers."""
    key, full = contents.key, answers[-1]
    for level, part in enumerate(answers):
        if not isinstance(part, pa.Table) or part.column_names[:level] != list(key[:level]):
            raise SketchError("Subtotals need a question whose answer begins with the key columns, such as estimates.")
    require_own_names(key, [LEVEL])
    levels = np.arange(len(answers)).repeat(list(map(len, answers)))
    columns = {name: _joined(contents, full.field(name), answers) for name in full.column_names}
    ranks = [np.where(levels > i, ranks_of(columns[name]), len(levels)) for i, name in enumerate(key)]
    order = order_by([*ranks, np.arange(len(levels))])
    columns[LEVEL] = arrow.from_numpy(levels)
    return pa.table(columns).take(arrow.from_numpy(order))


def _joined(contents: Contents, field: Any, answers: Sequence[Any]) -> Any:
    parts = [
        part[field.name].combine_chunks() if field.name in part.column_names else pa.nulls(len(part), field.type)
        for part in answers
    ]
    if all(part.type == field.type for part in parts):
        return pa.concat_arrays(parts)
    # The type of a column of items follows from the items in it, and each level has its own.
    return item_column([item for part in parts for item in items_of(part)], contents.item)[0]
