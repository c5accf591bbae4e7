"""One small sketch for each format and form."""

import datetime
import functools
import math
import struct
import uuid
import zlib
from decimal import Decimal

from beam_sketches import CountMin, Kmv, KmvSum, TopItems, from_bytes

EVERY_KIND = [
    *("é\n", "", "\ud800", b"\0\xff"),
    *(True, -2, 2**63 + 1, -(2**200) - 1, 1.5, 1e20, -math.inf, Decimal("-1.10"), Decimal("1." + "1" * 40)),
    datetime.date(1969, 12, 31),
    datetime.datetime(1969, 12, 31, 23, 59, 59, 5),
    datetime.datetime(9999, 1, 1, tzinfo=datetime.UTC),
    uuid.UUID(int=0x0123456789ABCDEF << 32),
    ("a", (None, 2)),
    (),
]
SMALL = CountMin(8, 2)


def family(row_seed, hashes, width):
    return (hashes >> row_seed) % width


@functools.cache
def samples():
    """By name, a sketch and its bytes."""
    kmv = {
        "empty": Kmv().build([]),
        "one item": Kmv().build([1]),
        "exact": Kmv().build([1, "a", 1.5]),
        "estimating": Kmv(3).build(range(100)),
        "no entries": Kmv(3).build(range(100)) & Kmv(3).build(range(100, 200)),
        "pairwise": Kmv(3, 7, pairwise=True).build(range(100)),
    }
    own = {
        "count-min empty": CountMin().build([]),
        "count-min list": CountMin().build(["a", "b"], [1, 2]),
        "count-min list of 8-byte weights": CountMin().build(["a", 1], [2**62, 2]),
        "count-min table": SMALL.build(range(20)),
        "count-min table of 2-byte counters": SMALL.build(range(3), [1, 2, 2**8]),
        "count-min table of 4-byte counters": SMALL.build(range(3), [1, 2, 2**16]),
        "count-min sampled": CountMin.sample(5, 2, iter([1, 2**64 - 1]).__next__).build(range(20)),
        "count-min family": CountMin.sample(5, 2, iter([1, 9]).__next__, family).build(range(20)),
        "top empty": TopItems().build([]),
        "top every kind": TopItems().build(EVERY_KIND),
        "top cut": TopItems(2, SMALL).build(["a", "b", "c", "d"], [300, 20, 3, 1]),
        "top cut with a list": TopItems(2).build(["a", "b", "c", "d"], [30, 20, 3, 1]),
        "count-min list with decimals": CountMin(decimals=2).build(["a", "b"], [22.96, 1]),
        "count-min table with decimals": CountMin(8, 2, decimals=1).build(range(20)),
        "top with decimals": TopItems(2, CountMin(8, 2, decimals=2)).build(["a", "b", "c"], [22.96, 0.5, 0.01]),
        "sums empty": KmvSum().build([]),
        "sums exact": KmvSum(decimals=2).build([1, "a", 1, 2], [22.96, 3, 1, None]),
        "sums negative": KmvSum(seed=7).build([1, 2, 1], [-5, 2**62, 1]),
        "sums estimating": (sampled := KmvSum(3).build([*range(100), *range(50)])),
        "sums of a part": sampled.having(at_least=2),
        "sums without a spec": sampled | sampled.having(below=2),
        "sums from a tuple": from_bytes(sampled.to_tuple_bytes()),
    }
    return (
        {f"kmv {name}": (sketch, sketch.to_bytes()) for name, sketch in kmv.items()}
        | {f"kmv {name} compressed": (kmv[name], kmv[name].to_bytes(True)) for name in ("exact", "estimating")}
        | {name: (sketch, sketch.to_bytes()) for name, sketch in own.items()}
    )


def sealed(data):
    """A frame of ours with its length and checksum put right, so that a reader looks inside."""
    content = bytes(data[:5]) + struct.pack("<I", len(data)) + bytes(data[9:-4])
    return content + struct.pack("<I", zlib.crc32(content))


def top_items_bytes(text, size=1, counts=None):
    """A top-items sketch of `size` candidates of weight 1, whose items are the given JSON."""
    counts = counts or CountMin(1, 1).build([0], [2**40]).to_bytes()
    head = struct.pack("<BIIQII", 1, max(size, 1), size, 0, len(text), len(counts))
    return sealed(b"BSTI\1" + bytes(4) + head + b"\1" * 2 * size + text + counts + bytes(4))
