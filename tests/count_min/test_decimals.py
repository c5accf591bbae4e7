"""With `decimals`, a sketch answers as one of whole cents does, but in the weight's own unit."""

import pickle
import pickletools

import numpy as np
import pytest

from beam_sketches import CountMin, IncompatibleSketches, SketchError, TopItems, from_bytes
from tests.formats.samples import family


def in_euros(cents):
    return tuple(figure / 100 for figure in cents)


@pytest.mark.parametrize("width", [16, 8192])
def test_every_answer_is_that_for_cents_over_a_hundred(width):
    random = np.random.default_rng(3)
    items, amounts = random.zipf(1.3, 2000), random.integers(0, 10_000, 2000)
    cents = TopItems(8, CountMin(width, 3)).build(items, amounts)
    euros = from_bytes(TopItems(8, CountMin(width, 3, decimals=2)).build(items, amounts / 100).to_bytes())
    assert euros.top(8) == [(item, in_euros(figures)) for item, figures in cents.top(8)]
    assert (euros.total, euros.threshold) == in_euros((amounts.sum(), cents.threshold))
    euros, cents = euros.counts, cents.counts
    assert (euros.query(1), *euros.query_many([2, None])) == in_euros((cents.query(1), cents.query(2), 0))
    assert euros.estimate(2) == in_euros(cents.estimate(2))
    assert euros.join_size(euros) == tuple(figure / 10_000 for figure in cents.join_size(cents))


def test_sketches_of_different_decimals_do_not_merge():
    for ours, theirs in (CountMin(), CountMin(decimals=2)), (TopItems(), TopItems(counts=CountMin(decimals=2))):
        with pytest.raises(IncompatibleSketches, match="decimals: 0 and 2"):
            ours.merge([theirs.build([1]).to_bytes()])
    with pytest.raises(SketchError, match="decimals"):
        CountMin(decimals=-1)


def test_every_way_to_make_a_spec_takes_decimals_and_pickles_keep_them():
    for spec in CountMin.for_error(0.1, decimals=3), CountMin.sample(8, 2, iter([1, 9]).__next__, family, decimals=3):
        assert spec.decimals == 3 and pickle.loads(pickle.dumps(spec)) == spec
        assert from_bytes(spec.build(["a"], [0.125]).to_bytes(), family).query("a") == 0.125


def test_only_what_has_decimals_is_stored_in_a_way_that_the_first_version_refuses():
    def names_in_pickle(spec):
        return {argument for _, argument, _ in pickletools.genops(pickle.dumps(spec))}

    plain, money = CountMin(), CountMin(decimals=2)
    assert (plain.build([]).to_bytes()[4], money.build([]).to_bytes()[4]) == (1, 2)
    assert "with_decimals" in names_in_pickle(money) and not {"with_decimals", "decimals"} & names_in_pickle(plain)
    assert "decimals" not in plain.algorithm.describe()
