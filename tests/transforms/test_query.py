"""Asking for counts from the sketches of a window."""

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.transforms.window import FixedWindows, GlobalWindows, Sessions, SlidingWindows, TimestampedValue

from beam_sketches import CountMin, SketchError, TopItems
from beam_sketches.transforms import (
    QueryFrequencies,
    SketchFrequencies,
)
from tests.transforms.running import apply, batch_pipeline, panes_of, source, streaming_pipeline
from tests.transforms.test_panes import Uneven
from tests.transforms.triggers import ACCUMULATING, DISCARDING, in_pairs, six_items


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
