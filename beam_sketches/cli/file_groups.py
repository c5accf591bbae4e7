"""FILE arguments as groups. The files are sketched one by one, and a folder or a glob then merges its own."""

import dataclasses
import pathlib
from collections.abc import Sequence

import numpy as np

from beam_sketches.core.kind_column import KindColumn
from beam_sketches.core.spans import Spans
from beam_sketches.files import match_files
from beam_sketches.items import arrow
from beam_sketches.items.kinds import NO_KINDS
from beam_sketches.tables.rows import SketchRows
from beam_sketches.tables.table import SketchTable

FILE = "file"  # The key column of a table of files.
PATH = "\0path"  # The same column while it is read, under a name that no file has.


def files_of_arguments(patterns: Sequence[str]) -> dict[str, list[str]]:
    """The files of each argument, as the key column names them. Arguments may have files in common."""
    names = {file.path: file.name.encode(errors="backslashreplace").decode() for file in match_files(patterns)}
    return {pattern: [names[file.path] for file in match_files(pattern) if file.path in names] for pattern in patterns}


def names_of_arguments(patterns: Sequence[str]) -> dict[str, str]:
    """The names that an expression may use for the keys of `by_argument`: an argument, or its stem if no other has it.

    >>> names_of_arguments(["a/shop.csv.gz", "blog/"])
    {'shop': '0', 'blog': '1', 'a/shop.csv.gz': '0', 'blog/': '1'}
    """
    stems = [pathlib.PurePath(pattern).name.partition(".")[0] for pattern in patterns]
    names = {stem: str(i) for i, stem in enumerate(stems) if stem and stems.count(stem) == 1}
    return names | {pattern: str(i) for i, pattern in enumerate(patterns)}


def with_file_key(table: SketchTable) -> SketchTable:
    """A table that was built by `PATH`, with that column named `FILE`. Any other stays as it is."""
    if table.key != (PATH,):
        return table
    return SketchTable(dataclasses.replace(table.contents, key=(FILE,)), table.rows())


def by_argument(table: SketchTable, files: Sequence[Sequence[str]]) -> SketchTable:
    """A table of files as one whose key is the number of an argument. An argument without rows is an empty set."""
    rows = table.rows()
    names = rows.keys[0].to_pylist()
    parts = []
    for number, own in enumerate(map(set, files)):
        part = rows[np.flatnonzero([name in own for name in names])]
        if not len(part) and (rows.starts is None or len(rows)):
            empty = Spans.of_bytes([table.spec.merge([]).to_bytes()])
            part = SketchRows([], None if rows.starts is None else rows.starts[:1], empty, KindColumn.of([NO_KINDS]))
        parts.append(dataclasses.replace(part, keys=[arrow.from_numpy(np.full(len(part), number))]))
    return SketchTable(table.contents, lambda: parts)
