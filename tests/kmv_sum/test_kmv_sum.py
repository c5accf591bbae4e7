"""A summed sketch against a `Counter`, and against the KMV sketch of the same items."""

import collections
import math
import pickle
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_sketches import CountMin, IncompatibleSketches, Kmv, KmvSum, SketchError, from_bytes

MOST = 2**63 - 1
WEIGHT = st.sampled_from([None, 0, 1, -1, 7, -300, 2**40, -(2**55)])
ROWS = st.lists(st.tuples(st.none() | st.integers(0, 40), WEIGHT), max_size=80)


def built(spec, rows):
    return spec.build([item for item, _ in rows], [weight for _, weight in rows])


def sums_of(rows):
    sums = collections.Counter()
    for item, weight in rows:
        if item is not None:
            sums[item] += weight or 0
    return sums


def assert_samples(sketch, sums):
    """It has just the items below its theta, each with its whole sum."""
    by_hash = {Kmv().build([item]).hashes.item(): total for item, total in sums.items()}
    expected = sorted(entry for entry in by_hash.items() if entry[0] < sketch.distinct.theta)
    assert list(zip(sketch.distinct.hashes.tolist(), sketch.sums.tolist(), strict=True)) == expected
    assert from_bytes(sketch.to_bytes()) == pickle.loads(pickle.dumps(sketch)) == sketch


def exactly(value):
    return value, value, value


@given(ROWS, st.sampled_from([1, 8, 100]))
def test_it_is_the_kmv_sketch_with_each_items_sum_and_the_exact_total(rows, k):
    sketch, sums = built(KmvSum(k), rows), sums_of(rows)
    assert sketch.distinct == Kmv(k).build(list(sums)) and sketch.distinct.spec == Kmv(k)
    assert sketch.sum() == exactly(sum(sums.values()))
    assert_samples(sketch, sums)


@given(ROWS, st.sampled_from([KmvSum(8), KmvSum(8, decimals=1)]), st.randoms(use_true_random=True))
def test_any_split_and_order_of_weighted_rows_gives_the_same_bytes(rows, spec, choose):
    accumulators = [spec.accumulator() for _ in range(3)]
    for item, weight in choose.sample(rows, len(rows)):
        choose.choice(accumulators).add(item, weight)
    assert spec.merge(each.result().to_bytes() for each in accumulators).to_bytes() == built(spec, rows).to_bytes()


@pytest.mark.parametrize("distinct", [50, 4097, 200_000])
def test_a_large_column_has_the_sums_that_numpy_gives(distinct):
    random = np.random.default_rng(distinct)
    items, cents = random.integers(0, distinct, 600_000), random.integers(-500, 9000, 600_000)
    sketch, sums = KmvSum(decimals=2).build(items, cents / 100), np.bincount(items, cents).astype(np.int64)
    present = np.unique(items)
    hashes = Kmv().algorithm.batch(present, None).hashes >> np.uint64(1)
    assert sketch.sums.tolist() == (sums[present[hashes.argsort()[:4096]]] / 100).tolist()
    assert sketch.sum() == exactly(cents.sum() / 100)


@given(ROWS, ROWS, st.sampled_from([4, 100]), st.sampled_from([6, 100]))
def test_set_algebra_keeps_the_right_items_and_sums(our_rows, their_rows, our_k, their_k):
    a, b, ours, theirs = (
        built(KmvSum(our_k), our_rows),
        built(KmvSum(their_k), their_rows),
        *map(sums_of, (our_rows, their_rows)),
    )
    cases = [
        (a | b, sums_of(our_rows + their_rows)),
        (a & b, {item: total for item, total in ours.items() if item in theirs}),
        (a - b.distinct, {item: total for item, total in ours.items() if item not in theirs}),
        (a.having(0, 8), {item: total for item, total in ours.items() if 0 <= total < 8}),
        (a.having(below=1) & b, {item: total for item, total in ours.items() if total < 1 and item in theirs}),
    ]
    for sketch, sums in cases:
        assert_samples(sketch, sums)
        assert not sketch.is_exact or sketch.sum() == exactly(sum(sums.values()))
    assert (a | b).sum() == exactly(sum(ours.values()) + sum(theirs.values()))


def test_exact_answers_are_those_of_numpy_in_the_weights_unit():
    spent = np.array([22.96, 0.1, 0.2, -5, 0, 100, 0.3, 7, 7, 1.005])
    sketch, spent = KmvSum(decimals=2).build(np.arange(10), spent), np.append(spent[:-1], 1.01)
    assert sketch.sum() == exactly(133.57) and sketch.mean() == pytest.approx(exactly(13.357))
    for q in (0, 0.1, 0.25, 0.5, 0.9, 1):
        assert sketch.quantile(q) == exactly(np.quantile(spent, q, method="inverted_cdf"))
    edges = [-math.inf, 0, 0.3, 0.301, Decimal(7), 1e30]
    assert sketch.histogram(edges) == [exactly(n) for n in np.histogram(spent, [*map(float, edges), math.inf])[0]]
    assert sketch.having(0.1, 0.3).sum() == exactly(0.3)
    assert all(map(math.isnan, sketch.having(1000).mean() + sketch.having(1000).quantile(0.5)))


def test_a_row_without_a_weight_weighs_one_whatever_the_decimals():
    for spec in KmvSum(decimals=2), CountMin(decimals=2):
        accumulator = spec.accumulator()
        for row in ("a",), ("b", 0.5), ("a",), ("b", 2):
            accumulator.add(*row)
        accumulator.update(iter([np.array(["a"])]))
        assert accumulator.result() == spec.build(["a", "a", "a", "b"], ["1", 1, 1.0, Decimal("2.5")])


@pytest.mark.parametrize("k", [1, 4096])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_sum_that_could_overflow_in_some_order_is_an_error_that_changes_nothing(k, sign):
    spec, items, weights = KmvSum(k), [1, 2, 1], [sign * 2**62, -sign * (2**62 - 2), sign]
    full, accumulator = spec.build(items, weights), spec.accumulator()
    assert full.sum() == exactly(3 * sign) and full == spec.build(items[::-1], weights[::-1])
    for row in zip(items, weights, strict=True):
        accumulator.add(*row)
    for call in (
        lambda: accumulator.add(1, -sign),
        lambda: accumulator.add(3),
        lambda: accumulator.update(range(100_000), [0] * 99_999 + [-1]),
        lambda: accumulator.merge(spec.build([1], [-1])),
        lambda: full | spec.build([1], [-1]),
        lambda: spec.build([1] * 4, np.array([2**62, -(2**62)] * 2)),
    ):
        with pytest.raises(SketchError, match="total weight"):
            call()
    assert accumulator.result() == full
    assert spec.build([1], [sign * MOST]).sums.tolist() == [sign * MOST]
    with pytest.raises(SketchError, match="a weight must be"):
        spec.build([1], pa.array([-(2**63)]))


def test_a_part_of_a_stream_never_claims_the_exact_total():
    spec = KmvSum(256)
    whole = spec.build(np.arange(20_000) % 5000, np.arange(20_000) % 5)
    part = whole.having(at_least=8)
    for sketch in part, spec.merge([part]), part | spec.build([-1], [0]), from_bytes(part.to_tuple_bytes()):
        assert sketch.sum().lower < 36_000 < sketch.sum().upper
    assert part.sum().upper <= whole.sum().value == 40_000


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda s: s | KmvSum(decimals=1).build([1]), IncompatibleSketches, "decimals: 0 and 1"),
        (lambda s: KmvSum(decimals=2).merge([s.to_bytes()]), IncompatibleSketches, "decimals: 2 and 0"),
        (lambda s: KmvSum(seed=1).merge([s]), IncompatibleSketches, "seed"),
        (lambda s: s & Kmv(seed=1).build([1]), IncompatibleSketches, "seed"),
        (lambda s: s - Kmv().build(["1"]), IncompatibleSketches, "text"),
        (lambda s: s | s.distinct, IncompatibleSketches, "sums to add"),
        (lambda s: s.distinct & s, IncompatibleSketches, r"Use its \.distinct"),
        (lambda s: s.histogram([2, 1]), SketchError, "edges="),
        (lambda s: s.histogram([]), SketchError, "edges="),
        (lambda s: s.histogram(5), TypeError, "edges="),
        (lambda s: s.having(math.nan), SketchError, "at_least="),
        (lambda s: s.having(below="3"), TypeError, "below="),
        (lambda s: s.quantile(50), SketchError, "median is 0.5"),
        (lambda s: s.sum(95), SketchError, "confidence"),
        (lambda s: KmvSum(decimals=13), SketchError, "decimals"),
        (lambda s: KmvSum().build([1], [22.96]), SketchError, "decimals="),
    ],
)
def test_bad_questions_are_refused_with_their_cause(call, error, words):
    with pytest.raises(error, match=words):
        call(KmvSum().build([1, 2]))
