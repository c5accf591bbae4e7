"""`beam-sketches overlap`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from beam_sketches.cli.commands.base import Answer, items_of
from beam_sketches.cli.commands.sets import OnSets
from beam_sketches.cli.request import Request
from beam_sketches.errors import SketchError

if TYPE_CHECKING:
    from beam_sketches import SketchTable
    from beam_sketches.cli.report import Report
    from beam_sketches.tables.contents import Contents
    from beam_sketches.tables.grouping import Grouping


class Overlap(OnSets):
    name = "overlap"
    summary = "How many items each pair of groups, or of FILEs, shares."
    examples = ("visits.csv --item user --by site", "visits.csv buyers.csv --item user")
    compares_groups = True

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        if not request.by and len(set(request.files)) < 2:
            raise SketchError("There is nothing to compare. Give two or more FILEs, or name the groups with --by.")
        self.groups_by_file = not request.by
        self._files: dict[str, list[str]] = {}

    def prepare(self, contents: Contents) -> None:
        from beam_sketches.cli.file_groups import files_of_arguments

        if self.groups_by_file:
            self._files = files_of_arguments(self.request.files)

    def watch(self, grouping: Grouping) -> None:
        from beam_sketches.tables.questions import refuse_many_pairs

        if not self.groups_by_file:
            refuse_many_pairs(grouping)

    def ask(self, table: SketchTable) -> Answer:
        from beam_sketches.cli.file_groups import by_argument

        if self.groups_by_file:
            table = by_argument(table, list(self._files.values()))
        return Answer(table.overlaps(self.request.confidence))

    def report(self, contents: Contents, answer: Answer) -> Report:
        from beam_sketches.cli.report import Report

        report = Report.of(contents, answer.rows, f"shared {items_of(contents)}", self.interval, share="Jaccard")
        for name in report.keys if self.groups_by_file else ():
            report = report.with_values(name, list(self._files))
        return report

    def chart(self, report: Report) -> str:
        return "lines" if report.contents.period else "matrix"
