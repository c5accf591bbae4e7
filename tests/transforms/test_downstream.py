"""Merging, querying and writing out sketches, and never adding up panes that repeat each other."""

import base64
import copy
import datetime as dt
import json
from decimal import Decimal

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.testing.test_stream import TestStream
from apache_beam.transforms import trigger
from apache_beam.transforms.window import FixedWindows, GlobalWindows, Sessions, SlidingWindows, TimestampedValue

from beam_sketches import CountMin, Kmv, SketchError, TopItems, from_bytes
from beam_sketches.transforms import (
    CountMinCombineFn,
    MergeSketches,
    QueryFrequencies,
    SketchDistinct,
    SketchFrequencies,
    SketchGlobally,
    SketchTopItems,
    ToRows,
)
from tests.transforms.running import apply, batch_pipeline, panes_of, run, source, streaming_pipeline
from tests.transforms.test_panes import Uneven

ACCUMULATING, DISCARDING = trigger.AccumulationMode.ACCUMULATING, trigger.AccumulationMode.DISCARDING


def in_pairs(mode, windows=None):
    fn = trigger.AfterWatermark(early=trigger.AfterCount(2))
    return beam.WindowInto(windows or FixedWindows(10), trigger=fn, accumulation_mode=mode)


def six_items():
    stream = TestStream()
    for _ in range(3):
        stream.add_elements([TimestampedValue("a", 1), TimestampedValue("a", 2)])
    return stream.advance_watermark_to(20).advance_watermark_to_infinity()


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


def test_queries_go_to_the_sketch_of_their_own_window():
    for windows in (FixedWindows(10), SlidingWindows(20, 10), Uneven()):
        with batch_pipeline() as pipeline:
            seen = apply(
                source(pipeline, [TimestampedValue("a", t) for t in range(1, 50, 3)]), beam.WindowInto(windows)
            )
            asked = [TimestampedValue(item, t) for item in ("a", "b", None) for t in (5, 22, 47, 99)]
            asked = apply(source(pipeline, asked), beam.WindowInto(windows))
            truth, questions = panes_of(seen), panes_of(asked)
            answers = panes_of(asked | QueryFrequencies(seen | SketchFrequencies.Globally()))
        expected = [
            ((q.value, sum(q.value == t.value and q.window == t.window for t in truth)), q.window, q.timestamp)
            for q in questions
        ]
        assert sorted((a[:3] for a in answers), key=repr) == sorted(expected, key=repr)


@pytest.mark.parametrize("flags", [[], ["--runtime_type_check"]])
def test_queries_of_many_items_and_of_arrays(flags):
    with batch_pipeline(*flags) as pipeline:
        sketches = source(pipeline, [TopItems().build([1, 1]), CountMin().build([1, 2]).to_bytes()])
        answers = panes_of(source(pipeline, [*range(9000), np.array([1, 2])]) | QueryFrequencies(sketches))
    assert sorted(pane.value for pane in answers) == sorted((i, {1: 3, 2: 1}.get(i, 0)) for i in [*range(9000), 1, 2])


@pytest.mark.parametrize("mode", [ACCUMULATING, DISCARDING])
@pytest.mark.parametrize("windows", [FixedWindows(10), SlidingWindows(10, 5)], ids=["fixed", "sliding"])
def test_a_query_sees_six_items_whether_the_panes_accumulate_or_not(mode, windows):
    with streaming_pipeline() as pipeline:
        items = pipeline | six_items() | in_pairs(mode, windows)
        sketches = items | SketchFrequencies.Globally()
        panes, answers = panes_of(sketches), panes_of(items | QueryFrequencies(sketches))
    assert len(panes) > 2
    assert {pane.value for pane in answers} == {("a", 6)}


def test_queries_refuse_windows_that_do_not_match_and_panes_that_cannot_be_told_apart():
    items = source(batch_pipeline(), [])
    tens = apply(items, beam.WindowInto(FixedWindows(10)))
    sessions = apply(items, beam.WindowInto(Sessions(5)))
    accumulating = apply(apply(items, in_pairs(ACCUMULATING)), SketchFrequencies.Globally())
    for asked, sketches, complaint in [
        (items, apply(tens, SketchFrequencies.Globally()), "same windows"),
        (tens, apply(items, SketchFrequencies.Globally(window=FixedWindows(20))), "same windows"),
        (sessions, apply(sessions, SketchFrequencies.Globally()), "sessions"),
        (items, apply(accumulating, beam.WindowInto(GlobalWindows())), "more than once"),
        (tens, (accumulating, accumulating) | beam.Flatten(), "more than once"),
        (
            tens,
            apply(apply(apply(items, in_pairs(ACCUMULATING)), SketchFrequencies.PerKey()), beam.Values()),
            "than once",
        ),
    ]:
        with pytest.raises(SketchError, match=complaint):
            apply(asked, QueryFrequencies(sketches))


def test_rows_for_a_sink():
    rows = [{"site": "a", "app": 1, "user": user, "time": 86_400} for user in range(3)]
    sketch = SketchDistinct.PerKey(key=("site", "app"), item="user", time="time", window=FixedWindows(86_400))
    data = Kmv().build(range(3)).to_bytes()
    assert run(rows, sketch, ToRows(key=("site", "app"))) == [
        {"site": "a", "app": 1, "period": dt.datetime(1970, 1, 2, tzinfo=dt.UTC), "sketch": data}
        | dict.fromkeys(["estimate", "lower", "upper"], 3)
    ]
    [row] = run(rows, sketch, ToRows(["site", "app"], text=True), beam.Map(json.dumps), beam.Map(json.loads))
    assert (row["period"], base64.b64decode(row["sketch"])) == ("1970-01-02T00:00:00+00:00", data)
    assert run([1], SketchFrequencies.Globally(), ToRows()) == [{"sketch": CountMin().build([1]).to_bytes()}]
    with pytest.raises(Exception, match="has 2 parts"):
        run(rows, sketch, ToRows("site"))


def test_rows_of_accumulating_panes_say_which_is_the_latest():
    with streaming_pipeline() as pipeline:
        rows = panes_of(pipeline | six_items() | in_pairs(ACCUMULATING) | SketchFrequencies.Globally() | ToRows())
    assert [(row.value["pane"], from_bytes(row.value["sketch"]).total) for row in rows][:3] == [(0, 2), (1, 4), (2, 6)]
