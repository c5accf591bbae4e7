"""What a command is: its options, its spec, its question, its columns and its chart."""

from __future__ import annotations

import abc
from typing import TYPE_CHECKING, Any, ClassVar

from beam_sketches.cli.answer import Answer
from beam_sketches.cli.request import Request
from beam_sketches.errors import SketchError

if TYPE_CHECKING:
    from beam_sketches import SketchTable
    from beam_sketches.cli.report import Report
    from beam_sketches.core.spec import Spec
    from beam_sketches.tables.contents import Contents
    from beam_sketches.tables.grouping import Grouping


class Command(abc.ABC):
    """A command with its arguments. It is pickled, since on a cluster the workers call `ask`.

    Attributes:
        name: The command as it is typed.
        summary: Its line in the help.
        options: The fields of `Request` that it takes, beside those that no command lists.
        examples: Its arguments in the help's examples, which the tests run.
        own_columns: The columns of its answer that a `--by` column must not be named like.
        compares_groups: Whether `ask` needs all the keys in one table. Otherwise any shard of the keys will do.
        compares_periods: Whether `ask` must know the first and the last period of all the shards.
        groups_by_file: Whether each file is a group, in place of `--by`.
        prints: Whether there is anything to print.
    """

    name: ClassVar[str]
    summary: ClassVar[str]
    options: ClassVar[tuple[str, ...]]
    examples: ClassVar[tuple[str, ...]]
    own_columns: tuple[str, ...] = ()
    compares_groups = False
    compares_periods = False
    groups_by_file = False
    prints = True

    def __init__(self, request: Request) -> None:
        """Raises `SketchError` if the arguments do not make a question."""
        self.request = request
        for name in request.by or []:
            if name in ("period", "sketch", "estimate", "lower", "upper", *self.own_columns):
                remedy = "For periods, use --every." if name == "period" else "Give it another name with --rename."
                raise SketchError(f"--by {name} clashes with a column of the results or of a sketch table. {remedy}")

    @abc.abstractmethod
    def spec(self) -> Spec[Any]:
        """The sketch to make of data."""

    @classmethod
    @abc.abstractmethod
    def view(cls) -> type[Any]:
        """The one of `Algorithm.views` that stored sketches must have to answer."""

    def prepare(self, contents: Contents) -> None:  # noqa: B027
        """Learn what the table will hold, before any row is read, and raise if the question does not fit it."""

    def watch(self, grouping: Grouping) -> None:  # noqa: B027
        """Raise if the groups so far are already too many to answer for."""

    def narrowed(self, shard: SketchTable) -> SketchTable:
        """If groups are compared, the part of a shard that can matter to the answer. Only that is sent on."""
        return shard

    @abc.abstractmethod
    def ask(self, table: SketchTable) -> Answer:
        """The answer for the keys in this table."""

    def answer(self, table: SketchTable) -> Answer:
        """`ask`, with whether the table has any data. One without a key and periods has a row in any case."""
        rows = table.rows()
        is_blank = not table.key and not table.every and list(rows.sketches) == [table.spec.merge([]).to_bytes()]
        return self.ask(table)._replace(has_data=bool(len(rows)) and not is_blank)

    @abc.abstractmethod
    def report(self, contents: Contents, answer: Answer) -> Report:
        """What to print and draw, from the answer for all the keys in order."""

    def chart(self, report: Report) -> str:
        """The name of the module in `charts` that draws the report."""
        return "lines" if report.contents.period else "bars"

    @property
    def interval(self) -> str:
        """The heading of a figure's interval."""
        return f"{self.request.confidence * 100:g}% interval"

    def sizes(self, *fields: str) -> dict[str, Any]:
        """Those of these options that were given."""
        return {field: getattr(self.request, field) for field in fields if self.request.given(field)}


def items_of(contents: Contents, unknown: str = "items") -> str:
    """What was counted, for a heading."""
    return ", ".join(contents.item) or unknown
