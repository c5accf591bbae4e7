"""CSV and TSV. Every cell is text, and an empty one is missing."""

import logging
import re
from collections.abc import Iterator
from functools import partial, reduce
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from beam_sketches.errors import shown
from beam_sketches.files import File
from beam_sketches.readers.blocks import LONGEST_ROW, Block, read_blocks
from beam_sketches.readers.csv_header import Header, Row, find_header, read_rows
from beam_sketches.readers.names import position_of, positions_of
from beam_sketches.readers.options import ReadOptions
from beam_sketches.readers.parts import Part, Piece

_TOTALS_ROW = re.compile(rb'[\r\n]"?((?:grand )?totals?):?"?[,;\t|][^\r\n]*\s*\Z', re.IGNORECASE)
_STRAY_QUOTE = 'a quote opens a cell and is not closed at its end. Close it, or write a literal quote as "".'


def pieces(part: Part, options: ReadOptions, separator: str = ",") -> Iterator[Piece]:
    """The rows below the header. A file with nothing in it has none."""
    blocks = read_blocks(part, options.encoding)
    for block in blocks:
        if header := find_header(block, options.columns, separator):
            break
    else:
        return
    positions = {name: position_of(name, header.names, part.file) for name in options.columns}
    if header.above:
        _note_rows_above(block, header)
    for rows in _cut_at_rows(chain([block.after(header.stop)], blocks), header):
        decode = partial(_decode, rows, header, positions, ["", *options.nulls])
        yield Piece(decode, partial(_place, rows, header), rows.position, knows_nulls=True)
        block = rows
    if totals := _TOTALS_ROW.search(block.data[-1000:]):
        message = "%r ends in a row that starts with %r. It is read as data: delete it if it holds totals."
        logging.getLogger(__name__).warning(message, part.file.name, totals[1].decode())


def has_header(file: File, options: ReadOptions) -> bool:
    """Whether a file starts as a table of several columns that has all the requested ones."""
    block = next(read_blocks(Part.whole(file), options.encoding), None)
    header = block and find_header(block, options.columns, "\t")
    if not header or len(header.names) == 1:
        return False
    return all(positions_of(name, header.names) for name in options.columns)


def _note_rows_above(block: Block, header: Header) -> None:
    """Titles are passed over with a warning. What looks like the top of a broken table is refused."""
    first = shown(block.data[header.above[0].start : header.above[0].stop].decode().strip())
    wide = [row for row in header.above if sum(map(bool, row.cells)) >= min(len(header.names), 3)]
    below = next(read_rows(block.data, header.separator, header.padded, header.stop), None)
    has_numbers = any(map(str.isdecimal, header.names)) and below and any(map(str.isdecimal, below.cells))
    if len(wide) > 2 or (wide and has_numbers):
        raise block.error(
            f"this row names the columns, but it may be data of a table that starts with {first}. "
            "Check the columns' names, or delete the lines above the header.",
            index=header.start,
        )
    message = "%r: line %d is taken for the header. What stands above it is not counted: %s"
    logging.getLogger(__name__).warning(message, block.file.name, block.line_at(header.start), first)


def _cut_at_rows(blocks: Iterator[Block], header: Header) -> Iterator[Block]:
    """The same text, in blocks that never end inside quotes."""
    unfinished = None
    for block in blocks:
        if unfinished:
            block = unfinished._replace(data=unfinished.data + block.data, position=block.position)
        end = len(block.data)
        if b'"' in block.data:
            from beam_sketches.readers.csv_quotes import whole_rows  # Files without quotes need no compiler.

            end, stray = whole_rows(block.data, header.separator, header.padded)
            if stray >= 0:
                raise block.error(_STRAY_QUOTE, index=stray)
        unfinished = block.after(end) if end < len(block.data) else None
        if end:
            yield block._replace(data=block.data[:end])
        if unfinished and len(unfinished.data) > LONGEST_ROW:
            break
    if unfinished:
        raise unfinished.error(_STRAY_QUOTE)


def _decode(block: Block, header: Header, positions: dict[str, int], nulls: list[str]) -> pa.Table:
    block.check_utf8()
    table = None if header.padded else _decode_tidy(block.data, header, positions, nulls)
    return _decode_any(block, header, positions, nulls) if table is None else table


def _decode_tidy(data: bytes, header: Header, positions: dict[str, int], nulls: list[str]) -> pa.Table | None:
    """Arrow's reading of the rows, or None if one is broken, or blank but not empty."""
    names = [str(i) for i in range(len(header.names))]
    wanted = dict.fromkeys((names[i] for i in positions.values()), pa.string())
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=header.separator, quote_char=b'"' in data and '"'),
            pyarrow.csv.ConvertOptions(
                include_columns=list(wanted),
                column_types=wanted,
                null_values=nulls,
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    suspect = len(names) == 1 or pc.any(reduce(pc.and_, map(pc.is_null, table.columns))).as_py()
    if suspect and _has_blank_row(data, header.separator):
        return None
    return pa.table({name: table[names[i]] for name, i in positions.items()})


def _has_blank_row(data: bytes, separator: str) -> bool:
    """Whether a line holds only spaces, quotes and separators. Most lines are ruled out by their two ends."""
    text, filler = np.frombuffer(data, np.uint8), b' \t"' + separator.encode()
    is_filler = np.zeros(256, bool)
    is_filler[list(filler)] = True
    ends = np.flatnonzero((text == ord("\n")) | (text == ord("\r")) if b"\r" in data else text == ord("\n"))
    starts = np.append(0, ends[:-1] + 1)[: len(ends)]
    if not np.any(is_filler[text[starts]] & is_filler[text[ends - 1]]):
        return False
    return any(line and not line.strip(filler) for line in data.splitlines())


def _decode_any(block: Block, header: Header, positions: dict[str, int], nulls: list[str]) -> pa.Table:
    columns: dict[str, list[str | None]] = {name: [] for name in positions}
    for row in _rows(block, header):
        if len(row.cells) != len(header.names):
            raise block.error(
                f"the header has {len(header.names)} cells but this row has {len(row.cells)}: "
                f"{shown(block.data[row.start : row.stop].decode().rstrip())}. Mend or remove the row; "
                f"a cell that holds {header.separator!r} needs quotes around it.",
                index=row.start,
            )
        for name, i in positions.items():
            columns[name].append(None if row.cells[i] in nulls else row.cells[i])
    return pa.table({name: pa.array(cells, pa.string()) for name, cells in columns.items()})


def _rows(block: Block, header: Header) -> Iterator[Row]:
    return read_rows(block.data, header.separator, header.padded)


def _place(block: Block, header: Header, row: int) -> str:
    return f"line {block.line_at(next(islice(_rows(block, header), row, None)).start)}"
