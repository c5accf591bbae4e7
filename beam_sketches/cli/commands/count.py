"""`beam-sketches count`"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import beam_sketches
from beam_sketches.cli.answer import Answer
from beam_sketches.cli.commands.base import Command
from beam_sketches.cli.request import Request
from beam_sketches.errors import SketchError

if TYPE_CHECKING:
    from beam_sketches import CountMin, SketchTable
    from beam_sketches.cli.report import Report
    from beam_sketches.core.spec import Spec
    from beam_sketches.tables.contents import Contents


class Count(Command):
    name = "count"
    summary = "How often the given items occur."
    options = ("of", "weight", "decimals", "width", "depth", "confidence")
    examples = ("visits.csv --item page --of /home --of /cart", "visits.csv --item site --item page --of shop,/home")
    own_columns = ("item",)

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        if not request.of and not request.save:
            raise SketchError("Say what to look up with --of, or keep the sketches with --save.")
        self.prints = bool(request.of)
        self._readings: list[list[Any]] = []

    def spec(self) -> Spec[Any]:
        return count_min_for(self)

    @classmethod
    def view(cls) -> type[Any]:
        from beam_sketches.count_min.column import CountMinColumn

        return CountMinColumn

    def prepare(self, contents: Contents) -> None:
        from beam_sketches.cli.lookups import readings

        self._readings = [readings(text, contents) for text in self.request.of or []]

    def ask(self, table: SketchTable) -> Answer:
        """Each --of counts as its heaviest reading. `item` is its number, since one Arrow type may not hold all."""
        from beam_sketches.cli.arranging import heaviest_of_runs

        rows = table.count([item for items in self._readings for item in items], self.request.confidence)
        return Answer(heaviest_of_runs(rows, list(map(len, self._readings))))

    def report(self, contents: Contents, answer: Answer) -> Report:
        from beam_sketches.cli.report import Report

        report = Report.of_weights(contents, answer.rows, contents.weight or "count", self.interval)
        return report.with_values("item", [items[0] for items in self._readings])


def count_min_for(command: Command) -> CountMin:
    """The spec that `--error`, `--width`, `--depth`, `--seed` and `--decimals` ask for."""
    count_min, request = beam_sketches.CountMin, command.request
    sized = count_min.for_error(request.error, min(0.01, 1 - request.confidence)) if request.error else count_min()
    sizes: dict[str, Any] = {"width": sized.width, "depth": sized.depth}
    return count_min(**sizes | command.sizes("width", "depth", "seed", "decimals"))
