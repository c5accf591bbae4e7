"""`beam-sketches top`"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import beam_sketches
from beam_sketches.cli.commands.base import Answer, Command, items_of
from beam_sketches.cli.commands.count import count_min_for

if TYPE_CHECKING:
    from beam_sketches import SketchTable
    from beam_sketches.cli.report import Report
    from beam_sketches.core.spec import Spec
    from beam_sketches.tables.contents import Contents


class Top(Command):
    name = "top"
    summary = "Which items are the heaviest."
    options = ("n", "weight", "capacity", "width", "depth")
    examples = ("visits.csv --item page -n 3", "visits.csv --item page --weight bytes --by site --format csv")
    own_columns = ("item",)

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

        return Answer(*questions.top(table, self.request.n))

    def report(self, contents: Contents, answer: Answer) -> Report:
        from beam_sketches.cli.report import Report

        report = Report.of(
            contents, answer.rows, contents.weight or "count", "certain range", items_of(contents, "item")
        )
        if answer.doubt:
            missing = f"Items that weigh up to {answer.doubt:,} may be missing from this list."
            report.notes.append(f"{missing} A larger --capacity lowers that.")
        return report
