"""Accumulators in a checkpoint are stored data. Never change what wire.json holds; add to it."""

import json
import pathlib
import pickle
import pickletools

import pytest

from beam_sketches import CorruptSketch, CountMin, Kmv, TopItems
from beam_sketches.transforms import SketchCombineFn
from beam_sketches.transforms.merge import _MergeCombineFn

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
