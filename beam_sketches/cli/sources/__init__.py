"""The three ways from FILEs to a sketch table: data, stored tables, and another system's sketches."""

from beam_sketches.cli.commands import Command
from beam_sketches.cli.sources.base import Source
from beam_sketches.cli.sources.data import Data, item_columns
from beam_sketches.cli.sources.foreign import ForeignSketches
from beam_sketches.cli.sources.reader import read_options
from beam_sketches.cli.sources.stored import Stored
from beam_sketches.errors import InputError
from beam_sketches.files import File, match_files
from beam_sketches.readers.reading import select_files
from beam_sketches.tables.opening import is_sketch_table

__all__ = ["Source", "source_of"]


def source_of(command: Command) -> Source:
    try:
        files = _files(command)
    except InputError as error:
        if command.request.of and len(command.request.files) > 1:
            raise InputError(f"{error} If that is an item, give it an --of of its own.") from None
        raise
    if command.request.sketches is not None:
        return ForeignSketches(command, files, command.request.sketches)
    return Stored(command) if files and is_sketch_table(files[0]) else Data(command, files)


def _files(command: Command) -> list[File]:
    """The files, without looking into the folders that the condition rules out."""
    request = command.request
    if (request.since or request.until) and not request.time:  # Only a sketch table knows its times by itself.
        return match_files(request.files)
    return select_files(request.files, read_options(request, item_columns(request)))
