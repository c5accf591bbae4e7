"""The readers of whole columns refuse exactly the bytes that the reader of one sketch refuses.

Their kernels read raw memory, so after a change to one of them run this once with many more examples:

    FUZZ_EXAMPLES=20000 pytest tests/tables/test_storing_damage.py
"""

import os
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from beam_sketches import CountMin, Kmv, KmvSum, SketchError, SketchTable, TopItems
from beam_sketches.core.spans import Spans
from tests.formats.samples import sealed

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 600))
SPECS = [Kmv(8), KmvSum(8), CountMin(8, 2), CountMin(64, 2), TopItems(4, CountMin(8, 2))]
TEXT = frozenset({"text"})


def sound_bytes(spec):
    """Empty, exact and full sketches, with small and large weights."""
    for count, weight in ((0, 1), (1, 1), (3, 300), (40, 1), (40, 2**40)):
        weights = [weight] * count if spec.algorithm.takes_weights else None
        yield spec.build([f"item {i}" for i in range(count)], weights).to_bytes()


def mutated(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 1, 3])):
        at, size, kind = rng.randrange(len(data)), rng.choice([1, 1, 2, 4, 8]), rng.randrange(8)
        if kind < 3:
            data[at] ^= 1 << rng.randrange(8)
        elif kind < 6:
            data[at : at + size] = rng.choice([b"\0" * size, b"\xff" * size, rng.randbytes(size)])
        elif kind == 6:
            data[at:at] = rng.randbytes(size)
        elif at:
            del data[at : rng.choice([at + size, len(data)])]
    return bytes(data)


def mended(data):
    """With the right length and checksum in its frame, and in that of the Count-Min sketch within top items."""
    if not data.startswith(b"BS") or len(data) < 13:
        return data
    if (inner := data.find(b"BSCM", 4)) > 0:
        end = inner + int.from_bytes(data[inner + 5 : inner + 9], "little")
        if inner + 13 <= end <= len(data) - 4:
            data = data[:inner] + sealed(data[inner:end]) + data[end:]
    return sealed(data)


def damaged_bytes(spec, mend, count):
    rng, sound = random.Random(0), list(sound_bytes(spec))
    return [(mended if mend else bytes)(mutated(rng, rng.choice(sound))) for _ in range(count)]


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except SketchError:
        return None


def read_as_column(spec, stored):
    column, kinds = spec.algorithm.accept_column(Spans.of_bytes(stored), TEXT)
    for view in spec.algorithm.views().values():
        view(column)
    return list(spec.algorithm.sketches(column, kinds))


@pytest.mark.parametrize("mend", [False, True], ids=["as damaged", "with a mended checksum"])
@pytest.mark.parametrize("spec", SPECS, ids=repr)
def test_a_column_takes_the_bytes_that_one_sketch_takes(spec, mend):
    neighbour, refused = list(sound_bytes(spec))[2], 0
    for data in damaged_bytes(spec, mend, EXAMPLES):
        single = outcome(lambda data=data: spec.merge([data]))
        found = outcome(read_as_column, spec, [neighbour, data, neighbour])
        assert (found is None) == (single is None), data.hex()
        assert found is None or spec.merge([found[1]]).to_bytes() == single.to_bytes(), data.hex()
        refused += found is None
    assert refused > EXAMPLES // 4
    assert refused < EXAMPLES or not mend


@pytest.mark.parametrize("spec", SPECS, ids=repr)
def test_damaged_bytes_in_a_sound_file_are_refused_or_merge_as_single_sketches_do(spec):
    SketchTable.build(pa.table({"id": ["a"]}), spec, item="id").write("t.parquet")
    schema, neighbour = pq.read_schema("t.parquet"), list(sound_bytes(spec))[3]
    for data in damaged_bytes(spec, True, EXAMPLES // 10):
        pq.write_table(pa.table({"sketch": [neighbour, data]}, schema), "t.parquet")
        if outcome(spec.merge, [data]) is None:
            with pytest.raises(SketchError, match=r"'t\.parquet', row group 1|^inconsistent sketch"):
                SketchTable.read("t.parquet").merged()
        else:
            found, expected = outcome(SketchTable.read("t.parquet").merged), outcome(spec.merge, [neighbour, data])
            assert found == expected, data.hex()
