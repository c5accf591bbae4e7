"""Pickles and checkpoints are stored data. Never change what wire.json holds; add to it."""

import json
import pathlib
import pickle
import pickletools

import pytest

from beam_sketches import CorruptSketch, CountMin, IncompatibleSketches, Kmv, TopItems
from beam_sketches.transforms import SketchCombineFn
from beam_sketches.transforms.merge import _MergeCombineFn
from tests import pickled

GOLDEN = json.loads(pathlib.Path(__file__).with_name("wire.json").read_text())
SPECS = {"kmv": Kmv(2, seed=7), "count_min": CountMin(4, 2), "top_items": TopItems(2, CountMin(16, 2))}
ITEMS = ["a", "b", "a", 3]


@pytest.mark.parametrize("name", SPECS)
def test_encoded_accumulators_keep_opening_and_go_on_counting(name):
    spec, stored = SPECS[name], {form: bytes.fromhex(data) for form, data in GOLDEN[name].items()}
    for accumulator in (
        SketchCombineFn(spec).get_accumulator_coder().decode(stored["coder"]),
        pickle.loads(stored["pickle"]),
        _MergeCombineFn(spec).get_accumulator_coder().decode(stored["merging"])[0],
    ):
        assert (accumulator.spec, accumulator.result().kinds) == (spec, {"text", "number"})
        accumulator.add("a")
        assert accumulator.result() == spec.build([*ITEMS, "a"])


@pytest.mark.parametrize("name", pickled.SPECS)
def test_released_pickles_of_specs_open_and_build_the_same_sketches(name):
    spec = pickle.loads(bytes.fromhex(GOLDEN["pickles"]["specs"][name]))
    assert (spec, hash(spec), repr(spec)) == (today := pickled.SPECS[name], hash(today), repr(today))
    assert (
        spec.build(pickled.STREAMS["large"]).to_bytes().hex() == GOLDEN["pickles"]["sketches"][f"large {name}"]["bytes"]
    )


def test_released_pickles_of_sketches_open_with_their_bytes_and_kinds():
    made = pickled.sketches()
    assert made.keys() == GOLDEN["pickles"]["sketches"].keys()
    for name, stored in GOLDEN["pickles"]["sketches"].items():
        opened = pickle.loads(bytes.fromhex(stored["pickle"]))
        for sketch in (opened, pickle.loads(pickle.dumps(opened)), made[name]):
            assert (sketch.to_bytes().hex(), sorted(sketch.kinds)) == (stored["bytes"], stored["kinds"]), name
        assert opened == made[name], name


@pytest.mark.parametrize("name", pickled.SPECS)
def test_released_pickles_of_sketches_merge_with_those_of_today(name):
    spec, items = pickled.SPECS[name], pickled.STREAMS["large"]
    opened = pickle.loads(bytes.fromhex(GOLDEN["pickles"]["sketches"][f"large {name}"]["pickle"]))
    assert spec.merge([opened, spec.build(["b"])]) == spec.merge([spec.build(items), spec.build(["b"])])
    with pytest.raises(IncompatibleSketches, match="kind"):
        spec.merge([opened, spec.build([(1, 2, 3)])])


@pytest.mark.parametrize("size", pickled.STREAMS)
@pytest.mark.parametrize("name", pickled.SPECS)
def test_released_pickles_of_accumulators_open_and_go_on_counting(name, size):
    opened = pickle.loads(bytes.fromhex(GOLDEN["pickles"]["accumulators"][f"{size} {name}"]))
    stored = GOLDEN["pickles"]["sketches"][f"{size} {name}"]
    assert opened.spec == pickled.SPECS[name]
    assert (opened.result().to_bytes().hex(), sorted(opened.result().kinds)) == (stored["bytes"], stored["kinds"])
    today = opened.spec.accumulator()
    today.merge(opened.spec.build(pickled.STREAMS[size]))
    for accumulator in (opened, today):
        accumulator.update(["a", *range(100, 200)])
    assert opened.result() == today.result() != opened.spec.build(pickled.STREAMS[size])


@pytest.mark.parametrize("spec", SPECS.values(), ids=SPECS)
def test_a_pickle_names_one_function_and_none_of_our_classes(spec):
    accumulator = spec.accumulator()
    accumulator.update(ITEMS)
    for value, function in [(accumulator, "unpack_accumulator"), (accumulator.result(), "unpack")]:
        names = [argument for _, argument, _ in pickletools.genops(pickle.dumps(value)) if isinstance(argument, str)]
        assert names == ["beam_sketches.wire", function]


def test_an_accumulator_of_a_newer_version_is_refused():
    with pytest.raises(CorruptSketch, match="newer"):
        SketchCombineFn(Kmv()).get_accumulator_coder().decode(b"\x02" + bytes.fromhex(GOLDEN["kmv"]["coder"])[1:])
