"""Finding a CSV file's header, and from it the way the file is written."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from beam_sketches.readers.blocks import LONGEST_ROW, Block
from beam_sketches.readers.layout import required_columns
from beam_sketches.readers.names import positions_of, renamed
from beam_sketches.readers.options import ReadOptions

_SEPARATOR_LINE = re.compile(rb'"?sep=([\t -~])"?[,;\t]*(?:\r\n|\r|\n)', re.IGNORECASE)
_SEARCHED_ROWS = 30


class Dialect(NamedTuple):
    """How cells are written. `padded` says that a space follows each separator."""

    separator: str
    quote: str | None
    escape: str | None
    padded: bool


class Row(NamedTuple):
    """Cells, and the bytes of the block that they came from."""

    cells: tuple[str, ...]
    start: int
    stop: int


class Header(NamedTuple):
    """A header, its indices, the file's dialect, and the rows above it. Names that were given have no indices."""

    names: tuple[str, ...]
    start: int
    stop: int
    dialect: Dialect
    above: tuple[Row, ...] = ()


def read_rows(data: bytes, dialect: Dialect, start: int = 0) -> Iterator[Row]:
    """The rows that are not blank, by Python's reader: slower than Arrow's, but it keeps their places."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_ROW))
    stop = start

    def lines() -> Iterator[str]:
        nonlocal stop
        # In Latin-1 a character is a byte, so lengths are offsets.
        for line in io.TextIOWrapper(io.BytesIO(data[start:]), "latin-1", newline=""):
            stop += len(line)
            yield line.encode("latin-1").decode()

    for cells in csv.reader(
        lines(),
        delimiter=dialect.separator,
        quotechar=dialect.quote,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        escapechar=dialect.escape,
        skipinitialspace=dialect.padded,
    ):
        if any(cells) and (len(cells) > 1 or cells[0].strip(" \t")):
            yield Row(tuple(cells), start, stop)
        start = stop


def find_header(block: Block, options: ReadOptions, separator: str) -> Header | None:
    """The row near the top that names the most of the needed columns, or None if the block is blank.

    `separator` is the one that the file's name suggests; it decides only where the header does not.
    """
    if options.names:
        return Header(tuple(options.names), 0, 0, _dialect(options.delimiter or separator, False, options))
    required = required_columns(block.file, options)
    # Many small files mostly start with the same line, which is then read only once.
    if header := _first_line_as_header(
        block.data[: block.data.find(b"\n", 0, 1 << 16) + 1], required, options, separator
    ):
        return header
    block.check_utf8()
    return _search(block.data, required, options, separator)[0]


@lru_cache(64)
def _first_line_as_header(line: bytes, required: Sequence[str], options: ReadOptions, separator: str) -> Header | None:
    try:
        header, is_certain = _search(line, required, options, separator)
    except UnicodeDecodeError:
        return None
    return header if header and is_certain and "\n" not in header.names[-1] else None


def _search(data: bytes, required: Sequence[str], options: ReadOptions, separator: str) -> tuple[Header | None, bool]:
    """The best header, and whether it is so good that the search ended there."""
    declared = _SEPARATOR_LINE.match(data)
    usual = "".join(mark for mark in dict.fromkeys(separator + ",;\t|") if mark not in (options.quote, options.escape))
    separators = options.delimiter or (declared[1].decode() if declared else usual)
    best, best_score = None, None
    for candidate in separators:
        top = read_rows(data, _dialect(candidate, True, options), start=declared.end() if declared else 0)
        rows = list(islice(top, _SEARCHED_ROWS))
        for row, following in _possible_headers(iter(rows)):
            width, cells = len(row.cells), renamed(row.cells, options.new_names)
            named = {name for name in options.needed if positions_of(name, cells)}
            fits = following is not None and len(following.cells) == width
            if width == 1 and candidate != separators[0]:
                continue
            score = (len(named), fits and width > 1, width > 1, -row.start if named else width)
            if best_score is None or score > best_score:
                best, best_score = _header(data, row, candidate, rows[: rows.index(row)], options), score
            # The search ends even if the next row does not fit: that row is broken, and no later one is the header.
            if named and named.issuperset(required) and width > 1:
                return best, True
    return best, False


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


def _header(data: bytes, row: Row, separator: str, above: list[Row], options: ReadOptions) -> Header:
    line, mark = data[row.start : row.stop].rstrip(b"\r\n"), separator.encode()
    padded = 0 < line.count(mark + b" ") >= line.rstrip(mark).count(mark)
    return Header(row.cells, row.start, row.stop, _dialect(separator, padded, options), tuple(above))


def _dialect(separator: str, padded: bool, options: ReadOptions) -> Dialect:
    quote = options.quote_character
    # A quote that escapes itself is how quotes work anyway.
    return Dialect(separator, quote, None if options.escape == quote else options.escape, padded and separator != " ")
