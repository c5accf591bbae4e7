"""What a source of sketches is."""

import abc
from collections.abc import Sequence
from typing import Any

from beam_sketches.cli.commands import Command
from beam_sketches.cli.file_groups import FILE, PATH
from beam_sketches.cli.progress import Reader
from beam_sketches.tables.contents import Contents, key_names
from beam_sketches.tables.table import SketchTable


class Source(abc.ABC):
    """FILEs that have been opened and found to suit the command.

    Attributes:
        contents: What the table will hold.
        key: The columns that give its key, as they are named while reading.
        reader: What reads the files, if it can tell its progress.
        skipped: How many rows `table` left out for a missing item or weight.
        notes: Lines for standard error.
    """

    contents: Contents
    reader: Reader | None = None
    skipped = 0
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
    def shards(self, pipeline: Any) -> Any:
        """The table as a PCollection of tables, each with all the periods of its keys."""
