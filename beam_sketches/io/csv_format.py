"""CSV and TSV. Every cell is text, and an empty one is missing."""

import logging
import re
from collections.abc import Iterator
from functools import partial, reduce
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from beam_sketches.io.blocks import LONGEST_ROW, Block, read_blocks
from beam_sketches.io.csv_header import Header, Row, find_header, read_rows
from beam_sketches.io.errors import shown
from beam_sketches.io.files import File
from beam_sketches.io.names import position_of, positions_of
from beam_sketches.io.options import ReadOptions
from beam_sketches.io.parts import Part, Piece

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
    for rows in _cut_at_rows(chain([block.after(header.stop)], blocks), header):
        yield Piece(partial(_decode, rows, header, positions), partial(_place, rows, header), rows.position)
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


def _cut_at_rows(blocks: Iterator[Block], header: Header) -> Iterator[Block]:
    """The same text, in blocks that never end inside quotes."""
    unfinished = None
    for block in blocks:
        if unfinished:
            block = unfinished._replace(data=unfinished.data + block.data, position=block.position)
        end = len(block.data)
        if b'"' in block.data:
            from beam_sketches.io.csv_quotes import whole_rows  # Files without quotes need no compiler.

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


def _decode(block: Block, header: Header, positions: dict[str, int]) -> pa.Table:
    block.check_utf8()
    table = None if header.padded else _decode_tidy(block.data, header, positions)
    return _decode_any(block, header, positions) if table is None else table


def _decode_tidy(data: bytes, header: Header, positions: dict[str, int]) -> pa.Table | None:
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
                null_values=[""],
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
    blank = rb'[ \t"%s]+[\r\n]' % re.escape(separator.encode())
    # A pattern that starts with one fixed byte is searched for many times faster than any other.
    ends = (b"\n", b"\r") if b"\r" in data else (b"\n",)
    return bool(re.match(blank, data)) or any(re.search(end + blank, data) for end in ends)


def _decode_any(block: Block, header: Header, positions: dict[str, int]) -> pa.Table:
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
            columns[name].append(row.cells[i] or None)
    return pa.table({name: pa.array(cells, pa.string()) for name, cells in columns.items()})


def _rows(block: Block, header: Header) -> Iterator[Row]:
    return read_rows(block.data, header.separator, header.padded)


def _place(block: Block, header: Header, row: int) -> str:
    return f"line {block.line_at(next(islice(_rows(block, header), row, None)).start)}"
