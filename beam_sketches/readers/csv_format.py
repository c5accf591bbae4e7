"""CSV and TSV: from a file to blocks of whole rows of data."""

import logging
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import chain

from beam_sketches.errors import InputError, shown
from beam_sketches.files import File
from beam_sketches.readers import csv_totals
from beam_sketches.readers.blocks import LONGEST_ROW, Block, read_blocks
from beam_sketches.readers.csv_cells import CellReader, quoting_remedy
from beam_sketches.readers.csv_header import Header, Row, find_header, read_rows
from beam_sketches.readers.csv_quotes import whole_rows
from beam_sketches.readers.layout import find_columns, required_columns
from beam_sketches.readers.names import positions_of, renamed
from beam_sketches.readers.options import AUTO, ReadOptions
from beam_sketches.readers.parts import Part, Piece

_log = logging.getLogger(__name__)
_cell_reader = lru_cache(64)(CellReader)


def pieces(part: Part, options: ReadOptions, separator: str = ",") -> Iterator[Piece]:
    """The rows below the header. A file with nothing in it has none."""
    if (opened := _open(part, options, separator)) is None:
        return
    first, header, blocks = opened
    positions = find_columns(header.names, part.file, options)
    for name in filter(options.is_exploded, positions):
        raise InputError(f"{part.file.name!r}: column {name!r} holds text, not lists. Leave it out of explode=.")
    if header.above:
        _note_rows_above(first, header)
    reader = _cell_reader(header, tuple(positions.items()), options.nulls)
    for block, is_last in _with_last(blocks):
        rows = _without_totals(block, header, options, separator) if is_last else block
        yield Piece(
            partial(reader.decode, rows), partial(reader.place, rows), rows.position, True, (reader.decode_many, rows)
        )


def has_header(file: File, options: ReadOptions) -> bool:
    """Whether a file starts as a table of several columns that has all the required ones."""
    block = next(read_blocks(Part.whole(file), options.encoding), None)
    header = block and find_header(block, options, "\t")
    if not header or len(header.names) == 1:
        return False
    names = renamed(header.names, options.new_names)
    named = {name for name in options.needed if positions_of(name, names)}
    return bool(named) and named.issuperset(required_columns(file, options))


def _open(part: Part, options: ReadOptions, separator: str) -> tuple[Block, Header, Iterator[Block]] | None:
    """The block that holds the header, the header, and the blocks of whole rows below it. None for a blank file."""
    blocks = read_blocks(part, options.encoding)
    for block in blocks:
        if header := find_header(block, options, separator):
            return block, header, _cut_at_rows(chain([block.after(header.stop)], blocks), header, options)
    return None


def _note_rows_above(block: Block, header: Header) -> None:
    """Titles are passed over with a warning. What looks like the top of a broken table is refused."""
    first = shown(block.data[header.above[0].start : header.above[0].stop].decode().strip())
    wide = [row for row in header.above if sum(map(bool, row.cells)) >= min(len(header.names), 3)]
    below = next(read_rows(block.data, header.dialect, header.stop), None)
    has_numbers = any(map(str.isdecimal, header.names)) and below and any(map(str.isdecimal, below.cells))
    if len(wide) > 2 or (wide and has_numbers):
        raise block.error(
            f"this row names the columns, but it may be data of a table that starts with {first}. "
            "Check the columns' names, or delete the lines above the header.",
            index=header.start,
        )
    message = "%r: line %d is taken for the header. What stands above it is not counted: %s"
    _log.warning(message, block.file.name, block.line_at(header.start), first)


def _cut_at_rows(blocks: Iterator[Block], header: Header, options: ReadOptions) -> Iterator[Block]:
    """The same text, in blocks that never end inside quotes."""
    dialect = header.dialect
    marks = [mark.encode() for mark in (dialect.quote, dialect.escape) if mark]
    # RFC 4180 gives quotes their meaning among commas. Among tabs and bars, as many writers mean nothing by them.
    width = len(header.names) if options.quote == AUTO and dialect.separator not in ",;" else 0
    unfinished = None
    for block in blocks:
        if unfinished:
            block = unfinished._replace(data=unfinished.data + block.data, position=block.position)
        end = len(block.data)
        if any(mark in block.data for mark in marks):
            end, opened, closed = whole_rows(block.data, dialect, width)
            if opened >= 0:
                raise _doubtful_quotes(block, header, opened, closed)
        unfinished = block.after(end) if end < len(block.data) else None
        if end:
            yield block._replace(data=block.data[:end]) if unfinished else block
        if unfinished and len(unfinished.data) > LONGEST_ROW:
            break
    if unfinished:
        if not dialect.quote or dialect.quote.encode() not in unfinished.data:
            raise unfinished.error("the last row ends in an escape. Mend it, or check the value of escape=.")
        raise unfinished.error(f"a quote opens a cell and is not closed. {quoting_remedy(unfinished.data, dialect)}")


def _doubtful_quotes(block: Block, header: Header, opened: int, closed: int) -> InputError:
    quoted, after = block.data[opened : closed + 1], block.data[closed + 1 :].lstrip(b" ")[:1]
    lines = len(quoted.splitlines())
    if lines == 1 or after not in f"{header.dialect.separator}\r\n".encode():
        problem = f"a quote opens a cell and is not closed at its end. {quoting_remedy(quoted, header.dialect)}"
    else:
        problem = (
            f"the {lines} lines from here could be one row with a quoted cell, or {lines} rows. If quotes are part of "
            "the text, use quote=None; if they quote, quote='\"'."
        )
    return block.error(problem, index=opened)


def _with_last(blocks: Iterator[Block]) -> Iterator[tuple[Block, bool]]:
    """The blocks that are not blank, and whether each is the last."""
    filled = (block for block in blocks if not block.data.isspace())
    block = next(filled, None)
    while block:
        following = next(filled, None)
        yield block, following is None
        block = following


def _without_totals(block: Block, header: Header, options: ReadOptions, separator: str) -> Block:
    """The last block without a last row that adds up the others. If that is in doubt, the file is refused."""
    tail = block.data[-4096:].rstrip(f" \t\r\n{header.dialect.separator}".encode())
    line = tail[max(tail.rfind(b"\n"), tail.rfind(b"\r")) + 1 :].lower()
    if b"total" not in line and b"sum" not in line:
        return block
    block.check_utf8()
    *_, last = read_rows(block.data, header.dialect)
    if not csv_totals.may_be_totals(last.cells):
        return block
    text = shown(block.data[last.start : last.stop].decode().strip())
    if csv_totals.adds_up(last.cells, _rows_before(block.offset + last.start, block.file, options, separator)):
        _log.warning("%r ends in a row of totals, which is not counted: %s", block.file.name, text)
        return block._replace(data=block.data[: last.start])
    if all(cell.strip() for cell, name in zip(last.cells, header.names, strict=False) if name):
        return block
    problem = f"the last row may hold totals: {text}. Delete it or, if it is data, move it up."
    raise block.error(problem, index=last.start)


def _rows_before(offset: int, file: File, options: ReadOptions, separator: str) -> Iterator[Row]:
    """The rows that start before a byte of the text, from reading the file again."""
    if (opened := _open(Part.whole(file), options, separator)) is None:
        return
    _, header, blocks = opened
    for block in blocks:
        block.check_utf8()
        yield from (row for row in read_rows(block.data, header.dialect) if block.offset + row.start < offset)
