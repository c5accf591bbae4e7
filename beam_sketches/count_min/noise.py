"""Taking the noise of collisions out of Count-Min's answers."""

import math

import numpy as np

from beam_sketches.estimate import Estimate
from beam_sketches.kernels import Ints


def offsets(sorted_counters: Ints, depth: int, confidence: float) -> tuple[int, int]:
    """What to take off the minimum for the estimate, and for the lower end of its interval.

    An item's noise in one row is distributed like a counter drawn at random (Ting, "Count-Min: Optimal
    Estimation and Tight Error Bounds using Empirical Error Distributions"). So the least of `depth` noises
    passes the counters' q-quantile with chance (1 - q)^depth.
    """

    def passed_with(chance: float) -> int:
        rank = math.ceil((1 - chance ** (1 / depth)) * len(sorted_counters))
        return int(sorted_counters[max(rank, 1) - 1])

    median, high = passed_with(0.5), passed_with(1 - confidence)
    return min(median, high), high


def join_estimate(ours: Ints, theirs: Ints, our_total: int, their_total: int, confidence: float) -> Estimate:
    """Estimate the inner product of two frequency vectors from their tables.

    In each row the product of the tables is the truth plus noise that is never negative, with a mean of at
    most our_total x their_total / width. The least row is a certain upper end. For the lower end, all rows
    must be noisy at once, which Markov's and Cantelli's inequalities bound.
    """
    depth, width = ours.shape
    products = [dot(a, b, our_total * their_total) for a, b in zip(ours, theirs, strict=True)]
    upper, mean = min(products), our_total * their_total / width
    if width == 1:
        return Estimate(upper / 2, 0, upper)
    row_chance = (1 - confidence) ** (1 / depth)
    variance = 2 * _second_moment(ours) * _second_moment(theirs) / width
    noise = min(mean / row_chance, mean + math.sqrt(variance * (1 / row_chance - 1)))
    lower = max(upper - math.ceil(noise), 0)
    value = (float(np.median(np.array(products, np.float64))) - mean) / (1 - 1 / width)
    return Estimate(min(max(value, lower), upper), lower, upper)


def dot(a: Ints, b: Ints, bound: int) -> int:
    """The exact inner product, which is at most `bound`."""
    return int(a @ b if bound < 2**63 else a.astype(object) @ b.astype(object))


def _second_moment(table: Ints) -> float:
    """The sum of squared frequencies: each row's scatter estimates it without bias. Takes the largest."""
    width = table.shape[1]
    return float(table.var(axis=1).max() * width / (1 - 1 / width))
