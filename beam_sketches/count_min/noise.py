"""Taking the noise of collisions out of Count-Min's answers."""

import math
import statistics
from typing import Any

import numpy as np

from beam_sketches.estimate import Estimate
from beam_sketches.jit.kernels import Ints


def offsets(sorted_counters: Ints, depth: int, confidence: float) -> tuple[Any, Any]:
    """What to take off the minimum for the estimate, and for the lower end of its interval.

    The counters are those of one table, or of one table in each row.

    An item's noise in one row is distributed like a counter drawn at random (Ting, "Count-Min: Optimal
    Estimation and Tight Error Bounds using Empirical Error Distributions"). So the least of `depth` noises
    passes the counters' q-quantile with chance (1 - q)^depth.
    """

    def rank(chance: float) -> float:
        return float((1 - chance ** (1 / depth)) * sorted_counters.shape[-1])

    def counter(rank: float) -> Any:
        return sorted_counters[..., max(math.ceil(rank), 1) - 1]

    middle, high = rank(0.5), counter(rank(1 - confidence))
    # If the empty counters come within 4 standard errors of the median, most items may have no noise, and then
    # taking anything off only adds error.
    is_sparse = counter(middle - 4 * math.sqrt(middle)) == 0
    # A table is never known to be exact, so only an answer of 0 has an interval of one point.
    return np.minimum(counter(middle), high) * ~is_sparse, np.maximum(high, 1)


def join_estimate(ours: Ints, theirs: Ints, our_total: int, their_total: int, confidence: float) -> Estimate:
    """Estimate the inner product J of two frequency vectors from their tables.

    In each row the product of the tables is J plus noise that is never negative, with a mean of
    (our_total x their_total - J) / width. With the mean taken out, the variance is at most
    (F x G + J^2) / (width - 1), where F and G are the sums of squared frequencies. An end of the interval
    fails only if every row errs to the same side, which Cantelli's and Markov's inequalities bound.
    """
    depth, width = ours.shape
    pairs = our_total * their_total
    products = _row_products(ours, theirs, pairs)
    least = min(products)
    if width == 1:
        return Estimate(least / 2, 0, least)
    # Four things can fail: the two ends, and the bounds on F and G.
    row_chance = ((1 - confidence) / 4) ** (1 / depth)
    reach = math.sqrt((1 / row_chance - 1) / (width - 1))  # Cantelli's, for each unit of sqrt(F x G + J^2)
    moments = _second_moment(ours, our_total, reach) * _second_moment(theirs, their_total, reach)
    margin = math.ceil(reach * math.sqrt(moments + min(least**2, moments)))
    rows = [_without_mean(product, pairs, width) for product in products]
    lower = max(min(rows) - margin, least - math.ceil(pairs / width / row_chance), 0)
    upper = min(max(rows) + 1 + margin, least)
    # The ends cross only where one has failed, and then all that is left is what is certain.
    lower, upper = (lower, upper) if lower <= upper else (0, least)
    return Estimate(min(max(float(statistics.median(rows)), lower), upper), lower, upper)


def dot(a: Ints, b: Ints, bound: int) -> int:
    """The exact inner product, which is at most `bound`."""
    return int(a @ b if bound < 2**63 else a.astype(object) @ b.astype(object))


def _row_products(ours: Ints, theirs: Ints, pairs: int) -> list[int]:
    return [dot(a, b, pairs) for a, b in zip(ours, theirs, strict=True)]


def _without_mean(product: int, pairs: int, width: int) -> int:
    """One row's unbiased estimate, rounded down."""
    return (product * width - pairs) // (width - 1)


def _second_moment(table: Ints, total: int, reach: float) -> float:
    """An upper bound on the sum of squared frequencies F: the join of a table with itself, solved for F."""
    products = _row_products(table, table, total**2)
    share = 1 - reach * math.sqrt(2)  # some row's estimate reaches this much of F
    highest = _without_mean(max(products), total**2, table.shape[1]) + 1
    return min(min(products), highest / share if share > 0 else math.inf)
