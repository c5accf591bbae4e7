"""A Misra-Gries summary.

Cutting takes the (capacity + 1)-th largest count off every count and drops the items left with none. Each cut
removes at least capacity + 1 times its size from the total, so the cuts sum to total / (capacity + 1) at most,
and that sum, the threshold, is the most that any item has lost. Summaries merge by adding and cutting.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from beam_sketches.jit.kernels import Ints, Words, kernel


class Candidates(NamedTuple):
    """Items by rising hash. Each one's true weight lies from `seen` to `counts + threshold`."""

    hashes: Words
    counts: Ints  # after the cuts
    seen: Ints  # the weight that came while the item was a candidate
    values: Sequence[Any]
    threshold: int


@kernel
def find_cut(counts: Ints, capacity: int) -> int:
    """The smallest amount that at most `capacity` counts pass. Bisection by vector counts beats a selection."""
    low, high = -1, 0
    while True:  # cuts are mostly tiny, so widen from below
        above = 0
        for i in range(len(counts)):
            above += counts[i] > high
        if above <= capacity:
            break
        low, high = high, 2 * high + 1
    while high - 1 > low:
        middle, above = low + (high - low) // 2, 0
        for i in range(len(counts)):
            above += counts[i] > middle
        low, high = (low, middle) if above <= capacity else (middle, high)
    return high
