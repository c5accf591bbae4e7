"""A small stream, and a trigger that gives its window several panes."""

import apache_beam as beam
from apache_beam.testing.test_stream import TestStream
from apache_beam.transforms import trigger
from apache_beam.transforms.window import FixedWindows, TimestampedValue

ACCUMULATING, DISCARDING = trigger.AccumulationMode.ACCUMULATING, trigger.AccumulationMode.DISCARDING


def in_pairs(mode, windows=None):
    fn = trigger.AfterWatermark(early=trigger.AfterCount(2))
    return beam.WindowInto(windows or FixedWindows(10), trigger=fn, accumulation_mode=mode)


def six_items():
    stream = TestStream()
    for _ in range(3):
        stream.add_elements([TimestampedValue("a", 1), TimestampedValue("a", 2)])
    return stream.advance_watermark_to(20).advance_watermark_to_infinity()
