"""Bytes that are not a whole sketch raise `CorruptSketch`, saying why."""

import pickle
import struct
import tracemalloc

import datasketches
import pytest

from beam_sketches import CorruptSketch, CountMin, Kmv, KmvSum, from_bytes
from tests.formats.samples import family, samples, sealed, top_items_bytes


def refused(data, reason):
    with pytest.raises(CorruptSketch, match=reason):
        from_bytes(data, family)


def test_every_truncation_is_called_one(golden):
    for length in range(len(golden)):
        refused(golden[:length], "^truncated")


def test_extra_bytes_are_called_so(golden):
    for extra in (b"\0", bytes(8), golden):
        refused(golden + extra, "^extended")


def test_a_newer_version_is_called_so(name, golden):
    place = 1 if name.startswith("kmv") else 4
    refused(golden[:place] + b"\5" + golden[place + 1 :], "newer format version 5")


def test_every_flipped_bit_of_our_own_formats_is_caught():
    for data in (data for name, (_, data) in samples().items() if not name.startswith("kmv")):
        for bit in range(8 * len(data)):
            flipped = (int.from_bytes(data, "little") ^ 1 << bit).to_bytes(len(data), "little")
            refused(flipped, "^damaged" if bit >= 8 * 9 else None)


@pytest.mark.parametrize("size", [0, 1, 100, 10_000])
@pytest.mark.parametrize(
    ("make", "method", "called"),
    [
        (lambda: datasketches.hll_sketch(12), "serialize_compact", "an HLL"),
        (lambda: datasketches.hll_sketch(12), "serialize_updatable", "an HLL"),
        (lambda: datasketches.cpc_sketch(11), "serialize", "a CPC"),
        (lambda: datasketches.kll_ints_sketch(200), "serialize", "a KLL"),
        (lambda: datasketches.count_min_sketch(3, 16), "serialize", "Count-Min sketch in its format"),
        (lambda: datasketches.req_ints_sketch(12), "serialize", "no sketch of ours"),
        (lambda: datasketches.quantiles_ints_sketch(128), "serialize", "no sketch of ours"),
    ],
)
def test_other_sketches_of_datasketches_are_named(make, method, called, size):
    sketch = make()
    for item in range(size):
        sketch.update(item)
    refused(getattr(sketch, method)(), f"^foreign.*{called}")


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_pickle_is_refused_even_of_a_sketch(protocol):
    refused(pickle.dumps(Kmv().build([1]), protocol), "^foreign bytes: a pickle" if protocol >= 2 else "^foreign")


@pytest.mark.parametrize("data", [b"PAR1" + bytes(20), b"AQMDAAAezJM=", b"{}", bytes(64), b"\xff" * 64])
def test_other_bytes_are_foreign(data):
    refused(data, "^foreign")


def changed(name, offset, layout, *values):
    data = bytearray(samples()[name][1])
    struct.pack_into("<" + layout, data, offset, *values)
    return bytes(data) if name.startswith("kmv") else sealed(data)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (("kmv exact", 0, "B", 4), "4 words"),
        (("kmv exact", 1, "B", 2), "older format version 2"),
        (("kmv exact", 5, "B", 0x1B), "flags"),
        (("kmv exact", 5, "B", 0x1E), "marked empty"),
        (("kmv exact", 8, "I", 2**32 - 1), "truncated"),
        (("kmv exact", 16, "Q", 0), "between 0 and theta"),
        (("kmv exact", 16, "2Q", 5, 5), "repeat"),
        (("kmv exact", 16, "2Q", 5, 4), "out of order"),
        (("kmv one item", 8, "Q", 0), "between 0 and theta"),
        (("kmv one item", 8, "Q", 2**63 - 1), "between 0 and theta"),
        (("kmv estimating", 16, "Q", 5), "between 0 and theta"),
        (("kmv no entries", 16, "Q", 0), "its theta"),
        (("kmv no entries", 16, "Q", 2**63), "its theta"),
        (("kmv exact compressed", 3, "B", 0), "preamble"),
        (("kmv exact compressed", 3, "B", 64), "preamble"),
        (("kmv exact compressed", 4, "B", 4), "truncated"),
        (("count-min table", 9, "B", 12), "flags"),
        (("count-min table", 10, "B", 3), "1, 2, 4 or 8"),
        (("count-min table", 12, "I", 2**32 - 1), "longer than its length"),
        (("count-min table", 12, "I", 7), "shorter than its length"),
        (("count-min table", 20, "Q", 21), "does not add up"),
        (("count-min table", 20, "Q", 2), "should list its items"),
        (("count-min table", 20, "Q", 2**63), "total"),
        (("count-min table", 40, "B", 0), "item kinds"),
        (("count-min empty", 11, "B", 0), "depth"),
        (("count-min empty", 12, "I", 0), "width"),
        (("count-min empty", 12, "I", 2**27), "limit"),
        (("count-min empty", 20, "Q", 1), "do not add up"),
        (("count-min list", 12, "I", 2), "more items than its shape"),
        (("count-min list", 16, "I", 2**32 - 1), "longer than its length"),
        (("count-min list", 44, "2Q", 5, 5), "out of order"),
        (("count-min list", 60, "2B", 0, 3), "a weight is 0"),
        (("count-min list of 8-byte weights", -20, "2Q", 2**64 - 1, 2**62 + 3), "do not add up"),
        (("count-min list with decimals", 40, "B", 0), "no decimals"),
        (("count-min list with decimals", 40, "B", 13), "decimals"),
        (("sums exact", 9, "B", 16), "flags"),
        (("sums exact", 9, "B", 1), "totals do not fit"),
        (("sums exact", 10, "B", 13), "decimals"),
        (("sums exact", 11, "B", 3), "1, 2, 4 or 8"),
        (("sums exact", 12, "I", 2), "cannot have made it"),
        (("sums exact", 12, "I", 2**26 + 1), "k must be"),
        (("sums exact", 24, "I", 2**32 - 1), "longer than its length"),
        (("sums exact", 28, "Q", 0), "its theta"),
        (("sums exact", 28, "Q", 5), "between 0 and theta"),
        (("sums exact", 36, "Q", 2697), "totals do not fit"),
        (("sums estimating", 36, "Q", 2), "totals do not fit"),
        (("sums estimating", 44, "Q", 2**63 - 1), "pass the limit"),
        (("sums negative", -20, "2q", -(2**63), 1), "totals do not fit"),
        (("sums of a part", 56, "d", float("nan")), "other items"),
        (("sums without a spec", 16, "Q", 2**16), "seed hash"),
        (("top empty", 10, "I", 0), "capacity"),
        (("top empty", 10, "I", 2**32 - 1), "capacity"),
        (("top cut", 10, "I", 1), "one item for each count"),
        (("top cut", 14, "I", 2**32 - 1), "longer than its length"),
        (("top cut", 18, "Q", 2**64 - 1), "pass its total"),
        (("top cut", 18, "Q", 0), "more than the threshold"),
        (("top cut", 34, "H", 0), "out of range"),
        (("top cut", 42, "9s", b'["a","a"]'), "repeat"),
        (("top cut with a list", 34, "4B", 1, 1, 1, 1), "more than the threshold"),
        (("top cut with a list", 34, "4B", 27, 27, 1, 1), "more than its table"),
    ],
    ids=str,
)
def test_fields_that_contradict_each_other_are_named(change, reason):
    refused(changed(*change), reason)


@pytest.mark.parametrize(
    "text",
    [
        *(b"", b"{}", b"[1", b"[]", b"[1,2]", b'["\xff"]', b"[null]", b"[NaN]", b"[{}]", b'[{"pickle":"80"}]'),
        *(b'[{"date":1e30}]', b'[{"date":-9223372036854775808}]', b'[{"uuid":5}]', b'[{"decimal":"sNaN"}]'),
        b'[{"instant":%d}]' % (10**40 + 1),
        b'[{"decimal":"1e999999999999"}]',
        b'[{"decimal":"1e-999999999999"}]',
        b'[{"decimal":"0.%s"}]' % (b"1" * 100_000),
        b"[%s]" % (b"9" * 100_000),
        b"[[%s1]]" % (b"1," * 1000),
        *(b"[" * depth + b"]" * depth for depth in (10, 300, 100_000)),
    ],
    ids=lambda text: repr(text[:30]),
)
def test_text_that_is_no_item_is_refused(text):
    assert from_bytes(top_items_bytes(b'[{"decimal":"1e9"}]')).top(1)[0][0] == 10**9
    refused(top_items_bytes(text), "^inconsistent")


def peak_memory(action):
    action()  # the first call compiles
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_vast_shape_costs_nothing_until_it_is_filled():
    data = changed("count-min list", 11, "BI", 1, 2**27)
    assert peak_memory(lambda: (from_bytes(data) + from_bytes(data)).query("a")) < 2**20


def test_many_kinds_among_many_items_cost_little_memory():
    values = [b"[%s]" % b",".join([b"1"] * size) for size in range(60)] + [b"1"] * 20_000
    data = top_items_bytes(b"[%s]" % b",".join(values), len(values))
    assert peak_memory(lambda: refused(data, "repeat")) < 5 * 2**20


def test_bytes_of_any_type_are_read_and_then_not_shared():
    for sketch in (Kmv().build([1, 2]), KmvSum().build([1, 2]), CountMin().build([1, 2])):
        buffer = bytearray(sketch.to_bytes())
        loaded = [from_bytes(buffer), from_bytes(memoryview(buffer))]
        buffer[:] = bytes(len(buffer))
        assert loaded == [sketch, sketch]
    with pytest.raises(TypeError, match="bytes, not a str"):
        from_bytes("BSCM")
