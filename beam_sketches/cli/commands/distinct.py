"""`beam-sketches distinct`"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from beam_sketches.cli.commands.base import Answer, items_of
from beam_sketches.cli.commands.sets import OnSets

if TYPE_CHECKING:
    from beam_sketches import SketchTable
    from beam_sketches.cli.report import Report
    from beam_sketches.tables.contents import Contents


class Distinct(OnSets):
    name = "distinct"
    summary = "How many different items there are."
    options = (*OnSets.options, "largest")
    examples = (
        "visits.csv --item user",
        "visits.csv --item user --by page -n 2",
        "visits.csv --item user --by site --time when --every day --save days.parquet",
        "days.parquet --every month",
    )

    def ask(self, table: SketchTable) -> Answer:
        return Answer(self._largest(table.estimates(self.request.confidence)))

    def report(self, contents: Contents, answer: Answer) -> Report:
        from beam_sketches.cli.report import Report

        return Report.of(contents, self._largest(answer.rows), f"distinct {items_of(contents)}", self.interval)

    def _largest(self, rows: Any) -> Any:
        """The largest of all keys are among the largest of each share of the keys, so this is applied to both."""
        from beam_sketches.cli.answers import largest

        if self.request.largest is None:
            return rows
        return largest(rows, self.request.largest, within=["period"] * bool(self.request.every))
