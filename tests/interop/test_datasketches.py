"""Theta bytes both ways with the `datasketches` package, which wraps the C++ library."""

import math
import struct

import datasketches
import pytest

from beam_sketches import IncompatibleSketches, Kmv, from_bytes

deserialize = datasketches.compact_theta_sketch.deserialize
either_version = pytest.mark.parametrize("compress", [False, True])


@pytest.fixture(params=["integers", "strings"])
def users(request):
    return lambda start, stop: [i - 7 if request.param == "integers" else f"usér 😀 {i}" for i in range(start, stop)]


def theirs(items, **options):
    sketch = datasketches.update_theta_sketch(**options)
    for item in items:
        sketch.update(item)
    return sketch


@either_version
@pytest.mark.parametrize("size", [0, 1, 2, 7, 8, 9, 255, 256, 4096, 4097, 30_000])
@pytest.mark.parametrize("seed", [9001, 2**64 - 1])
def test_our_bytes_are_those_of_their_trimmed_sketch(users, size, seed, compress):
    ours, other = Kmv(seed=seed).build(users(0, size)), theirs(users(0, size), seed=seed)
    other.trim()
    data = other.compact().serialize(compress)
    assert ours.to_bytes(compress) == data
    assert from_bytes(data) == ours
    assert ours.value == pytest.approx(other.get_estimate(), rel=1e-12)


def test_a_count_of_three_bytes_is_compressed_alike():
    data = theirs(range(70_000), lg_k=17).compact().serialize(compress=True)
    assert Kmv(2**17).build(range(70_000)).to_bytes(compress=True) == data
    assert from_bytes(data).value == 70_000


@pytest.mark.parametrize("bits", range(1, 64))
def test_gaps_of_every_width_are_packed_alike(bits):
    hashes = [2 ** (bits - 1) + i for i in range(19)]
    plain = struct.pack("<6BHI4x19Q", 2, 3, 3, 0, 0, 0x1A, 0x93CC, 19, *hashes)
    packed = from_bytes(plain).to_bytes(compress=True)
    assert packed[3] == bits
    assert packed == deserialize(plain).serialize(compress=True)
    assert from_bytes(packed).hashes.tolist() == hashes


@pytest.mark.parametrize(("size", "p"), [(7000, 1), (1000, 0.1), (3, 0.001), (0, 0.5)])
@pytest.mark.parametrize("ordered", [False, True])
def test_untrimmed_unordered_and_sampled_sketches_are_read(size, p, ordered):
    other = theirs(range(size), p=p).compact(ordered)
    ours = from_bytes(other.serialize())
    assert (ours.hashes.tolist(), ours.theta, ours.is_empty) == (sorted(other), other.theta64, other.is_empty())


@either_version
@pytest.mark.parametrize(("size", "tolerance"), [(3000, 0), (30_000, 0.05)])
def test_overlapping_halves_merge_on_either_side(users, size, tolerance, compress):
    ours, other = Kmv().build(users(0, size * 2 // 3)), theirs(users(size // 3, size)).compact()
    union = datasketches.theta_union()
    union.update(deserialize(ours.to_bytes(compress)))
    union.update(other)
    merged = Kmv().merge([ours, other.serialize(compress)])
    assert merged.to_bytes() == union.get_result().serialize() == Kmv().build(users(0, size)).to_bytes()
    assert merged.value == pytest.approx(size, rel=tolerance)


@either_version
@pytest.mark.parametrize("second", [range(5000, 9000), range(10_000, 40_000), range(-9000, 0), range(30_000)])
def test_intersection_and_difference_give_their_bytes(second, compress):
    a, b = Kmv().build(range(20_000)), Kmv(256).build(second)
    their_a, their_b = deserialize(a.to_bytes()), deserialize(b.to_bytes())
    intersection = datasketches.theta_intersection()
    intersection.update(their_a)
    intersection.update(their_b)
    assert (a & b).to_bytes(compress) == intersection.get_result().serialize(compress)
    assert (a - b).to_bytes(compress) == datasketches.theta_a_not_b().compute(their_a, their_b).serialize(compress)


def test_another_seed_is_refused_on_either_side():
    with pytest.raises(IncompatibleSketches, match="seed"):
        Kmv().merge([theirs([1, 2], seed=7).compact().serialize()])
    for spec in (Kmv(seed=7), Kmv(pairwise=True)):
        with pytest.raises(ValueError, match="seed hash"):
            deserialize(spec.build([1, 2]).to_bytes())


@pytest.mark.parametrize("item", [-(2**63), 2**63 - 1, 0.5, -1e300, 5e-324, math.inf, "\0", "é" * 100])
def test_edge_values_hash_alike(item):
    assert Kmv().build([item]).hashes.tolist() == list(theirs([item]))


@pytest.mark.parametrize(("items", "here", "there"), [([1, 1.0], 1, 2), ([math.nan], 0, 1), ([""], 1, 0)])
def test_we_differ_where_the_page_says(items, here, there):
    assert (Kmv().build(items).value, theirs(items).get_estimate()) == (here, there)


def test_a_hash_of_zero_is_kept_as_one_and_they_read_it():
    assert list(deserialize(Kmv(seed=0).build([""]).to_bytes(), seed=0)) == [1]


def test_the_same_eight_bytes_are_one_item_on_either_side():
    alike = ["abcdefgh", *struct.unpack("<q", b"abcdefgh"), *struct.unpack("<d", b"abcdefgh")]
    assert Kmv().build(alike).value == theirs(alike).get_estimate() == 1
