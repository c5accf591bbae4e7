"""The study of benchmarks/accuracy.py on fewer seeds, with limits that allow for that."""

import pytest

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
