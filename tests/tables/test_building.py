"""Each group of a table has the bytes that `spec.build` gives for its rows, however the work is cut."""

import collections
import contextlib
import pickle

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beam_sketches import CountMin, Kmv, KmvSum, SketchError, SketchTable, TopItems
from beam_sketches.tables import grouping, memory
from tests.top_items.guarantee import assert_guarantee


def xor_family(seed, hashes, width):
    return (hashes ^ np.uint64(seed)) % np.uint64(width)


ORDER_FREE = [
    Kmv(8),
    Kmv(1, seed=3, pairwise=True),
    KmvSum(8),
    KmvSum(1, seed=3, decimals=2),
    CountMin(16, 4),
    CountMin(16, 4, decimals=1),
    CountMin(2, 1),
    CountMin(32, 2, None, row_seeds=(1, 2), family=xor_family),
]
SPECS = [*ORDER_FREE, TopItems(4, CountMin(16, 4)), TopItems()]
ITEMS = {
    "integers": lambda n: n,
    "text": lambda n: f'é"\n{n}' if n % 5 == 0 else str(n),
    "floats": lambda n: n / 4,
    "bytes": lambda n: bytes([n % 256, n // 256 % 256]),
}


@contextlib.contextmanager
def cut_small(threads):
    """Makes a few rows pass through slices, partitions, repeated sorts and threads, as a large input does."""
    before = pa.cpu_count()
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"SLICE_ROWS": 37, "PARTITION_BITS": 2, "FIRST_WAIT": 3000, "SPARE_VALUES": 0}.items():
            patch.setattr(grouping, name, value)
        pa.set_cpu_count(threads)
        try:
            yield
        finally:
            pa.set_cpu_count(before)


def skewed_rows(seed, size, item):
    random = np.random.default_rng(seed)
    keys, items = random.zipf(1.4, size) % 30, random.zipf(1.2, size) % 300
    weights = random.choice([0, 1, 1, 7, 300, 2**40], size)
    rows = zip(keys.tolist(), items.tolist(), weights.tolist(), strict=True)
    return [(None if k == 3 else k, None if n == 4 else item(n), None if w == 7 else w) for k, n, w in rows]


def table_of(rows):
    return pa.table({name: [row[i] for row in rows] for i, name in enumerate(["key", "item", "weight"])})


def expected(spec, rows, is_weighted):
    by_key = collections.defaultdict(list)
    for key, *row in rows:
        by_key[key,].append(row)
    built = {
        key: spec.build([i for i, _ in own], [w for _, w in own] if is_weighted else None)
        for key, own in by_key.items()
    }
    return {key: (sketch.to_bytes(), sketch.kinds) for key, sketch in built.items()}


def found(table):
    sketches = list(table)
    assert [sketch.to_bytes() for _, _, sketch in sketches] == table.to_arrow()["sketch"].to_pylist()
    assert len(table) == len(sketches) == len({key for key, _, _ in sketches})
    return {key: (sketch.to_bytes(), sketch.kinds) for key, _, sketch in sketches}


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: repr(spec).partition(", row_seeds")[0])
@settings(max_examples=20)
@given(
    seed=st.integers(0, 2**32),
    size=st.integers(0, 900),
    item=st.sampled_from(list(ITEMS.values())),
    is_weighted=st.booleans(),
    threads=st.sampled_from([0, 1, 3]),
)
def test_each_group_has_the_bytes_of_building_it_alone(spec, seed, size, item, is_weighted, threads):
    rows, is_weighted = skewed_rows(seed, size, item), is_weighted and not isinstance(spec, Kmv)
    with cut_small(threads) if threads else contextlib.nullcontext():
        table = SketchTable.build(
            table_of(rows), spec, item="item", key="key", weight="weight" if is_weighted else None
        )
    assert found(table) == found(pickle.loads(pickle.dumps(table))) == expected(spec, rows, is_weighted)


@pytest.mark.parametrize("spec", [Kmv(), KmvSum(), CountMin(), TopItems(), TopItems(3, CountMin(64, 2))], ids=repr)
def test_groups_on_both_sides_of_every_default_limit(spec, monkeypatch):
    monkeypatch.setattr(grouping, "FIRST_WAIT", 1 << 18)
    monkeypatch.setattr(grouping, "SLICE_ROWS", 1 << 12)
    random, sizes = np.random.default_rng(1), [1, 1024, 1025, 4096, 4097, 7168, 7169, 8192, 8193, 40_000]
    keys = np.concatenate([np.arange(len(sizes)).repeat(sizes), np.full(200_000, len(sizes))])
    items = np.concatenate([*(random.permutation(size) for size in sizes), random.zipf(1.1, 200_000)])
    data = pa.table({"key": keys, "item": items}).take(random.permutation(len(keys)))
    for (key,), _, sketch in SketchTable.build(data, spec, item="item", key="key"):
        assert sketch.to_bytes() == spec.build(data["item"].to_numpy()[data["key"].to_numpy() == key]).to_bytes()


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: repr(spec).partition(", row_seeds")[0])
@settings(max_examples=12)
@given(
    seed=st.integers(0, 2**32), sizes=st.lists(st.integers(1, 400), min_size=1, max_size=4), threads=st.integers(1, 2)
)
def test_merged_tables_hold_all_their_rows(spec, seed, sizes, threads):
    parts = [skewed_rows(seed + i, size, ITEMS["text"]) for i, size in enumerate(sizes)]
    rows = [row for part in parts for row in part]
    with cut_small(threads):
        merged = SketchTable.merge(SketchTable.build(table_of(part), spec, item="item", key="key") for part in parts)
        everything, by_key = merged.merged(), found(merged)
    if spec == TopItems(4, CountMin(16, 4)):  # Its lighter candidates depend on the cuts.
        assert_guarantee(everything, collections.Counter(item for _, item, _ in rows if item is not None))
        for (key,), _, sketch in merged:
            assert_guarantee(sketch, collections.Counter(i for k, i, _ in rows if k == key and i is not None))
    else:
        assert by_key == expected(spec, rows, is_weighted=False)
        assert everything.to_bytes() == spec.build([item for _, item, _ in rows]).to_bytes()


@pytest.mark.parametrize("spec", [Kmv(4), KmvSum(4), CountMin(), TopItems()], ids=repr)
def test_a_group_has_only_the_kinds_of_its_own_composite_items(spec):
    data = pa.table(
        {"key": [1, 1, 2, 3], "a": ["x", None, None, None], "b": [1, 2, 3, None], "c": [0.5, None, 1, None]}
    )
    rows = [(key, tuple(item), 1) for key, *item in zip(*data.to_pydict().values(), strict=True)]
    assert found(SketchTable.build(data, spec, item=["a", "b", "c"], key="key")) == expected(spec, rows, False)


@pytest.mark.parametrize("spec", [CountMin(), CountMin(2, 1), TopItems()], ids=repr)
def test_only_one_groups_total_is_limited(spec):
    def build(keys):
        return SketchTable.build(
            table_of([(key, 1, 2**63 - 1) for key in keys]), spec, item="item", key="key", weight="weight"
        )

    assert build("ab").count([1])["upper"].to_pylist() == [2**63 - 1] * 2
    for too_heavy in (lambda: build("aa"), build("ab").merged, SketchTable.merge([build("a"), build("ac")]).to_arrow):
        with pytest.raises(SketchError, match="total weight"):
            too_heavy()


@pytest.mark.parametrize("shift", [0, 1, 100])
def test_many_sketches_merge_to_one_whether_they_overlap_or_not(shift):
    items = np.arange(100) + shift * np.arange(300)[:, None]
    data = pa.table({"key": np.arange(300).repeat(100), "item": items.ravel()})
    assert SketchTable.build(data, Kmv(64), item="item", key="key").merged() == Kmv(64).build(items.ravel())


def test_a_result_too_large_for_memory_is_refused_before_the_input_ends(monkeypatch):
    monkeypatch.setattr(memory, "table_limit", lambda: 4 << 20)
    frames = (pa.table({"key": np.arange(100_000) + 100_000 * i}) for i in range(1000))
    with pytest.raises(SketchError, match=r"would not fit.*on a cluster"):
        SketchTable.build(frames, Kmv(), item="key", key="key")
    assert len(next(frames))
