"""Where the needed columns of one file come from: from the file, from its folders, or from nowhere."""

from collections.abc import Sequence

from beam_sketches.errors import InputError
from beam_sketches.files import File, Partition
from beam_sketches.readers.names import position_of, positions_of, renamed
from beam_sketches.readers.options import ReadOptions


def folder_values(partition: Partition, options: ReadOptions) -> dict[str, str | None]:
    """The needed columns that a file's folders give. The innermost folder of a name counts."""
    if not (partition and options.partitions):
        return {}
    names = renamed([name for name, _ in partition], options.new_names)
    return {name: partition[found[-1]][1] for name in options.needed if (found := positions_of(name, names))}


def required_columns(file: File, options: ReadOptions) -> tuple[str, ...]:
    """The needed columns that the file itself must have."""
    folders = folder_values(file.partition, options)
    return tuple(name for name in options.needed if name not in folders and not options.is_optional(name))


def find_columns(stored: Sequence[str], file: File, options: ReadOptions) -> dict[str, int]:
    """Where the needed columns are among those that a file stores. It is an error if a required one is not there."""
    present, required = renamed(stored, options.new_names), required_columns(file, options)
    positions = {}
    for name in options.needed:
        if positions_of(name, present):
            positions[name] = position_of(name, present, file)
        elif name in required:
            try:
                position_of(name, [*present, *(name for name, _ in file.partition if options.partitions)], file)
            except InputError as error:
                raise InputError(f"{error} {_remedy(name, options)}") from None
    return positions


def _remedy(name: str, options: ReadOptions) -> str:
    if name in options.tested and name not in options.columns:
        return "It is named in where=, in which text needs single quotes. If only some files have it, use optional=."
    return "If only some files have it, use optional= or rename=."
