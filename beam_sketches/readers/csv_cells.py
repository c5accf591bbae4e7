"""From a block of CSV rows to columns. Every cell is text, and an empty one is missing."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import accumulate, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from beam_sketches.errors import shown
from beam_sketches.readers import arrays, csv_totals
from beam_sketches.readers.blocks import Block
from beam_sketches.readers.csv_header import Dialect, Header, Row, read_rows
from beam_sketches.readers.names import loose
from beam_sketches.readers.parts import Cells

_MARK = "\ufeff"  # A byte-order mark, which stands before the second header where two files were joined.


class CellReader:
    """Reads the blocks below one header. Arrow takes those that are tidy, and Python's reader the others."""

    def __init__(self, header: Header, positions: Sequence[tuple[str, int]], nulls: Sequence[str]) -> None:
        self._header, self._dialect, self._positions, self._nulls = header, header.dialect, positions, {"", *nulls}
        self._all = [str(i) for i in range(len(header.names))]
        wanted = dict.fromkeys([str(i) for _, i in positions] or ["0"], pa.string())
        self._convert = pyarrow.csv.ConvertOptions(
            include_columns=list(wanted),
            column_types=wanted,
            null_values=list(self._nulls),
            strings_can_be_null=True,
            check_utf8=False,
        )
        self._names = [loose(name) for name in header.names]
        spellings = {s for name in header.names for s in (name, name.lower(), name.upper(), name.title()) if s}
        marked = {f"{_MARK}{quote}{name}{quote}" for name in spellings for quote in ("", header.dialect.quote or "")}
        self._spellings = pc.SetLookupOptions(arrays.from_texts([*spellings, *marked]))
        self._names_show = self._nulls.isdisjoint(header.names[int(i)] for i in wanted)

    def decode(self, block: Block) -> Cells:
        block.check_utf8()
        table = None if self._dialect.padded else self._decode_tidy(block.data)
        return self._decode_any(block) if table is None else self._cells(table)

    def decode_many(self, blocks: list[Block]) -> list[Cells]:
        """`decode` for small files. Starting Arrow's reader costs as much as a thousand rows, so it is started once."""
        if len(blocks) > 1 and not self._dialect.padded:
            data, lines = b"".join(block.data for block in blocks), [block.data.count(b"\n") for block in blocks]
            if not data.isascii():
                for block in blocks:
                    block.check_utf8()
            # If no row ends otherwise, no file has more rows than lines. So equal sums mean equal counts.
            ends_in_newlines = b"\r" not in data or data.count(b"\r") == data.count(b"\r\n")
            if ends_in_newlines and (table := self._decode_tidy(data)) and table.num_rows == sum(lines):
                columns = self._cells(table).columns
                return [
                    Cells({name: column.slice(start, rows) for name, column in columns.items()}, rows)
                    for start, rows in zip(accumulate(lines, initial=0), lines, strict=False)
                ]
        return [self.decode(block) for block in blocks]

    def place(self, block: Block, row: int) -> str:
        return f"line {block.line_at(next(islice(self._rows(block), row, None)).start)}"

    def _cells(self, table: pa.Table) -> Cells:
        return Cells({name: arrays.one_chunk(table[str(i)]) for name, i in self._positions}, table.num_rows)

    def _decode_tidy(self, data: bytes) -> pa.Table | None:
        """Arrow's reading of the rows, or None if one is broken, is blank but not empty, or may be a header."""
        separator, quote, escape, _ = self._dialect
        has_quotes = quote is not None and quote.encode() in data
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=self._all, use_threads=False, block_size=len(data) + 1),
                pyarrow.csv.ParseOptions(
                    delimiter=separator, quote_char=has_quotes and quote, escape_char=escape or False
                ),
                self._convert,
            )
        except pa.ArrowInvalid:
            return None
        columns = table.columns
        all_missing = all(c.null_count for c in columns) and pc.any(reduce(pc.and_, map(pc.is_null, columns))).as_py()
        if (len(self._all) == 1 or all_missing) and _has_blank_row(data, self._dialect):
            return None
        return None if self._may_hold_header(data, columns) else table

    def _may_hold_header(self, data: bytes, columns: list[pa.ChunkedArray]) -> bool:
        """A header puts a name in each column of one row, and all the names in the text."""
        found = None
        for column in columns if self._names_show else ():
            is_name = pc.is_in(column, options=self._spellings)
            found = is_name if found is None else pc.and_(found, is_name)
            if not pc.any(found).as_py():
                return False
        text = data.lower()
        return all(name.encode() in text for name in self._names if name.isascii())

    def _decode_any(self, block: Block) -> Cells:
        rows, width = [], len(self._all)
        for row in self._rows(block):
            if len(row.cells) != width:
                raise self._wrong_width(block, row)
            rows.append(row.cells)
        columns = {
            name: arrays.from_texts([None if row[i] in self._nulls else row[i] for row in rows])
            for name, i in self._positions
        }
        return Cells(columns, len(rows))

    def _rows(self, block: Block) -> Iterator[Row]:
        """The rows of data. A header that comes again, as it does where files were joined, is not one."""
        names, previous = set(self._names), None
        for row in read_rows(block.data, self._dialect):
            if self._bare(row.cells[0]) not in names or not self._is_header(block, row):
                yield row
            elif previous and csv_totals.may_be_totals(previous.cells):
                problem = "this row ends one of several joined tables, and may hold its totals. Read the files apart."
                raise block.error(problem, index=previous.start)
            previous = row

    def _is_header(self, block: Block, row: Row) -> bool:
        cells = [self._bare(cell) for cell in row.cells]
        if len(cells) == 1 and not row.cells[0].startswith(_MARK):
            if row.cells != self._header.names or row.cells[0] in self._nulls or not self._header.stop:
                return False
            raise block.error(
                f"{shown(row.cells[0])} could be the header again, or a value. If it is the header, name it in nulls=; "
                "if not, delete the first line and give the column's name with names=.",
                index=row.start,
            )
        if cells != self._names and sorted(cells) == sorted(self._names):
            problem = "the header comes again with its columns in another order. Read the joined files apart."
            raise block.error(problem, index=row.start)
        return cells == self._names

    def _bare(self, cell: str) -> str:
        return loose(cell[1:].strip(self._dialect.quote or "") if cell.startswith(_MARK) else cell)

    def _wrong_width(self, block: Block, row: Row) -> Exception:
        text, dialect = block.data[row.start : row.stop], self._dialect
        remedy = f"Mend or remove the row; a cell that holds {dialect.separator!r} needs quotes around it."
        if dialect.quote and dialect.quote.encode() in text:
            remedy = quoting_remedy(text, dialect)
        elif not self._header.stop:
            remedy = "Check names= and delimiter=, or mend the row."
        return block.error(
            f"{'the header has' if self._header.stop else 'names= gives'} {len(self._all)} cells but this row has "
            f"{len(row.cells)}: {shown(text.decode().rstrip())}. {remedy}",
            index=row.start,
        )


def quoting_remedy(text: bytes, dialect: Dialect) -> str:
    """What to do about text whose quotes do not work as in RFC 4180."""
    if dialect.escape is None and f"\\{dialect.quote}".encode() in text:
        return "If a backslash makes a quote literal, as Spark writes it, use escape='\\'."
    return "Mend the row, writing a literal quote twice; or, if no cell is quoted, use quote=None."


def _has_blank_row(data: bytes, dialect: Dialect) -> bool:
    """Whether a line holds only spaces, quotes and separators. Most lines are ruled out by their two ends."""
    text, filler = np.frombuffer(data, np.uint8), f" \t{dialect.quote or ''}{dialect.separator}".encode()
    is_filler = np.zeros(256, bool)
    is_filler[list(filler)] = True
    ends = np.flatnonzero((text == ord("\n")) | (text == ord("\r")) if b"\r" in data else text == ord("\n"))
    starts = np.append(0, ends[:-1] + 1)[: len(ends)]
    if not np.any(is_filler[text[starts]] & is_filler[text[ends - 1]]):
        return False
    return any(line and not line.strip(filler) for line in data.splitlines())
