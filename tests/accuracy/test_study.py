"""The study of benchmarks/accuracy.py on fewer seeds, with limits that allow for that."""

import numpy as np
import pytest
from scipy import stats

from beam_sketches import Estimate
from benchmarks import accuracy

SEEDS = 300


def broken(findings):
    findings = list(findings)
    assert findings
    return [str(finding) for finding in findings if not finding.holds]


@pytest.mark.parametrize(
    ("k", "size", "pairwise"),
    [(16, 17, False), (16, 16_000, False), (256, 2560, True), (4096, 4097, False), (4096, 40_960, False)],
)
def test_kmv_and_its_set_algebra_keep_their_promises(k, size, pairwise):
    assert not broken(accuracy.kmv_findings(SEEDS, k, size, pairwise))


@pytest.mark.parametrize(
    "case",
    [
        ((4096, 4096), (100_000, 5_000_000), 95_000),
        ((1024, 1024), (512, 25_600), 487),
        ((4096, 256), (100_000, 100_000), 100_000),
        ((4096, 4096), (100_000, 200_000), 50_000),
        ((256, 256), (6400, 320_000), 640),
        ((256, 256), (6400, 320_000), 0),
        ((256, 256), (128, 128_000), 127),
        ((256, 4096), (257, 257), 245),
        ((256, 4096), (512, 5120), 1),
        ((16, 16), (400, 800), 200),
    ],
    ids=str,
)
def test_overlaps_and_shares_keep_their_promises(case):
    assert not broken(accuracy.overlap_findings(2000, *case))


@pytest.mark.parametrize("shared", [0, 20, 190])
def test_overlaps_of_results_of_set_operations_keep_their_promises(shared):
    assert not broken(accuracy.overlap_findings(SEEDS, (32, 32), (200, 1000), shared, accuracy.combined_pairs))


@pytest.mark.parametrize("case", [((16, 16), (60, 50), 45), ((16, 8), (12, 90), 6), ((8, 32), (40, 30), 20)], ids=str)
def test_the_study_draws_its_counts_as_real_sketches_give_them(case):
    drawn, hashed = accuracy.drawn_pairs(20_000, *case), accuracy.hashed_pairs(1000, *case)
    for ours, theirs in zip((*drawn, drawn.overlaps(0.95)[0]), (*hashed, hashed.overlaps(0.95)[0]), strict=True):
        assert stats.ks_2samp(ours / 1, theirs / 1, method="asymp").pvalue > 0.001
    ties = [np.mean(pairs.our_thetas == pairs.their_thetas) for pairs in (drawn, hashed)]
    assert ties[0] == pytest.approx(ties[1], abs=0.05)


@pytest.mark.parametrize("promise", [(0.5, 0.2), (0.1, 0.05), (0.2, 0.1, True)])
def test_kmv_for_error_keeps_its_promise(promise):
    assert not broken(accuracy.kmv_for_error_findings(1000, *promise))


@pytest.mark.parametrize(
    ("width", "depth", "stream"),
    [(*shape, stream) for shape in ((4, 1), (64, 1), (64, 7)) for stream in accuracy.streams(*shape)],
)
def test_count_min_and_its_joins_keep_their_promises(width, depth, stream):
    assert not broken(accuracy.count_min_findings(SEEDS, width, depth, stream))


@pytest.mark.parametrize("promise", [(0.01, 0.5), (0.01, 0.01)])
def test_count_min_for_error_keeps_its_promise(promise):
    assert not broken(accuracy.count_min_for_error_findings(SEEDS, *promise))


def test_the_study_notices_intervals_that_are_too_narrow(monkeypatch):
    def narrow(kept, p, confidence):
        return Estimate(kept / p, (kept - kept**0.5) / p, (kept + kept**0.5) / p)

    monkeypatch.setattr("beam_sketches.kmv.bounds.count_estimate", narrow)
    assert broken(accuracy.kmv_findings(100, 16, 1600))
