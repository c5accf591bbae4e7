"""The study of benchmarks/accuracy_sums.py on fewer seeds, with limits that allow for that."""

import numpy as np
import pytest
from scipy import stats

from beam_sketches import KmvSum
from beam_sketches.kmv_sum import bounds
from beam_sketches.kmv_sum.totals import Totals
from benchmarks import accuracy_sums


@pytest.mark.parametrize("case", [("lognormal", 100_000), ("5% refunds", 100_000), ("counts", 5000)], ids=str)
def test_summed_sketches_keep_their_promises(case):
    findings = list(accuracy_sums.findings(200, *case))
    assert len(findings) > 30 and [str(finding) for finding in findings if not finding.holds] == []


def test_the_study_draws_its_samples_as_hashing_does():
    random = np.random.default_rng(1)
    sums = accuracy_sums.SUMS["counts"](random, 10_000)
    drawn = [accuracy_sums.drawn_sketch(random, sums, Totals.of(sums))[0] for _ in range(300)]
    hashed = [KmvSum(accuracy_sums.K, seed).build(np.arange(len(sums)), sums) for seed in range(1, 301)]
    for figure in (lambda sketch: sketch.distinct.theta / 1, lambda sketch: sketch.having(below=5).sum().value):
        assert stats.ks_2samp(*(list(map(figure, sketches)) for sketches in (drawn, hashed))).pvalue > 0.001


def test_the_mean_of_zeros_and_ones_has_the_interval_of_clopper_and_pearson():
    found = bounds.mean_estimate(np.array([1] * 7 + [0] * 33), 1e-12, 0.9)
    assert found[1:] == pytest.approx(tuple(stats.binomtest(7, 40).proportion_ci(0.9)))


def test_a_part_of_which_nothing_was_sampled_is_not_called_empty():
    nothing = KmvSum(16).build([*range(10_000), -1], [1] * 10_000 + [500]).having(at_least=2)
    assert not len(nothing.sums)
    for (_, lower, upper), truth in (nothing.sum(), 500), (nothing.mean(), 500), (nothing.quantile(0.5), 500):
        assert lower <= truth <= upper
