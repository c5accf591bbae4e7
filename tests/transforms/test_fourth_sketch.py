import mmh3
import pyarrow as pa
import pytest
from apache_beam.transforms.window import FixedWindows

from beam_sketches.transforms import MergeSketches, SketchPerKey
from tests.fourth_sketch import Buckets
from tests.transforms.running import run


@pytest.mark.parametrize("options", [{"fanout": 3}, {"time": "time", "window": FixedWindows(10)}])
def test_a_new_sketch_runs_through_the_transforms_once_it_is_registered(options):
    items = {"few": ["a", "b"], "many": [str(i % 20) for i in range(500)]}
    table = pa.Table.from_pylist([{"key": key, "item": item, "time": 1} for key in items for item in items[key]])
    found = run([table], SketchPerKey(Buckets(), key="key", item="item", **options), MergeSketches.PerKey(Buckets()))
    assert {key: sketch.bits for key, sketch in found} == {
        key: sum({1 << mmh3.hash64(item, 9001, signed=False)[0] % 64 for item in items[key]}) for key in items
    }
