"""`beam-sketches histogram`"""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING, Any

import beam_sketches
from beam_sketches.cli.answer import Answer
from beam_sketches.cli.commands.base import items_of
from beam_sketches.cli.commands.sets import OnSets
from beam_sketches.cli.request import Request
from beam_sketches.errors import SketchError

if TYPE_CHECKING:
    from beam_sketches import SketchTable
    from beam_sketches.cli.report import Report
    from beam_sketches.core.spec import Spec
    from beam_sketches.tables.contents import Contents


class Histogram(OnSets):
    name = "histogram"
    summary = "How many items occur how often, or add up to how much."
    options = (*OnSets.options, "weight", "decimals", "bins")
    examples = ("visits.csv --item user", "visits.csv --item user --weight bytes --bins 0,500,1000 --by site")
    own_columns = ("at_least", "below")

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._edges = [1.0, 2, 3, 5, 10] if request.bins is None else _edges_in(request.bins)

    def spec(self) -> Spec[Any]:
        sample: Any = super().spec()
        return beam_sketches.KmvSum(sample.k, sample.seed, **self.sizes("decimals"))

    @classmethod
    def view(cls) -> type[Any]:
        from beam_sketches.kmv_sum.column import KmvSumColumn

        return KmvSumColumn

    def ask(self, table: SketchTable) -> Answer:
        """One more bin lies below the first, so that the items there are not left out unnoticed."""
        return Answer(table.histogram([-math.inf, *self._edges], self.request.confidence))

    def report(self, contents: Contents, answer: Answer) -> Report:
        import numpy as np

        from beam_sketches.cli.arranging import numbers_of
        from beam_sketches.cli.report import Report
        from beam_sketches.items import arrow

        bins = np.arange(len(answer.rows)) % (len(self._edges) + 1)
        rows = answer.rows.filter(arrow.from_numpy(bins > 0))
        report = Report.of(contents, rows, f"distinct {items_of(contents)}", self.interval)
        report.headings["at_least"] = f"{contents.weight or ('sum' if self.request.sketches else 'rows')} at least"
        report.stand_ins["below"] = "(any)", bins[bins > 0] == len(self._edges)
        if numbers_of(answer.rows["estimate"])[bins == 0].any():
            report.notes.append(f"Items below {self._edges[0]:,.15g} are in no bin. Start --bins lower to see them.")
        return report

    def chart(self, report: Report) -> str:
        return "columns"


def _edges_in(text: str) -> list[float]:
    try:
        edges = list(map(float, text.split(",")))
    except ValueError:
        edges = [math.nan]
    if not all(map(math.isfinite, edges)) or any(a >= b for a, b in itertools.pairwise(edges)):
        raise SketchError(f"--bins takes rising numbers with commas between them, such as 1,2,3,5,10, not {text!r}.")
    return edges
