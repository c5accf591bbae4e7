"""Beam would ignore a private name that it no longer reads, so these check that it still does."""

import apache_beam as beam
from apache_beam.transforms.window import IntervalWindow, SlidingWindows, TimestampedValue

from beam_sketches.transforms.beam_internals import ProcessesElements, in_own_window
from tests.transforms.running import batch_pipeline, panes_of, source


def test_beam_asks_a_dofn_for_the_function_that_has_its_arguments():
    assert all(hasattr(beam.DoFn, name) for name in vars(ProcessesElements) if not name.startswith("__"))


def test_a_side_input_comes_from_the_elements_own_window_where_windows_overlap():
    with batch_pipeline() as pipeline:
        times = source(pipeline, [TimestampedValue(t, t) for t in (5, 15)]) | beam.WindowInto(SlidingWindows(20, 10))
        panes = panes_of(times | beam.Map(lambda _, seen: sorted(seen), in_own_window(beam.pvalue.AsList(times))))
    assert {pane.window: pane.value for pane in panes} == {
        IntervalWindow(-10, 10): [5],
        IntervalWindow(0, 20): [5, 15],
        IntervalWindow(10, 30): [15],
    }
