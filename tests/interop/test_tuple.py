"""Tuple bytes as Spark gave them, and both ways with the `datasketches` package."""

import struct

import datasketches
import numpy as np
import pytest

from beam_sketches import CorruptSketch, IncompatibleSketches, Kmv, KmvSum, SketchError, from_bytes

# Spark 4.3 wrote these for the items 1, 2 and 3 with the sums 10.0, 20.0 and 30.0.
FROM_SPARK = bytes.fromhex(
    "02030901000acc93 0300000000000000"
    "15f97dcbbd86a105 0000000000002440 00 ba40b3c1da06695d 0000000000003e40 00 c397fc1281709d1e 0000000000003440 00"
)


class DoubleSums(datasketches.PyObjectSerDe):
    """The summary of Java's library: a double, and the mode 0 for sums."""

    def get_size(self, item):
        return 9

    def to_bytes(self, item):
        return struct.pack("<dB", item, 0)

    def from_bytes(self, data, offset):
        return struct.unpack_from("<d", data, offset)[0], 9


def of_sums(*sums, layout="<QdB", mode=0):
    entries = (struct.pack(layout, i, value, mode) for i, value in enumerate(sums, 1))
    return FROM_SPARK[:8] + struct.pack("<Q", len(sums)) + b"".join(entries)


def test_sparks_unsorted_bytes_are_the_sketch_of_the_same_rows():
    assert from_bytes(FROM_SPARK) == KmvSum().build([1, 2, 3], [10, 20, 30])
    money = KmvSum(decimals=2)
    for theirs in FROM_SPARK, from_bytes(FROM_SPARK), from_bytes(from_bytes(FROM_SPARK).to_bytes()):
        assert money.merge([theirs, money.build([3], [0.5])]) == money.build([1, 2, 3], [10, 20, 30.5])
    assert (from_bytes(FROM_SPARK) | money.build([3], [0.5])).sum().value == 60.5


@pytest.mark.parametrize("size", [0, 1, 2, 3000, 30_000])
def test_the_datasketches_package_and_we_read_each_other(size):
    items, amounts = np.arange(2 * size) % max(size, 1), np.arange(2 * size) % 977 / 100 - 1
    theirs, ours = (
        datasketches.update_tuple_sketch(datasketches.AccumulatorPolicy()),
        KmvSum(decimals=2).build(items, amounts),
    )
    for item, amount in zip(items.tolist(), amounts.tolist(), strict=True):
        theirs.update(item, amount)
    loaded = ours.spec.merge([theirs.compact().serialize(DoubleSums())])
    assert (loaded.distinct, loaded.sums.tolist()) == (ours.distinct, ours.sums.tolist())
    assert loaded.sum().lower <= ours.sum().value <= loaded.sum().upper

    back = datasketches.compact_tuple_sketch.deserialize(ours.to_tuple_bytes(), DoubleSums())
    assert list(back) == list(zip(ours.distinct.hashes.tolist(), ours.sums.tolist(), strict=True))
    assert back.get_estimate() == pytest.approx(ours.estimate().value)


def test_integer_sums_and_the_error_of_adding_doubles_are_taken():
    assert from_bytes(of_sums(-5, 2**31 - 1, layout="<QiB")).sums.tolist() == [-5, 2**31 - 1]
    sketch = from_bytes(of_sums(0.1 + 0.2, 0.1 + 0.2 - 0.3, sum([22.96] * 50_000)))
    assert (sketch.decimals, sketch.sums.tolist()) == (1, [0.3, 0, 1_148_000])


@pytest.mark.parametrize(("value", "needed"), [(22.961, 3), (1e-8, 8), (1e6 + 0.001, 3)])
def test_sums_that_our_decimals_cannot_hold_are_refused(value, needed):
    for theirs in of_sums(1, value), from_bytes(of_sums(1, value)):
        with pytest.raises(IncompatibleSketches, match=f"Set decimals= to {needed}"):
            KmvSum(decimals=2).merge([theirs])


@pytest.mark.parametrize(
    ("data", "words"),
    [
        *((of_sums(value), "no decimals= can hold them") for value in (1 / 3, np.nan, np.inf, 1e19)),
        *((of_sums(1, 2, mode=mode), f"keeps {kept}") for mode, kept in ((1, "minima"), (2, "maxima"), (3, "ones"))),
        (FROM_SPARK[:16] + struct.pack("<QqQqQq", 1, 1, 2, 1, 3, 1), "17 and 13 bytes"),
        (FROM_SPARK[:-1], "truncated"),
        (FROM_SPARK[:-17] + FROM_SPARK[16:33], "repeat"),
        (FROM_SPARK[:3] + b"\3" + FROM_SPARK[4:], "foreign"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_sum_or_cannot_be_told_is_refused(data, words):
    with pytest.raises(CorruptSketch, match=words):
        from_bytes(data)


def test_nothing_is_written_or_merged_that_would_be_misread():
    with pytest.raises(IncompatibleSketches, match="seed"):
        KmvSum(seed=7).build([1]).to_tuple_bytes()
    with pytest.raises(IncompatibleSketches, match="seed"):
        KmvSum(seed=7).merge([FROM_SPARK])
    with pytest.raises(IncompatibleSketches, match="KmvSketch"):
        KmvSum().merge([Kmv().build([1]).to_bytes()])
    with pytest.raises(SketchError, match="lose digits"):
        KmvSum().build([1], [2**53 + 1]).to_tuple_bytes()
