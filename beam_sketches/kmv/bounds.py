"""Intervals and sizes from the exact distributions.

Each of N distinct items hashes below theta with chance p, so the number kept is binomial. An interval is
the set of N under which that number is in neither tail (Clopper and Pearson). The same rule serves a sketch
and the result of a set operation, and it gives a wide interval, not 0, when nothing was kept.
"""

import bisect
import math

from beam_sketches.estimate import Estimate

_BELOW_ONE = math.nextafter(1, 0)  # 1 - tail can round to 1, which has no quantile


def count_estimate(kept: int, p: float, confidence: float) -> Estimate:
    from scipy.special import btdtrib  # solves I_p(a, b) = chance for b

    tail, value = (1 - confidence) / 2, kept / p
    # P(Binomial(N, p) >= kept) = I_p(kept, N - kept + 1)
    lower = math.ceil(kept - 1 + btdtrib(kept, tail, p)) if kept and p < 1 else kept
    upper = math.floor(kept + btdtrib(kept + 1, min(1 - tail, _BELOW_ONE), p)) if p < 1 else kept
    return Estimate(value, min(float(max(lower, kept)), value), max(float(max(upper, kept + 1)), value))


def share_estimate(hits: int, sample: int, confidence: float) -> Estimate:
    """The share of a set that has some property, from a uniform sample of it."""
    from scipy.special import betaincinv

    tail = (1 - confidence) / 2
    lower = betaincinv(hits, sample - hits + 1, tail) if hits else 0
    upper = betaincinv(hits + 1, sample - hits, 1 - tail) if hits < sample else 1
    return Estimate(hits / max(sample, 1), float(lower), float(upper))


def smallest_k(epsilon: float, delta: float, limit: int) -> int:
    """The smallest k that keeps the promise for any N, or `limit + 1`."""
    from scipy.special import gammainc, gammaincc

    def is_enough(k: int) -> bool:
        # The error is widest as N grows, when estimate / N tends to k / Gamma(k + 1).
        return bool(gammainc(k + 1, k / (1 + epsilon)) + gammaincc(k + 1, k / (1 - epsilon)) <= delta)

    return 1 + bisect.bisect_left(range(1, limit + 1), True, key=is_enough)
