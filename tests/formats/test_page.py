"""docs/formats.md is enough to hash items and to read sketches without the library."""

import datetime
from decimal import Decimal

import mmh3
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beam_sketches import CountMin, Kmv, KmvSum, TopItems, from_bytes
from tests.formats import from_the_page as page
from tests.formats.samples import EVERY_KIND, family

zones = st.sampled_from([None, datetime.UTC, datetime.timezone(datetime.timedelta(hours=-3.5))])
simple_items = st.one_of(
    st.text(),
    st.binary(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False),
    st.builds(lambda n, exponent: Decimal(f"{n}e{exponent}"), st.integers(), st.integers(-60, 60)),
    st.dates(),
    st.datetimes(datetime.datetime(2, 1, 1), datetime.datetime(9998, 1, 1), timezones=zones),
    st.times(),
    st.timedeltas(),
    st.uuids(),
)
parts = simple_items | st.none()
items = simple_items | st.lists(parts | st.lists(parts, max_size=2).map(tuple), max_size=3).map(tuple)


@given(st.binary(max_size=70), st.integers(0, 2**32 - 1))
def test_the_pages_hash_is_murmur3(data, seed):
    assert page.murmur(data, seed) == mmh3.hash64(data, seed, signed=False)[0]


@settings(max_examples=200)
@given(items, st.sampled_from([0, 9001, 2**64 - 1]), st.booleans())
def test_any_item_hashes_as_the_page_says(item, seed, pairwise):
    expected = [page.kmv_entry(item, seed, pairwise)], page.EXACT, page.seed_hash(seed, pairwise)
    assert page.read_kmv(Kmv(seed=seed, pairwise=pairwise).build([item]).to_bytes()) == expected


def test_numbers_at_the_edges_of_each_rule_hash_as_the_page_says():
    edges = [sign * 2**bits + step for sign in (1, -1) for bits in (53, 63, 64, 127, 1024) for step in (-1, 0, 1)]
    for number in [*edges, *(Decimal(f"{edge}e-{scale}") for edge in edges for scale in (1, 38))]:
        assert Kmv().build([number]).hashes.tolist() == [page.item_hash(number) >> 1], number


@pytest.mark.parametrize("spec", [CountMin(), CountMin(13, 3, seed=2**64 - 1), CountMin(7, 2, None, row_seeds=(0, 5))])
def test_count_min_answers_as_the_page_says(spec):
    sketch = spec.build(EVERY_KIND, [7**power for power in range(len(EVERY_KIND))])
    read = page.CountMin(sketch.to_bytes())
    asked = [*EVERY_KIND, *range(100, 150)]
    assert [read.query(item) for item in asked] == sketch.query_many(asked).tolist()
    assert read.kinds == ",".join(sorted(set().union(*map(page.labels, EVERY_KIND))))


@given(st.lists(items, max_size=12))
def test_top_items_are_bounded_as_the_page_says(stream):
    sketch = TopItems(4, CountMin(2, 1)).build(stream)
    intervals = {item: (lower, upper) for item, (_, lower, upper) in sketch.top(4)}
    assert page.read_top_items(sketch.to_bytes()) == (4, sketch.threshold, intervals)


def test_a_summed_sketch_holds_what_the_page_says():
    cents = [(-3) ** power for power in range(len(EVERY_KIND))]
    read = page.KmvSum(KmvSum(8, 5, decimals=2).build(EVERY_KIND, [Decimal(n) / 100 for n in cents]).to_bytes())
    entries = sorted((page.kmv_entry(item, 5, False), n) for item, n in zip(EVERY_KIND, cents, strict=True))
    assert (list(read.sums.items()), read.theta, read.total) == (entries[:8], entries[8][0], sum(cents))


def test_the_golden_bytes_read_as_the_page_says(name, golden):
    sketch = from_bytes(golden, family)
    if name.startswith("kmv"):
        assert page.read_kmv(golden)[:2] == (sketch.hashes.tolist(), sketch.theta)
    elif name.startswith("sums"):
        read, (distinct, sums, totals, decimals, spec, rest, _) = page.KmvSum(golden), sketch.parts
        assert list(read.sums.items()) == list(zip(distinct.hashes.tolist(), sums.tolist(), strict=True))
        assert (read.theta, read.seed_hash, read.k) == (distinct.theta, distinct.seed_hash, spec.k if spec else 0)
        assert (read.decimals, read.rest) == (decimals, rest)
        assert read.total == (None if totals.meaning else totals.gains - totals.losses)
    elif name.startswith("top"):
        assert page.read_top_items(golden)[2].keys() == dict(sketch.top(100)).keys()
    else:
        read = page.CountMin(golden)
        assert (read.total / 10**read.decimals if read.decimals else read.total, tuple(read.row_seeds)) == (
            sketch.total,
            sketch.spec.row_seeds,
        )
        assert read.table == ([] if sketch.is_exact else sketch.table.tolist())
        assert read.fingerprint == (page.fingerprint(family, read.row_seeds, read.width) if "family" in name else b"")
