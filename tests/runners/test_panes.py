"""A stream on Flink gives early and late panes, in the days of a time zone."""

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing.test_stream import TestStream
from apache_beam.transforms import trigger
from apache_beam.transforms.window import TimestampedValue
from apache_beam.utils.windowed_value import PaneInfoTiming

from beam_sketches.transforms import CalendarWindows, SketchFrequencies
from beam_sketches.transforms.calendar import assigning
from tests.runners.conformance import COUNT_MIN, Results

DAY, HOUR = 1_711_839_600, 3600  # 31 March 2024 begins in Paris, and has 23 hours.


def described(sketch, pane=beam.DoFn.PaneInfoParam):
    return pane.index, PaneInfoTiming.to_string(pane.timing), sketch.to_bytes()


@pytest.mark.systems
def test_each_pane_on_flink_holds_what_had_arrived(flink, tmp_path):
    stream = TestStream(coder=beam.coders.StrUtf8Coder()).with_output_types(str)
    stream.add_elements([TimestampedValue(item, DAY + HOUR) for item in "abc"])
    stream.advance_watermark_to(DAY + 23 * HOUR)
    stream.add_elements([TimestampedValue("a", DAY + 22 * HOUR), TimestampedValue("d", DAY + 23 * HOUR)])
    stream.advance_watermark_to_infinity()
    days = beam.WindowInto(
        CalendarWindows("day", "Europe/Paris"),
        trigger=trigger.AfterWatermark(early=trigger.AfterCount(2), late=trigger.AfterCount(1)),
        accumulation_mode=trigger.AccumulationMode.ACCUMULATING,
        allowed_lateness=HOUR,
    )
    results = Results(tmp_path)
    # A bundle holds the watermark back, so in a larger one the late element could still be on time.
    options = PipelineOptions([*flink.args(streaming=True), "--parallelism=1", "--max_bundle_size=1"])
    with beam.Pipeline(options=options) as pipeline:
        items = pipeline | stream
        results.keep("ours", items | SketchFrequencies.Globally(COUNT_MIN, window=days) | "Ours" >> beam.Map(described))
        groups = items | assigning(days.windowing) | beam.GroupBy(lambda _: 0) | beam.Values()
        results.keep("grouped", groups | beam.Map(lambda group: COUNT_MIN.build(list(group))) | beam.Map(described))

    def pane(start, index, timing, items):
        return start, (index, timing, COUNT_MIN.build(list(items)).to_bytes())

    panes = sorted(results["ours"])
    assert panes == sorted(results["grouped"])
    assert panes[:3] == [pane(DAY, 0, "EARLY", "ab"), pane(DAY, 1, "ON_TIME", "abc"), pane(DAY, 2, "LATE", "abca")]
    # The watermark leaps past the second day and its lateness at once. Flink then adds an empty pane to any grouping.
    assert set(panes[-2:]) == {pane(DAY + 23 * HOUR, 0, "ON_TIME", items) for items in ("d", "")}
