"""`beam-sketches overlap`"""

from __future__ import annotations

import dataclasses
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
    from beam_sketches.tables.grouping import Grouping


class Overlap(OnSets):
    name = "overlap"
    summary = "How many items each pair of groups, or of FILEs, shares."
    options = (*OnSets.options, "expr")
    examples = (
        "visits.csv --item user --by site",
        "visits.csv buyers.csv --item user",
        "visits.csv --item user --by site --expr 'shop - blog'",
    )
    compares_groups = True

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        if not request.by and len(set(request.files)) < 2:
            raise SketchError("There is nothing to compare. Give two or more FILEs, or name the groups with --by.")
        self.groups_by_file = not request.by
        self._files: dict[str, list[str]] = {}

    def prepare(self, contents: Contents) -> None:
        from beam_sketches.cli.file_groups import files_of_arguments
        from beam_sketches.tables.questions import expressions

        if self.request.expr is not None:
            expressions.parse(self.request.expr)
        if self.groups_by_file:
            self._files = files_of_arguments(self.request.files)

    def watch(self, grouping: Grouping) -> None:
        from beam_sketches.tables.questions import refuse_many_pairs

        if not self.groups_by_file and self.request.expr is None:
            refuse_many_pairs(grouping)

    def ask(self, table: SketchTable) -> Answer:
        from beam_sketches.cli.file_groups import by_argument, names_of_arguments

        request = self.request
        if self.groups_by_file:
            table = by_argument(table, list(self._files.values()))
        if request.expr is None:
            return Answer(table.overlaps(request.confidence))
        names = names_of_arguments(list(self._files))
        return Answer(table.audience(request.expr, request.confidence, by=table.key[-1], aliases=names))

    def report(self, contents: Contents, answer: Answer) -> Report:
        from beam_sketches.cli.report import Report

        if self.request.expr is not None:
            others = dataclasses.replace(contents, key=contents.key[:-1])
            return Report.of(others, answer.rows, f"{items_of(contents)} in {self.request.expr}", self.interval)
        report = Report.of(contents, answer.rows, f"shared {items_of(contents)}", self.interval, share="Jaccard")
        for name in report.keys if self.groups_by_file else ():
            report = report.with_values(name, list(self._files))
        return report

    def chart(self, report: Report) -> str:
        return super().chart(report) if report.contents.period or self.request.expr else "matrix"
