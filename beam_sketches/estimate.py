"""An answer with its interval."""

from typing import NamedTuple


class Estimate(NamedTuple):
    """The best guess and the interval that holds the truth. The answer is exact if `lower == upper`."""

    value: float
    lower: float
    upper: float
