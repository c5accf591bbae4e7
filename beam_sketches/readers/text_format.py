"""Plain text: an item a line."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_sketches.errors import InputError
from beam_sketches.readers.blocks import Block, as_strings, read_blocks
from beam_sketches.readers.options import ReadOptions
from beam_sketches.readers.parts import Part, Piece


def pieces(part: Part, options: ReadOptions) -> Iterator[Piece]:
    """The lines that are not blank, each as written, as the one requested column."""
    if len(options.columns) > 1:
        raise InputError(
            f"{part.file.name!r} is plain text, which has one column, but {list(options.columns)} were "
            "asked for. If it is a table, check those names and give its format with --input-format (format=)."
        )
    for block in read_blocks(part, options.encoding):
        yield Piece(partial(_decode, block, options.columns[0]), block.place_of_line, block.position)


def _decode(block: Block, name: str) -> pa.Table:
    block.check_utf8()
    data = np.frombuffer(block.data, np.uint8)
    is_end = data == ord("\n")
    if b"\r" in block.data:
        is_end |= (data == ord("\r")) & ~np.append(is_end[1:], False)
    lines = as_strings(block.data, np.append(0, np.flatnonzero(is_end) + 1))
    blank = pc.ascii_is_space(lines)
    return pa.table({name: pc.ascii_rtrim(lines.filter(pc.invert(blank)) if blank.true_count else lines, "\r\n")})
