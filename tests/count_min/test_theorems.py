"""The two theorems of Count-Min. They read the table, since a small sketch answers exactly."""

import collections
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_sketches import CountMin

PRIME = 5


def from_table(sketch, item):
    """The textbook query. The sketch of the item alone shows which counters are its own."""
    return int(sketch.table[sketch.spec.build([item]).table > 0].min())


@given(
    st.lists(st.tuples(st.integers(0, 50), st.integers(0, 2**40))), st.integers(1, 9), st.integers(1, 4), st.integers(0)
)
def test_no_answer_is_below_the_true_weight(stream, width, depth, seed):
    truth = collections.Counter()
    for item, weight in stream:
        truth[item] += weight
    sketch = CountMin(width, depth, seed % 2**64).build([s[0] for s in stream], [s[1] for s in stream])
    assert sketch.table.sum(axis=1).tolist() == [sketch.total] * depth == [truth.total()] * depth
    for item in range(51):
        assert truth[item] <= sketch.query(item) <= from_table(sketch, item)
        assert sketch.is_exact or sketch.query(item) == from_table(sketch, item)


def dot_product_family(row_seed, hashes, width):
    """Two-universal on hashes that differ mod 25: seed = (a, b) and hash = (x, y) in base 5 give ax + by mod 5."""
    return ((row_seed % PRIME) * (hashes % PRIME) + (row_seed // PRIME) * (hashes // PRIME % PRIME)) % width


def items_that_the_family_tells_apart(count):
    by_residue = {}
    items = itertools.count()
    while len(by_residue) < count:
        item = next(items)
        seen = []
        spy = CountMin.sample(1, 1, family=lambda _, hashes, __, seen=seen: seen.append(hashes) or hashes * 0)
        spy.build([item])
        by_residue.setdefault(int(seen[-1][0]) % PRIME**2, item)
    return list(by_residue.values())


@pytest.mark.parametrize("depth", [1, 2])
def test_over_every_seed_tuple_a_large_error_has_chance_at_most_two_to_the_minus_depth(depth):
    epsilon = 2 / PRIME
    asked, *others = items_that_the_family_tells_apart(4)
    items, weights = [asked, *others], [1, 41, 41, 17]  # two items alone are enough for a large error
    failures = []
    for seeds in itertools.product(range(PRIME**2), repeat=depth):
        spec = CountMin.sample(PRIME, depth, iter(seeds).__next__, dot_product_family)
        sketch = spec.build(items, weights)
        assert spec.row_seeds == seeds
        failures.append(from_table(sketch, asked) > 1 + epsilon * sketch.total)
    assert 0 < np.mean(failures) <= 2**-depth


HARD_KEYS = {
    "consecutive": list(range(8)),
    "multiples of 2^32": [i << 32 for i in range(8)],
    "a long shared prefix": ["x" * 200 + str(i) for i in range(8)],
}


@pytest.mark.parametrize("keys", HARD_KEYS.values(), ids=HARD_KEYS)
@pytest.mark.parametrize("depth", [1, 3])
def test_the_built_in_family_keeps_the_bound_on_hard_keys(keys, depth):
    """Each other key weighs just over epsilon x total, so a single collision is a failure: the worst case."""
    width, trials = 15, 1500
    sketches = (CountMin(width, depth, seed).build(keys[1:]) for seed in range(trials))
    failures = np.mean([from_table(sketch, keys[0]) > 2 / width * sketch.total for sketch in sketches])
    assert failures <= 2**-depth
    assert failures == pytest.approx((1 - (1 - 1 / width) ** 7) ** depth, abs=0.04)


@pytest.mark.parametrize("other", [1, 2**32, 2**63, 2**32 + 1])
def test_two_hashes_that_collide_in_one_row_are_no_likelier_to_in_the_next(other):
    hashes = np.array([0, other], np.uint64)
    collide = np.array(
        [[a == b for a, b in CountMin(5, 2, seed).columns(hashes).reshape(2, 2)] for seed in range(4000)]
    )
    assert collide.mean(axis=0) == pytest.approx([1 / 5] * 2, abs=0.025)
    assert collide[collide[:, 0], 1].mean() == pytest.approx(1 / 5, abs=0.05)
