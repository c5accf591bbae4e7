"""How many of each row's distinct items have a sum in each of some ranges."""

from typing import Any

import numpy as np
import pyarrow as pa

from beam_sketches.errors import SketchError
from beam_sketches.items import arrow
from beam_sketches.items.weights import MAX_TOTAL
from beam_sketches.kmv_sum.column import KmvSumColumn
from beam_sketches.kmv_sum.edges import checked_edges, largest_below
from beam_sketches.tables.questions.answers import Table, answer, in_pieces, named

MOST_BINS = 100_000_000


def histogram(table: Table, edges: Any, confidence: float) -> pa.Table:
    contents, algorithm = table.contents, table.contents.spec.algorithm
    view = algorithm.view(KmvSumColumn, "how its items' sums are spread")
    edges = checked_edges(edges)
    limits = largest_below(edges, algorithm.weighing.decimals)
    if (count := len(table.rows()) * len(edges)) > MOST_BINS:
        raise SketchError(
            f"The histogram would have {count:,} rows, and the limit is {MOST_BINS:,}. "
            "Use fewer edges=, or a key= with fewer values."
        )
    rows, *figures = in_pieces(table.pieces(), lambda rows: view(rows.sketches).histograms(limits, confidence))
    own, bins = np.divmod(np.arange(len(rows) * len(edges)), len(edges))
    are_whole = all(type(edge) is int and abs(edge) <= MAX_TOTAL for edge in edges)
    values = np.array([*edges, 0], np.int64 if are_whole else np.float64)
    columns = {"at_least": values[bins], "below": arrow.from_numpy(values[bins + 1], valid=bins + 1 < len(edges))}
    return answer(contents, rows.labels(contents.key, own), columns | named(figures))
