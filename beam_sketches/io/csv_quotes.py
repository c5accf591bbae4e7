"""Where CSV text can be cut, given that a quoted cell may hold line breaks."""

import numba
import numpy as np

_QUOTE, _SPACE, _LF, _CR = b'" \n\r'


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def whole_rows(data: np.ndarray, separator: int, padded: bool) -> tuple[int, int]:
    """The end of the last whole row, and the index of a stray opening quote or -1. `data` ends a line.

    Counting quotes would not do: one inside a cell, as in `5" disk`, opens nothing. A quote is stray if
    it runs over a line break and closes in mid-cell; Arrow would take the rows between for one cell.
    """
    end = i = 0
    while i < len(data):
        byte = data[i]
        i += 1
        if byte > _QUOTE:
            continue
        if byte in (_LF, _CR):
            end = i
        elif byte == _QUOTE:
            opened, before = i - 1, i - 2
            while padded and before >= 0 and data[before] == _SPACE:
                before -= 1
            if before >= end and data[before] != separator:
                continue
            breaks = False
            while i < len(data) and (data[i] != _QUOTE or data[i + 1] == _QUOTE):
                breaks |= data[i] == _LF or data[i] == _CR
                i += 2 if data[i] == _QUOTE else 1
            i += 1
            if breaks and i < len(data) and data[i] != separator and data[i] != _LF and data[i] != _CR:
                return end, opened
    return end, -1
