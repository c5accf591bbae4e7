"""What holds for every kind of sketch."""

import copy
import os
import pickle
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_sketches import CountMin, IncompatibleSketches, Kmv, KmvSum, SketchError, TopItems, from_bytes

# Small, so that short streams pass from the exact form to the approximate one.
ORDER_FREE = [
    Kmv(k=8),
    Kmv(k=8, seed=3, pairwise=True),
    Kmv(),
    KmvSum(k=8),
    KmvSum(k=8, seed=3, decimals=2),
    CountMin(width=16, depth=3, decimals=1),
    CountMin(width=16, depth=3),
    CountMin(width=2, depth=1),
    CountMin(),
    TopItems(capacity=200, counts=CountMin(width=16, depth=3)),  # has room for every item below
]
ALL = [*ORDER_FREE, TopItems(capacity=4)]
ITEM = st.one_of(
    st.integers(0, 40),
    st.sampled_from([None, 0.5, "a", "b", ""]),
    st.tuples(st.none() | st.integers(0, 3), st.just("x")),
)
order_free = pytest.mark.parametrize("spec", ORDER_FREE, ids=repr)
every_spec = pytest.mark.parametrize("spec", ALL, ids=repr)


def holding(spec, items):
    accumulator = spec.accumulator()
    accumulator.update(items)
    return accumulator


@order_free
@given(items=st.lists(ITEM, max_size=80), choose=st.randoms(use_true_random=True))
def test_any_split_order_and_merge_tree_gives_the_same_bytes(spec, items, choose):
    def build(part):
        if len(part) < 2 or choose.random() < 0.25:
            accumulator = spec.accumulator()
            for item in part:
                choose.choice([accumulator.add, lambda item: accumulator.update([item])])(item)
            return accumulator
        cut = choose.randrange(len(part))
        left, right = build(part[:cut]), build(part[cut:])
        left.absorb(right.result())
        return pickle.loads(pickle.dumps(left)) if choose.random() < 0.3 else left

    expected, merged = spec.build(items), build(choose.sample(items, len(items))).result()
    assert (merged.to_bytes(), merged.kinds, hash(merged)) == (expected.to_bytes(), expected.kinds, hash(expected))


@pytest.mark.parametrize("spec", [Kmv(), Kmv(k=100_000), KmvSum(), CountMin()], ids=repr)
@pytest.mark.parametrize("distinct", [4096, 4097, 7168, 7169, 300_000])
def test_large_streams_merge_to_the_same_bytes_too(spec, distinct):
    random = np.random.default_rng(distinct)
    items = random.permutation(np.arange(400_000) % distinct)
    parts = np.split(items, np.sort(random.integers(0, len(items), 300)))
    merged = spec.merge(spec.build(part).to_bytes() for part in parts)
    assert merged.to_bytes() == spec.build(items).to_bytes() == spec.build(np.sort(items).tolist()).to_bytes()


@every_spec
@pytest.mark.parametrize("size", [0, 1, 3, 20_000])
def test_a_sketch_survives_bytes_and_pickles(spec, size):
    sketch = spec.build(range(size))
    for twin in (from_bytes(sketch.to_bytes()), from_bytes(bytearray(sketch.to_bytes())), spec.merge([sketch])):
        assert twin == sketch != spec.build(range(-size - 1, 0))
    assert pickle.loads(pickle.dumps(sketch)).kinds == copy.deepcopy(sketch).kinds == sketch.kinds


@every_spec
@pytest.mark.parametrize("size", [2, 20_000])
def test_looking_at_an_accumulator_changes_nothing(spec, size):
    items = np.random.default_rng(1).zipf(1.2, 3 * size).tolist()
    watched = holding(spec, items[:size])
    first = watched.result()
    for position, item in enumerate(items[size:]):
        watched.add(item)
        if position % 5000 == 1:
            pickle.dumps(watched)
    assert watched.result() == spec.build(items)
    assert first == spec.build(items[:size])


@order_free
@pytest.mark.parametrize("size", [2, 90])
def test_storing_and_going_on_is_like_never_having_stored(spec, size):
    stored = from_bytes(spec.build(range(size)).to_bytes())
    accumulator = spec.accumulator()
    accumulator.merge(stored)
    accumulator.update(range(size, 2 * size))
    assert accumulator.result() == spec.build(range(2 * size))
    assert stored == spec.build(range(size))


@every_spec
@pytest.mark.parametrize("held", [0, 2, 20_000])
def test_a_call_that_raises_leaves_the_accumulator_as_it_was(spec, held):
    def breaking():
        yield from range(100_000, 200_000)
        raise OSError("the source broke")

    accumulator = holding(spec, range(held))
    accumulator.add(-1)
    for call, argument, error in [
        (accumulator.add, object(), TypeError),
        (accumulator.add, (1, [2]), TypeError),
        (accumulator.update, [-5, object()], TypeError),
        (accumulator.update, [*range(100_000, 200_000), object()], TypeError),
        (accumulator.update, breaking(), OSError),
        (accumulator.merge, spec.build(["text"]), IncompatibleSketches),
        (accumulator.merge, b"nonsense", SketchError),
        (accumulator.merge, 7, TypeError),
    ]:
        with pytest.raises(error):
            call(argument)
    accumulator.update(range(100_000, 100_100))
    assert accumulator.result() == spec.build([*range(held), -1, *range(100_000, 100_100)])


@pytest.mark.parametrize("spec", [Kmv(), KmvSum(), CountMin(), TopItems()], ids=repr)
def test_three_items_are_small_when_stored_and_when_shuffled(spec):
    accumulator = spec.accumulator()
    for item in ("user-1001", "user-1002", "user-1003"):
        accumulator.add(item)
    assert len(accumulator.result().to_bytes()) < 200
    assert len(pickle.dumps(accumulator)) < 250


def test_different_kinds_of_sketch_do_not_merge():
    with pytest.raises(IncompatibleSketches, match=r"KmvSketch.*CountMinSketch"):
        Kmv().merge([CountMin().build([1]).to_bytes()])
    with pytest.raises(TypeError, match="list"):
        Kmv().merge(Kmv().build([1]).to_bytes())


def test_specs_are_frozen_and_hashable():
    assert len({Kmv(), Kmv(4096), CountMin(), CountMin(8192, 7, 9001), TopItems(), TopItems(1024, CountMin())}) == 3
    with pytest.raises(AttributeError):
        Kmv().k = 5


def test_the_bytes_do_not_depend_on_the_process():
    script = (
        "from beam_sketches import *\n"
        "for spec in Kmv(), CountMin(), TopItems(2): print(spec.build(['a', ('b', 1), 2, 'c']).to_bytes().hex())"
    )
    outputs = {
        subprocess.check_output([sys.executable, "-c", script], env={**os.environ, "PYTHONHASHSEED": seed}, text=True)
        for seed in "12"
    }
    specs = Kmv(), CountMin(), TopItems(2)
    assert outputs == {"".join(spec.build(["a", ("b", 1), 2, "c"]).to_bytes().hex() + "\n" for spec in specs)}


@pytest.mark.parametrize("spec", [Kmv(), KmvSum(), CountMin(), TopItems()], ids=repr)
def test_an_accumulator_keeps_no_reference_to_its_input(spec):
    before = pa.total_allocated_bytes()
    accumulator = holding(spec, pa.array(range(100_000)).cast(pa.string()))
    assert pa.total_allocated_bytes() == before
    assert accumulator.result() == spec.build(map(str, range(100_000)))
