"""`beam-sketches top`"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import beam_sketches
from beam_sketches.cli.answer import Answer
from beam_sketches.cli.commands.base import Command
from beam_sketches.cli.commands.count import count_min_for
from beam_sketches.cli.request import Request

if TYPE_CHECKING:
    from beam_sketches import SketchTable
    from beam_sketches.cli.report import Report
    from beam_sketches.core.spec import Spec
    from beam_sketches.tables.contents import Contents


class Top(Command):
    name = "top"
    summary = "Which items are the heaviest."
    options = ("n", "weight", "decimals", "change", "capacity", "width", "depth")
    examples = (
        "visits.csv --item page -n 3",
        "visits.csv --item page --weight bytes --by site --format csv",
        "visits.csv --item page --time when --every day --change",
    )
    own_columns = ("item",)

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.compares_periods = request.change

    def spec(self) -> Spec[Any]:
        error = self.request.error
        sizes = {"capacity": math.ceil(1 / error)} if error else self.sizes("capacity")
        return beam_sketches.TopItems(counts=count_min_for(self), **sizes)

    @classmethod
    def view(cls) -> type[Any]:
        from beam_sketches.top_items.column import TopItemsColumn

        return TopItemsColumn

    def ask(self, table: SketchTable) -> Answer:
        from beam_sketches.tables import questions

        if self.request.change:
            return Answer(table.changes(self.request.n))
        return Answer(*questions.top(table, self.request.n))

    def report(self, contents: Contents, answer: Answer) -> Report:
        from beam_sketches.cli.report import Report

        measure = "change in " * self.request.change + (contents.weight or "count")
        report = Report.of_weights(contents, answer.rows, measure, "certain range")
        if answer.doubt:
            missing = f"Items that weigh up to {answer.doubt:,} may be missing from this list."
            report.notes.append(f"{missing} A larger --capacity lowers that.")
        return report

    def chart(self, report: Report) -> str:
        return "changes" if self.request.change else super().chart(report)
