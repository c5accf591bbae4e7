"""Sketches as rows for a sink."""

import base64
import datetime as dt
import json

import apache_beam as beam
import pytest
from apache_beam.transforms.window import FixedWindows

from beam_sketches import CountMin, Kmv, from_bytes
from beam_sketches.transforms import (
    SketchDistinct,
    SketchFrequencies,
    ToRows,
)
from tests.transforms.running import panes_of, run, streaming_pipeline
from tests.transforms.triggers import ACCUMULATING, in_pairs, six_items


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
