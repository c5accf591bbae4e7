"""`beam-sketches distinct`"""

from __future__ import annotations

from typing import TYPE_CHECKING

import beam_sketches
from beam_sketches.cli.answer import Answer
from beam_sketches.cli.commands.base import items_of
from beam_sketches.cli.commands.sets import OnSets
from beam_sketches.cli.request import Request

if TYPE_CHECKING:
    from beam_sketches import SketchTable
    from beam_sketches.cli.report import Report
    from beam_sketches.tables.contents import Contents


class Distinct(OnSets):
    name = "distinct"
    summary = "How many different items there are."
    options = (*OnSets.options, "largest", "subtotals", "rolling", "cumulative", "first_seen")
    examples = (
        "visits.csv --item user",
        "visits.csv --item user --by page -n 2",
        "visits.csv --item user --by site --time when --every day --save days.parquet",
        "days.parquet --every day --rolling 2",
    )

    def __init__(self, request: Request) -> None:
        self.own_columns = ("level",) * request.subtotals
        super().__init__(request)
        self.compares_groups = request.largest is not None
        self.compares_periods = request.rolling is not None or request.cumulative

    def narrowed(self, shard: SketchTable) -> SketchTable:
        """The largest of all the keys are among the largest of their own shards."""
        from beam_sketches.cli.arranging import with_keys_of

        if len(largest := self.ask(shard).rows):
            return with_keys_of(shard, largest)
        return beam_sketches.SketchTable(shard.contents, shard.rows()[:1])  # One row tells that there was data.

    def ask(self, table: SketchTable) -> Answer:
        request = self.request
        if request.first_seen:
            table = table.first_seen()
        if self.compares_periods:
            table = table.cumulative() if request.rolling is None else table.rolling(request.rolling)
        if request.largest is None:
            return Answer(table.estimates(request.confidence))
        return Answer(table.largest(request.largest, request.confidence))

    def report(self, contents: Contents, answer: Answer) -> Report:
        from beam_sketches.cli.report import Report

        request = self.request
        measure = f"{'new' if request.first_seen else 'distinct'} {items_of(contents)}" + " so far" * request.cumulative
        if request.rolling:
            measure += f" in {request.rolling} {request.every}{'s' * (request.rolling > 1)}"
        report = Report.of(contents, answer.rows, measure, self.interval)
        if request.rolling and answer.has_data and not len(report):
            report.notes.append(f"The data spans fewer than {request.rolling} {request.every}s, so no window is whole.")
        return report
