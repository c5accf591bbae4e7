"""What a source of sketches is."""

import abc
from collections.abc import Sequence
from typing import Any

from beam_sketches.cli.commands import Command
from beam_sketches.cli.file_groups import FILE, PATH
from beam_sketches.cli.progress import Reader
from beam_sketches.tables.contents import Contents, key_names
from beam_sketches.tables.selection import Selection
from beam_sketches.tables.table import SketchTable


class Source(abc.ABC):
    """FILEs that have been opened and found to suit the command.

    Attributes:
        contents: What the table will hold.
        key: The columns that give its key, as they are named while reading.
        reader: What reads the files, if it can tell its progress.
        skipped: How many rows `table` left out for a missing item or weight.
        span: The time that the rows cover, in microseconds, once that is known.
        notes: Lines for standard error.
    """

    contents: Contents
    reader: Reader | None = None
    skipped = 0
    span: tuple[int, int] | None = None
    notes: Sequence[str] = ()

    def __init__(self, command: Command) -> None:
        self.command, self.request = command, command.request
        self.key = (PATH,) if command.groups_by_file else key_names(self.request.by or ())

    @property
    def key_names(self) -> tuple[str, ...]:
        return (FILE,) if self.command.groups_by_file else self.key

    @abc.abstractmethod
    def table(self) -> SketchTable:
        """The table, made in this process."""

    @abc.abstractmethod
    def shards(self, pipeline: Any) -> tuple[Any, Any]:
        """A PCollection of tables, each with all the periods of its keys; and None or one for `note_times`."""

    def note_times(self, times: Sequence[int]) -> None:
        """Learn the span from times of the data, among which are the earliest and the latest."""
        request, period = self.request, self.contents.period
        if period is None or not times:
            return
        # No row need lie in the last second of a period, so a day with any row counts as whole.
        step = period if period.every == "hour" else period._replace(every="day")
        bounds = Selection.asked_for(None, request.since, request.until, period.timezone)
        self.span = max(step.span(min(times))[0], bounds.since), min(step.span(max(times))[1], bounds.until)

    def warn_of_no_rows(self) -> None:  # noqa: B027
        """Say that a condition has left nothing, unless reading has said so."""
