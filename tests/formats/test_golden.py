"""Stored sketches outlive releases. If a test here fails, change the code and not golden.json."""

import datetime

import pyarrow as pa
import pytest
from apache_beam.utils.timestamp import Timestamp

from beam_sketches import SketchError, TopItems, from_bytes
from tests.formats.samples import EVERY_KIND, family, samples


def test_the_same_items_give_the_golden_bytes(name, golden):
    assert samples()[name][1] == golden


def test_the_golden_bytes_give_the_same_sketch(name, golden):
    sketch, loaded = samples()[name][0], from_bytes(golden, family)
    assert loaded == sketch
    assert loaded.kinds == (set() if name.startswith("kmv") else sketch.kinds)


def test_top_items_come_back_as_the_values_that_went_in():
    found = [item for item, _ in from_bytes(samples()["top every kind"][1]).top(100)]
    assert sorted(map(repr, found)) == sorted(map(repr, EVERY_KIND))


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
@pytest.mark.parametrize("zone", [None, datetime.UTC])
def test_times_at_the_ends_of_their_range_can_be_read_back(unit, zone):
    sketch = TopItems().build([pa.scalar(ticks, pa.timestamp(unit, zone)) for ticks in (-(2**63), 1, 2**63 - 1)])
    assert from_bytes(sketch.to_bytes()) == sketch


def test_a_time_that_no_value_can_hand_back_says_what_to_do():
    if not hasattr(Timestamp, "nanos"):
        pytest.skip("the times of this Beam have no nanoseconds")
    with pytest.raises(SketchError, match="Round it"):
        TopItems().build([Timestamp(2**36, 1, 9)])
