"""Intervals and sizes from the exact distributions.

Each of N distinct items hashes below theta with chance p, so the number kept is binomial. An interval is
the set of N under which that number is in neither tail (Clopper and Pearson). The same rule serves a sketch
and the result of a set operation, and it gives a wide interval, not 0, when nothing was kept.
"""

import bisect
import math
from typing import Any

import numpy as np

from beam_sketches.estimate import Estimate
from beam_sketches.jit.kernels import Floats, Ints, Words
from beam_sketches.kmv.hashing import MAX_THETA

_BELOW_ONE = math.nextafter(1, 0)  # 1 - tail can round to 1, which has no quantile


def count_estimate(kept: int, p: float, confidence: float) -> Estimate:
    return Estimate(*map(float, _count_bounds(np.float64(kept), np.float64(p), confidence)))


def count_estimates(kept: Ints, thetas: Words, confidence: float) -> tuple[Floats, Floats, Floats]:
    """`count_estimate` for each row, or the count itself where theta says that it is exact."""
    figures, rough = np.tile(kept.astype(np.float64), (3, 1)), np.flatnonzero(thetas < MAX_THETA)
    if len(rough):
        figures[:, rough] = _count_bounds(figures[0, rough], thetas[rough] / float(MAX_THETA), confidence)
    return figures[0], figures[1], figures[2]


def share_estimate(hits: int, sample: int, confidence: float) -> Estimate:
    """The share of a set that has some property, from a uniform sample of it."""
    return Estimate(*map(float, _share_bounds(np.int64(hits), np.int64(sample), confidence)))


def share_estimates(hits: Ints, sample: Ints, thetas: Words, confidence: float) -> tuple[Floats, Floats, Floats]:
    """`share_estimate` for each row. Where theta says that the sample is the whole set, the share is exact."""
    figures, rough = np.tile(np.where(sample, hits / np.maximum(sample, 1), 1), (3, 1)), thetas < MAX_THETA
    if rough.any():
        figures[:, rough] = _share_bounds(hits[rough], sample[rough], confidence)
    return figures[0], figures[1], figures[2]


def _count_bounds(kept: Any, p: Any, confidence: float) -> tuple[Any, Any, Any]:
    from scipy.special import btdtrib  # solves I_p(a, b) = chance for b

    tail, value = (1 - confidence) / 2, kept / p
    # P(Binomial(N, p) >= kept) = I_p(kept, N - kept + 1). Where p is 1 or nothing was kept, fmax skips the NaN.
    p = np.where(p < 1, p, np.nan)
    lower = np.ceil(kept - 1 + btdtrib(np.where(kept, kept, np.nan), tail, p))
    upper = np.floor(kept + btdtrib(kept + 1, min(1 - tail, _BELOW_ONE), p))
    return value, np.minimum(np.fmax(lower, kept), value), np.maximum(np.fmax(upper, kept + 1), value)


def _share_bounds(hits: Any, sample: Any, confidence: float) -> tuple[Any, Any, Any]:
    from scipy.special import betaincinv

    tail = (1 - confidence) / 2
    lower = np.where(hits, betaincinv(hits, sample - hits + 1, tail), 0)
    upper = np.where(hits < sample, betaincinv(hits + 1, sample - hits, 1 - tail), 1)
    return hits / np.maximum(sample, 1), lower, upper


def smallest_k(epsilon: float, delta: float, limit: int) -> int:
    """The smallest k that keeps the promise for any N, or `limit + 1`."""
    from scipy.special import gammainc, gammaincc

    def is_enough(k: int) -> bool:
        # The error is widest as N grows, when estimate / N tends to k / Gamma(k + 1).
        return bool(gammainc(k + 1, k / (1 + epsilon)) + gammaincc(k + 1, k / (1 - epsilon)) <= delta)

    return 1 + bisect.bisect_left(range(1, limit + 1), True, key=is_enough)
