"""Where CSV text can be cut, given that a quoted cell may hold line breaks."""

from __future__ import annotations

import numpy as np

from beam_sketches.jit.intrinsics import trailing_zeros
from beam_sketches.jit.kernels import Bytes, Words, kernel, u64

_QUOTE, _SPACE, _LF, _CR = b'" \n\r'


def whole_rows(text: bytes, separator: str, padded: bool) -> tuple[int, int]:
    r"""The end of the last whole row, and the index of a stray opening quote or -1. `text` ends a line.

    Counting quotes would not do: one inside a cell, as in `5" disk`, opens nothing. A quote is stray if
    it runs over a line break and closes in mid-cell; Arrow would take the rows between for one cell.

    >>> whole_rows(b'5",a\n"b\n', ",", False), whole_rows(b'a\n"b\n"c"\n', ",", False)
    ((5, -1), (2, 2))
    """
    data = np.frombuffer(text, np.uint8)
    bits = np.packbits(data <= _QUOTE, bitorder="little")
    marks = np.append(bits, np.zeros(-len(bits) % 8, np.uint8)).view("<u8")
    return _follow_quotes(data, marks, ord(separator), int(padded))


@kernel
def _follow_quotes(data: Bytes, marks: Words, separator: int, padded: int) -> tuple[int, int]:
    # A bit in `marks` says that a byte may be a quote or a line end.
    # Visiting every byte took longer than Arrow's parsing.
    end, opened, escaped, breaks = 0, -1, -1, False
    index, word = -1, u64(0)
    while word or index + 1 < len(marks):
        if not word:
            index += 1
            word = marks[index]
            continue
        i = 64 * index + int(np.int64(trailing_zeros(word)))
        word &= word - u64(1)
        byte = data[u64(i)]
        if byte == _LF or byte == _CR:  # noqa: SIM109 (numba loops over a tuple)
            if opened < 0:
                end = i + 1
            breaks = True
        elif byte != _QUOTE or i == escaped:
            continue
        elif opened < 0:
            before = i - 1
            while padded and before >= end and data[before] == _SPACE:
                before -= 1
            if before < end or data[before] == separator:
                opened, breaks = i, False
        elif data[i + 1] == _QUOTE:
            escaped = i + 1
        elif breaks and data[i + 1] not in (separator, _LF, _CR):
            return end, opened
        else:
            opened = -1
    return end, -1
