"""Finding a CSV file's header, and from it the way the file is written."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from beam_sketches.readers.blocks import LONGEST_ROW, Block
from beam_sketches.readers.names import positions_of

_SEPARATOR_LINE = re.compile(rb'"?sep=([\t -~])"?[,;\t]*(?:\r\n|\r|\n)', re.IGNORECASE)
_SEARCHED_ROWS = 30


class Row(NamedTuple):
    """Cells, and the bytes of the block that they came from."""

    cells: list[str]
    start: int
    stop: int


class Header(NamedTuple):
    """A header, its indices, its separator, whether a space follows each separator, and the rows above it."""

    names: list[str]
    start: int
    stop: int
    separator: str
    padded: bool
    above: list[Row]


def read_rows(data: bytes, separator: str, padded: bool, start: int = 0) -> Iterator[Row]:
    """The rows that are not blank, by Python's reader: slower than Arrow's, but it keeps their places."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_ROW))
    stop = start

    def lines() -> Iterator[str]:
        nonlocal stop
        # In Latin-1 a character is a byte, so lengths are offsets.
        for line in io.TextIOWrapper(io.BytesIO(data[start:]), "latin-1", newline=""):
            stop += len(line)
            yield line.encode("latin-1").decode()

    for cells in csv.reader(lines(), delimiter=separator, skipinitialspace=padded):
        if any(cells) and (len(cells) > 1 or cells[0].strip(" \t")):
            yield Row(cells, start, stop)
        start = stop


def find_header(block: Block, columns: Sequence[str], separator: str) -> Header | None:
    """The row near the top that names the most of `columns`, or None if the block is blank.

    `separator` is the one that the file's name suggests; it decides only where the header does not.
    """
    block.check_utf8()
    declared = _SEPARATOR_LINE.match(block.data)
    separators = declared[1].decode() if declared else "".join(dict.fromkeys(separator + ",;\t|"))
    best, best_score = None, None
    for candidate in separators:
        top = read_rows(block.data, candidate, padded=True, start=declared.end() if declared else 0)
        rows = list(islice(top, _SEARCHED_ROWS))
        for row, following in _possible_headers(iter(rows)):
            width = len(row.cells)
            named = sum(bool(positions_of(name, row.cells)) for name in columns)
            fits = following is not None and len(following.cells) == width
            if width == 1 and candidate != separators[0]:
                continue
            score = (named, fits and width > 1, width > 1, -row.start if named else width)
            if best_score is None or score > best_score:
                best, best_score = _header(block.data, row, candidate, rows[: rows.index(row)]), score
            # The search ends even if the next row does not fit: that row is broken, and no later one is the header.
            if named == len(columns) and width > 1:
                return best
    return best


def _possible_headers(rows: Iterator[Row]) -> Iterator[tuple[Row, Row | None]]:
    """Rows with the row after each, but none that lies within a table, where a cell may equal a name."""
    filled_above: dict[int, Row] = {}
    row = next(rows, None)
    while row:
        following, width = next(rows, None), len(row.cells)
        above = filled_above.get(width)
        # Titles and "Exported,2024" are as wide as a narrow table, but a blank row parts them from it.
        if above is None or (width <= 2 and above.stop < row.start):
            yield row, following
        if 2 * sum(map(bool, row.cells)) > width:
            filled_above[width] = row
        row = following


def _header(data: bytes, row: Row, separator: str, above: list[Row]) -> Header:
    line, mark = data[row.start : row.stop].rstrip(b"\r\n"), separator.encode()
    padded = 0 < line.count(mark + b" ") >= line.rstrip(mark).count(mark)
    return Header(row.cells, row.start, row.stop, separator, padded, above)
