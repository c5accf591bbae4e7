"""Telling a spreadsheet's last row of totals from a row of data that starts with the same word."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal, InvalidOperation

from beam_sketches.readers.csv_header import Row

LABEL = re.compile(r"\s*(?:(?:grand |sub-?)?totals?|sum)\b[\s:]*(?:\(.*\))?\s*", re.IGNORECASE)

_NUMBER = re.compile(r"[\s$€£¥(+-]*\d[\d\s.,']*[\s$€£¥%)]*")


def may_be_totals(cells: Sequence[str]) -> bool:
    """Whether a row of several cells holds a word such as Total, and after it only numbers and empty cells.

    >>> may_be_totals(["Total", "", "1,200"]), may_be_totals(["Total", "Paris", "1200"])
    (True, False)
    """
    label, *others = [cell for cell in cells if cell.strip()] or [""]
    return len(cells) > 1 and bool(LABEL.fullmatch(label)) and all(map(_NUMBER.fullmatch, others))


def adds_up(totals: Sequence[str], above: Iterable[Row]) -> bool:
    """Whether one of its numbers is the sum of several rows above, with a decimal point or with a decimal comma."""
    wanted = {(i, point): _number(cell, point) for i, cell in enumerate(totals) for point in ".,"}
    sums = {place: Decimal(0) for place, total in wanted.items() if total}
    count = 0
    for row in above:
        count += 1
        for i, point in sums if len(row.cells) == len(totals) else ():
            sums[i, point] += _number(row.cells[i], point)
    # A spreadsheet adds floats, so the last digits of its sum may differ.
    return count > 1 and any(abs(total - wanted[place]) <= abs(total) / 10**12 for place, total in sums.items())


def _number(cell: str, point: str) -> Decimal:
    if _NUMBER.fullmatch(cell):
        with contextlib.suppress(InvalidOperation):
            return Decimal(re.sub(rf"[^\d{point}-]", "", cell.replace("(", "-")).replace(point, "."))
    return Decimal(0)
