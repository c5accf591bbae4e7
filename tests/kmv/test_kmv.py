import collections
import heapq
import math
import struct

import mmh3
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from beam_sketches import IncompatibleSketches, Kmv, SketchError, from_bytes
from beam_sketches.kmv.hashing import spread

M = 2**63 - 1


def g(item):
    return mmh3.hash64(struct.pack("<q", item), 9001, signed=False)[0] >> 1


def nine_steps(stream, k):
    """The textbook algorithm. Returns the hashes that it keeps and its estimate."""
    heap, members = [], set()
    for item in stream:
        if g(item) in members:
            continue
        members.add(g(item))
        heapq.heappush(heap, -g(item))
        if len(heap) > k:
            members.remove(-heapq.heappop(heap))
    return sorted(members), k * M / -heap[0]


@pytest.mark.parametrize(("k", "distinct"), [(1, 50), (16, 17), (16, 5000), (4096, 4097), (4096, 60_000)])
def test_it_keeps_the_same_hashes_as_the_heap_algorithm(k, distinct):
    stream = np.random.default_rng(k).permutation(np.arange(2 * distinct) % distinct).tolist()
    sketch = Kmv(k).build(stream)
    assert sketch.hashes.tolist() == nine_steps(stream, k)[0]
    # Theta is the next hash, and the estimate is the textbook's for one more hash, with its bias taken out.
    one_more, biased = nine_steps(stream, k + 1)
    assert sketch.theta == one_more[-1]
    assert sketch.estimate().value == pytest.approx(biased * k / (k + 1))


@pytest.mark.parametrize("distinct", [0, 1, 63, 64])
def test_it_is_exact_up_to_k(distinct):
    sketch = Kmv(64).build(list(range(distinct)) * 3)
    assert sketch.is_exact
    assert sketch.estimate() == (distinct, distinct, distinct)


def test_past_k_it_says_that_it_is_not_exact():
    sketch = Kmv(64).build(range(65))
    assert not sketch.is_exact
    assert sketch.estimate().lower <= 65 <= sketch.estimate().upper > sketch.estimate().lower


def test_more_confidence_is_a_wider_interval():
    sketch = Kmv().build(range(100_000))
    assert sketch.estimate(0.999).lower < sketch.estimate().lower < sketch.estimate(0.5).lower
    with pytest.raises(SketchError, match="confidence"):
        sketch.estimate(95)


def test_a_sketch_cannot_be_changed():
    for sketch in (Kmv().build([1, 2]), Kmv().build(range(9999)), Kmv().build([1]) | Kmv().build([2])):
        with pytest.raises(ValueError, match="read-only"):
            sketch.hashes[0] = 1
        with pytest.raises(AttributeError):
            sketch.theta = 1


SETS = st.sets(st.integers(0, 60))
SIZES = st.sampled_from([4, 16, 100])


@given(SETS, SETS, SIZES, SIZES)
def test_set_operations_keep_the_hashes_of_the_true_result_below_the_smaller_theta(a, b, our_k, their_k):
    ours, theirs = Kmv(our_k).build(a), Kmv(their_k).build(b)
    for result, truth in [(ours | theirs, a | b), (ours & theirs, a & b), (ours - theirs, a - b)]:
        assert result.hashes.tolist() == sorted(h for h in map(g, truth) if h < result.theta)
        assert result.theta == min(ours.theta, theirs.theta) or not (a and b)
        assert from_bytes(result.to_bytes()) == result
    if ours.is_exact and theirs.is_exact:
        assert ours.jaccard(theirs) == (len(a & b) / len(a | b) if a | b else 1,) * 3


@pytest.mark.parametrize("size", [7, 8, 9, 64, 3000])
def test_set_operations_on_exact_sketches_of_very_different_sizes(size):
    a, b = set(range(0, 3 * size, 3)), set(range(0, 4000, 2))
    for x, y in [(a, b), (b, a), (a, a)]:
        ours, theirs = Kmv(9999).build(x), Kmv(9999).build(y)
        assert [ours | theirs, ours & theirs, ours - theirs] == [Kmv(9999).build(z) for z in (x | y, x & y, x - y)]


def test_a_tiny_overlap_of_huge_sets_is_not_a_confident_zero():
    a, b = Kmv().build(np.arange(2_000_000)), Kmv().build(np.arange(1_999_990, 4_000_000))
    value, lower, upper = (a & b).estimate()
    assert (value, lower) == (0, 0)
    assert 1000 < upper < 3000
    assert a.jaccard(b).upper > 10 / 4_000_000


def test_merge_trims_a_union_and_a_smaller_k_widens_the_interval():
    a, b = Kmv(256).build(range(9000)), Kmv(256).build(range(5000, 15_000))
    assert len((a | b).hashes) > 256
    assert Kmv(256).merge([a | b]) == Kmv(256).build(range(15_000)) == Kmv(256).merge([Kmv().build(range(15_000))])
    full, mixed = Kmv().build(range(15_000)).estimate(), Kmv().merge([Kmv().build(range(9000)), b]).estimate()
    assert mixed.lower < 15_000 < mixed.upper
    assert mixed.upper - mixed.lower > 3 * (full.upper - full.lower)


def test_a_stored_sketch_loads_without_its_seed_and_merges_with_no_other():
    stored = from_bytes(Kmv(seed=7).build([1, 2]).to_bytes())
    assert Kmv(seed=7).merge([stored]).estimate().value == 2
    with pytest.raises(IncompatibleSketches, match=r"seed 9001.*a seed whose hash"):
        Kmv().merge([stored])
    with pytest.raises(IncompatibleSketches, match=r"seed 7.*seed 9001"):
        Kmv(seed=7).build([1]) | Kmv().build([1])


def test_two_seeds_with_one_seed_hash_are_still_told_apart():
    seeds = collections.defaultdict(list)
    for seed in range(1000):
        seeds[mmh3.hash64(struct.pack("<Q", seed), 0, signed=False)[0] & 0xFFFF].append(seed)
    first, second = max(seeds.values(), key=len)[:2]
    with pytest.raises(IncompatibleSketches, match="seed"):
        Kmv(seed=first).build([1]) | Kmv(seed=second).build([1])


def test_pairwise_sketches_never_merge_with_others():
    pairwise = Kmv(pairwise=True).build([1])
    for other in (pairwise, from_bytes(pairwise.to_bytes())):
        with pytest.raises(IncompatibleSketches, match="pairwise"):
            Kmv().build([1]) | other


@pytest.mark.parametrize("other", [1, 2**32, 2**63])
def test_the_pairwise_function_sends_two_hashes_to_independent_places(other):
    """Over seeds, and on the hashes that are hardest for multiply-shift, both at the top and at the bottom."""
    values = np.array([spread(np.array([0, other], np.uint64), seed, True) for seed in range(4000)])
    for cells in (values >> 61, (values >> 29) & 7, values & 7):
        assert stats.chisquare(np.bincount((cells[:, 0] * 8 + cells[:, 1]).astype(int), minlength=64)).pvalue > 0.001


def test_for_error_with_pairwise_takes_chebyshevs_k():
    assert Kmv.for_error(0.1, 0.05, pairwise=True) == Kmv(4000, pairwise=True)
    assert Kmv.for_error(0.03, 0.01, pairwise=True).k == math.ceil(2 / (0.01 * 0.03**2))


@pytest.mark.parametrize(
    ("make", "error", "complaint"),
    [
        (lambda: Kmv(0), SketchError, "k must be from 1 to 67,108,864"),
        (lambda: Kmv(2**26 + 1), SketchError, "k must be"),
        (lambda: Kmv(16.0), TypeError, "k must be an integer"),
        (lambda: Kmv(seed=-1), SketchError, "seed"),
        (lambda: Kmv(seed=50541), SketchError, "hash is 0"),
        (lambda: Kmv.for_error(0), SketchError, "epsilon"),
        (lambda: Kmv.for_error(0.1, 1), SketchError, "delta"),
        (lambda: Kmv.for_error(1e-6), SketchError, "limit"),
        (lambda: Kmv.for_error(1e-300, pairwise=True), SketchError, "limit"),
        (lambda: Kmv().build([1], [1]), TypeError, "no weights"),
    ],
)
def test_a_bad_spec_is_refused_when_it_is_made(make, error, complaint):
    with pytest.raises(error, match=complaint):
        make()


@pytest.mark.parametrize("k", [50, 4096])
@pytest.mark.parametrize("step", [0, 7, 3000, 10**6], ids="each starts {} on".format)
def test_merging_many_keeps_the_smallest_of_all_their_hashes(k, step):
    random, spec = np.random.default_rng(step), Kmv(k)
    sizes = random.choice([0, 1, 5, 700, 6000, 60_000], 700, p=[0.1, 0.1, 0.1, 0.2, 0.49, 0.01])
    parts = [Kmv(random.choice([k, 2 * k])).build(np.arange(size) + i * step) for i, size in enumerate(sizes)]
    theta = min(part.theta for part in parts)
    hashes = sorted({value for part in parts for value in part.hashes[part.hashes < theta].tolist()})
    merged = spec.merge(parts)
    assert (merged.hashes.tolist(), merged.theta) == (hashes[:k], [*hashes, theta][k])
