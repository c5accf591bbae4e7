"""Whatever the bytes, a reader raises `CorruptSketch` or gives a sketch that works.

Numba checks no bounds, so after a change to a reader or a kernel run this once with the checks on:

    NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(mktemp -d) FUZZ_EXAMPLES=20000 pytest tests/formats
"""

import contextlib
import json
import math
import os
import pickle
import struct

from hypothesis import given, settings
from hypothesis import strategies as st

from beam_sketches import (
    CorruptSketch,
    CountMinSketch,
    IncompatibleSketches,
    Kmv,
    KmvSketch,
    KmvSum,
    KmvSumSketch,
    from_bytes,
)
from beam_sketches.core.spans import Spans
from tests.formats.samples import family, samples, sealed, top_items_bytes

fuzz = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 300)))

EDGES = sorted({max(2**bits + step, 0) for bits in (0, 1, 3, 6, 8, 16, 20, 27, 31, 32, 62, 63) for step in (-1, 0, 1)})
words = st.sampled_from([*EDGES, 2**64 - 1])
patches = st.binary(max_size=3) | st.builds(
    lambda word, size: word.to_bytes(8, "little")[:size], words, st.sampled_from([1, 4, 8])
)


@st.composite
def mutated(draw, data):
    """Mostly overwrites, since most changes of length are refused at once."""
    data = bytearray(data)
    for _ in range(draw(st.integers(1, 3))):
        start, patch = draw(st.integers(0, len(data))), draw(patches)
        data[start : start + draw(st.sampled_from([len(patch)] * 5 + [0, 8]))] = patch
    return bytes(data)


def stored(prefix):
    return st.deferred(lambda: st.sampled_from([d for name, (_, d) in samples().items() if name.startswith(prefix)]))


def is_ordered(estimate):
    return 0 <= estimate.lower <= estimate.value <= estimate.upper


def check_sums(sketch):
    made = [sketch, sketch.having(at_least=2), sketch - sketch.having(below=2)]
    if sketch.held_weight < 2**62:
        made.append(sketch | sketch)
        with contextlib.suppress(IncompatibleSketches):  # of another seed
            made.append(KmvSum(2, decimals=sketch.decimals).merge([sketch, sketch]))
    for each in made:
        assert from_bytes(each.to_bytes()) == each
        for value, lower, upper in (each.sum(), each.mean(), each.quantile(0.5), *each.histogram([0, 2])):
            assert lower <= value <= upper or (math.isnan(value) and not len(each.sums))


def check(data):
    try:
        sketch = from_bytes(data, family)
    except CorruptSketch:
        return
    except IncompatibleSketches as error:
        assert "hash family" in str(error)
        return
    assert from_bytes(sketch.to_bytes(), family) == pickle.loads(pickle.dumps(sketch)) == sketch
    assert repr(sketch) and isinstance(sketch.kinds, frozenset)
    if isinstance(sketch, KmvSketch):
        assert is_ordered(sketch.estimate()) and is_ordered(sketch.jaccard(sketch))
        assert from_bytes(sketch.to_bytes(compress=True)) == sketch | sketch == sketch & sketch == sketch
        with contextlib.suppress(IncompatibleSketches):  # of another seed
            assert is_ordered(Kmv(2).merge([sketch, Kmv().build(range(9))]).estimate())
        return
    if isinstance(sketch, KmvSumSketch):
        check_sums(sketch)
        return
    merged = sketch.spec.merge([sketch] * (2 if sketch.held_weight < 2**62 else 1))
    assert from_bytes(merged.to_bytes(), family) == merged
    if not isinstance(sketch, CountMinSketch):
        assert all(is_ordered(estimate) for _, estimate in sketch.top(100) + merged.top(100))
        sketch = sketch.counts
    assert is_ordered(sketch.join_size(sketch))
    for item in (1, "a", ("a", (None, 2))):
        with contextlib.suppress(IncompatibleSketches):  # of a kind that it never saw
            assert is_ordered(sketch.estimate(item)) and sketch.query(item) <= sketch.total


@fuzz
@given(stored("").flatmap(mutated) | st.binary(max_size=40))
def test_any_damage(data):
    check(data)


@fuzz
@given(stored("kmv").flatmap(mutated))
def test_damaged_theta(data):
    check(data)


@fuzz
@given(st.integers(0, 64), st.integers(0, 20), st.none() | words, st.data())
def test_compressed_theta_of_any_gaps(bits, count, theta, data):
    size = (bits * count + 7) // 8
    preamble = struct.pack("<6BH", 1 if theta is None else 2, 4, 3, bits, 1, 0x1A, 0x93CC)
    stored_theta = b"" if theta is None else struct.pack("<Q", theta)
    check(preamble + stored_theta + bytes([count]) + data.draw(st.binary(min_size=size, max_size=size)))


@fuzz
@given((stored("count-min") | stored("top") | stored("sums")).flatmap(mutated))
def test_damage_under_a_right_checksum(data):
    check(sealed(data))


@fuzz
@given(stored("count-min").flatmap(mutated))
def test_damage_inside_the_count_min_of_top_items(data):
    check(top_items_bytes(b'["a"]', counts=sealed(data)))


@fuzz
@given(st.sampled_from(["sums exact", "sums estimating", "sums negative"]), st.data())
def test_a_column_of_summed_sketches_takes_and_refuses_what_the_reader_of_one_does(name, data):
    def outcome(call):
        try:
            return call()
        except (CorruptSketch, IncompatibleSketches) as error:
            return type(error)

    (sketch, good), algorithm = samples()[name], samples()[name][0].spec.algorithm
    damaged = sealed(data.draw(mutated(good)))
    in_a_column = outcome(
        lambda: list(algorithm.sketches(*algorithm.accept_column(Spans.of_bytes([damaged]), sketch.kind_labels)))
    )
    assert in_a_column == outcome(lambda: [sketch.spec.merge([damaged])])


@fuzz
@given(st.sampled_from(["sums empty", "sums exact", "sums estimating"]), st.data())
def test_damaged_tuple(name, data):
    check(data.draw(mutated(samples()[name][0].to_tuple_bytes())))


TAGS = st.sampled_from(["int", "float", "bytes", "decimal", "uuid", "date", "datetime", "instant", "other"])
leaves = st.one_of(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=4),
    st.builds(lambda word, sign, unit: word * sign * 1000**unit, words, st.sampled_from([1, -1]), st.integers(0, 3)),
    st.text("0123456789-.ef", max_size=32),
    st.builds("{}e{}".format, st.integers(), st.integers()),
    st.sampled_from(["nan", "sNaN", "-inf", "0" * 32]),
)
literals = st.recursive(
    leaves | st.dictionaries(TAGS, leaves, min_size=1, max_size=1),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TAGS, inner, max_size=2),
    max_leaves=4,
)


@fuzz
@given(literals)
def test_any_json_as_a_top_item(literal):
    check(top_items_bytes(json.dumps([literal]).encode()))
