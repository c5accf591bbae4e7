"""The interval solver against bisection on the binomial distribution itself."""

import math
import struct
from fractions import Fraction

import numpy as np
import pytest
from scipy import special, stats

from beam_sketches import Kmv, from_bytes
from beam_sketches.kmv import bounds

MAX_THETA = 2**63 - 1
CONFIDENCES = [1e-300, 0.5, 0.95, 1 - 1e-9]


def first(condition, low):
    """The least whole number from `low` up that meets a condition which then stays true."""
    high = low + 1
    while not condition(high):
        high += high - low
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if condition(middle) else (middle + 1, high)
    return low


@pytest.mark.parametrize("confidence", CONFIDENCES)
@pytest.mark.parametrize(
    ("kept", "theta"),
    [
        (kept, theta)
        for kept in (0, 1, 2, 4096, 2**26)
        for theta in (1, 2**27, 2**50, 2**62, MAX_THETA - 2**40, MAX_THETA - 2000, MAX_THETA - 1)
        if kept < theta
    ],
)
def test_the_interval_is_the_sizes_under_which_the_count_is_in_neither_tail(kept, theta, confidence):
    p, tail = theta / MAX_THETA, (1 - confidence) / 2
    # P(Binomial(n, p) >= kept) and P(Binomial(n, p) <= kept), for an n that may pass int64
    lower = first(lambda n: not kept or special.betainc(kept, float(n - kept + 1), p) >= tail, kept)
    upper = first(lambda n: special.betaincc(kept + 1, float(n - kept), p) < tail, kept + 1) - 1
    expected = kept / p, min(lower, kept / p), max(upper, kept + 1, kept / p)
    slack = 1 if tail == 0.5 and p == 0.5 else 0  # a chance that equals the tail may round either way
    assert bounds.count_estimate(kept, p, confidence) == pytest.approx(expected, rel=1e-7, abs=slack)


def test_a_column_of_thetas_gives_the_rates_that_python_would():
    rng = np.random.default_rng(0)
    thetas = [
        1,
        2**53 - 1,
        2**53,
        2**53 + 1,
        MAX_THETA,
        *(rng.integers(2**62, MAX_THETA, 6000) >> np.arange(6000) % 12),
    ]
    assert bounds.rates_of(np.array(thetas, np.uint64)).tolist() == [int(theta) / MAX_THETA for theta in thetas]


def counts_and_rates(rows):
    """Counts from 0 to a million, and rates from next to nothing up to 1, many of them where the guess is weakest."""
    rng = np.random.default_rng(0)
    kept = (2 ** (20 * rng.random(rows) ** 2)).astype(np.int64) - 1
    rates = [2 ** rng.uniform(-60, 0, rows), rng.random(rows), 1 - 2 ** rng.uniform(-60, -1, rows), np.full(rows, 0.5)]
    return kept, np.choose(rng.choice(4, rows, p=[0.3, 0.55, 0.1, 0.05]), rates)


@pytest.mark.parametrize("confidence", [*CONFIDENCES, 0.99, math.nextafter(1, 0)])
@pytest.mark.filterwarnings("error")
def test_a_column_has_the_very_intervals_of_its_rows(confidence):
    kept, p = counts_and_rates(4000)
    kept[:1500] = 16 + np.arange(1500) % 2  # Full sketches all have one count.
    expected = [list(bounds.count_estimate(*row, confidence)) for row in zip(kept.tolist(), p.tolist(), strict=True)]
    assert np.transpose(bounds.sampled_counts(kept, p, confidence)).tolist() == expected


@pytest.mark.parametrize("chance", [1e-16, 1e-6, 0.005, 0.025, 0.25, 0.5, 0.75, 0.975, 1 - 1e-6, 1 - 1e-16])
def test_the_closed_form_errs_by_well_under_its_stated_doubt(chance):
    kept, p = counts_and_rates(4000)
    usable = (kept < 2**17) & (p < 1)
    a, p = kept[usable] + 1, p[usable]
    guess, doubt = bounds.guess_second_shapes(a, chance, p)
    is_used = doubt < 0.5
    assert is_used.mean() > 0.1
    assert (np.abs(guess - special.btdtrib(a, chance, p)) <= doubt / 1.5)[is_used].all()


@pytest.mark.parametrize("kept", [0, 1, 5])
def test_small_intervals_agree_with_exact_fractions(kept):
    def at_most(count, n):
        return sum(math.comb(n, i) * Fraction(9 ** (n - i), 10**n) for i in range(min(count, n) + 1))

    sizes = [n for n in range(200) if at_most(kept, n) >= 0.025 and 1 - at_most(kept - 1, n) >= 0.025]
    assert bounds.count_estimate(kept, 0.1, 0.95)[1:] == (sizes[0], sizes[-1])


@pytest.mark.parametrize("theta", [1, 2**62, MAX_THETA - 1])
def test_intervals_widen_with_confidence_to_its_very_end(theta):
    sketch = from_bytes(struct.pack("<6BHI4xQ", 3, 3, 3, 0, 0, 0x1A, 0x93CC, 0, theta))
    uppers = [sketch.estimate(confidence).upper for confidence in (*CONFIDENCES, math.nextafter(1, 0))]
    assert uppers == sorted(uppers)
    assert uppers[0] >= 1 and uppers[-1] < math.inf


@pytest.mark.parametrize(("hits", "sample"), [(0, 1), (1, 1), (0, 4096), (3, 10), (4096, 4096), (1, 2**26)])
def test_a_share_has_the_exact_binomial_interval(hits, sample):
    expected = stats.binomtest(hits, sample).proportion_ci(0.95, "exact")
    assert bounds.share_estimate(hits, sample, 0.95) == pytest.approx((hits / sample, *expected), abs=1e-11)


def test_no_sample_says_nothing_of_a_share():
    assert bounds.share_estimate(0, 0, 0.95)[1:] == (0, 1)


@pytest.mark.parametrize(("epsilon", "delta"), [(0.9, 0.5), (0.5, 0.2), (0.1, 1e-9), (0.02, 0.05), (0.001, 0.01)])
def test_for_error_takes_the_least_k_that_serves_every_size(epsilon, delta):
    def failure(k, size):
        theta = stats.beta(k + 1, size - k)  # the (k + 1)-th smallest of `size` uniform numbers
        return theta.cdf(k / size / (1 + epsilon)) + theta.sf(k / size / (1 - epsilon))

    k = Kmv.for_error(epsilon, delta).k
    assert all(failure(k, size) <= delta for size in (k + 1, 2 * k, 10 * k, 10**6 * k))
    assert k == 1 or failure(k - 1, 10**9 * k) > delta
