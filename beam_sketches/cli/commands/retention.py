"""`beam-sketches retention`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from beam_sketches.cli.answer import Answer
from beam_sketches.cli.commands.base import items_of
from beam_sketches.cli.commands.sets import OnSets
from beam_sketches.cli.request import Request
from beam_sketches.errors import SketchError

if TYPE_CHECKING:
    from beam_sketches import SketchTable
    from beam_sketches.cli.report import Report
    from beam_sketches.tables.contents import Contents


class Retention(OnSets):
    name = "retention"
    summary = "How many of each period's items come back in later periods."
    options = (*OnSets.options, "first_seen")
    examples = (
        "visits.csv --item user --time when --every day",
        "visits.csv --item user --by site --time when --every day --first-seen",
    )
    own_columns = ("later", "share", "share_lower", "share_upper")
    compares_periods = True

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        if not request.every:
            raise SketchError("Retention compares periods. Say which with --every, such as --every week.")

    def ask(self, table: SketchTable) -> Answer:
        return Answer(table.retention(self.request.first_seen, self.request.confidence))

    def report(self, contents: Contents, answer: Answer) -> Report:
        from beam_sketches.cli.report import Report

        measure = f"retained {'new ' * self.request.first_seen}{items_of(contents)}"
        return Report.of(contents, answer.rows, measure, self.interval, share="share")

    def chart(self, report: Report) -> str:
        return "triangle"
