"""Merging sketches, and never adding up panes that repeat each other."""

import copy
import datetime as dt
from decimal import Decimal

import apache_beam as beam
import pytest
from apache_beam.transforms.window import FixedWindows, GlobalWindows

from beam_sketches import CountMin, Kmv, SketchError, TopItems
from beam_sketches.transforms import (
    CountMinCombineFn,
    MergeSketches,
    SketchDistinct,
    SketchFrequencies,
    SketchGlobally,
    SketchTopItems,
)
from tests.transforms.running import apply, batch_pipeline, panes_of, run, source, streaming_pipeline
from tests.transforms.triggers import ACCUMULATING, DISCARDING, in_pairs, six_items


@pytest.mark.parametrize("spec", [Kmv(16), CountMin(16, 2), TopItems()], ids=repr)
def test_merging_sketches_or_their_bytes_is_sketching_all_their_items(spec):
    parts = [spec.build(range(50)), spec.build(range(30, 90)).to_bytes(), None]
    whole = spec.build([*range(50), *range(30, 90)])
    assert run(parts, MergeSketches.Globally(spec)) == [whole]
    assert run([], MergeSketches.Globally(spec)) == [spec.build([])]
    keyed = [*(("k", part) for part in parts), ("other", parts[0])]
    assert dict(run(keyed, MergeSketches.PerKey(spec, fanout=2))) == {"k": whole, "other": parts[0]}


def test_keys_that_came_from_columns_can_be_merged_again():
    rows = [{"key": key, "item": 1} for key in (Decimal("1.5"), dt.date(2024, 1, 1), b"x")]
    merged = run(rows, SketchDistinct.PerKey(key="key", item="item"), MergeSketches.PerKey(Kmv()))
    assert dict(merged) == {row["key"]: Kmv().build([1]) for row in rows}


def test_merging_refuses_other_seeds_and_kinds_also_across_bundles():
    with pytest.raises(Exception, match="seed 7"):
        run([Kmv(seed=7).build([1])], MergeSketches.Globally(Kmv()))
    with pytest.raises(Exception, match=r"no item can match"), batch_pipeline() as pipeline:
        parts = [source(pipeline, [("k", Kmv().build(items))]) for items in ([1], [1, "1"], ["1"])]
        _ = parts | beam.Flatten() | MergeSketches.PerKey(Kmv())


@pytest.mark.parametrize(
    "between",
    [
        [],
        [beam.WindowInto(GlobalWindows())],
        [beam.Map(lambda sketch: sketch.to_bytes()), beam.WindowInto(FixedWindows(60)), beam.Reshuffle()],
    ],
)
@pytest.mark.parametrize(
    ("spec", "build"),
    [
        (CountMin(), SketchFrequencies.Globally()),
        (TopItems(), SketchTopItems.Globally()),
        (CountMin(), beam.CombineGlobally(CountMinCombineFn()).without_defaults()),
    ],
)
def test_accumulating_panes_are_refused_when_the_pipeline_is_built(spec, build, between):
    sketches = source(batch_pipeline(), []) | in_pairs(ACCUMULATING) | build
    for step in between:
        sketches = apply(sketches, copy.deepcopy(step))
    with pytest.raises(SketchError, match="DISCARDING"):
        _ = sketches | MergeSketches.Globally(spec)


def test_accumulating_panes_are_found_behind_combine_globallys_side_input():
    items = source(batch_pipeline(), []) | in_pairs(ACCUMULATING, GlobalWindows())
    with pytest.raises(SketchError, match="DISCARDING"):
        _ = items | beam.CombineGlobally(CountMinCombineFn()) | MergeSketches.Globally(CountMin())


@pytest.mark.parametrize(("spec", "mode"), [(CountMin(), DISCARDING), (Kmv(), ACCUMULATING)], ids=repr)
def test_discarding_panes_roll_up_and_so_do_kmv_panes_of_any_mode(spec, mode):
    with streaming_pipeline() as pipeline:
        sketches = pipeline | six_items() | in_pairs(mode) | SketchGlobally(spec)
        panes = panes_of(apply(sketches, beam.WindowInto(FixedWindows(60))) | MergeSketches.Globally(spec))
    assert [pane.value for pane in panes] == [spec.build(["a"] * 6)]
