import datetime as dt
import zoneinfo

import apache_beam as beam
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from apache_beam.transforms.window import IntervalWindow

from beam_sketches import Kmv, SketchError
from beam_sketches.transforms import CalendarWindows, MergeSketches, SketchDistinct
from beam_sketches.transforms.calendar import period_within
from tests.transforms.running import apply, batch_pipeline, panes_of, source

# Changes of an hour, at midnight, of half an hour, across midnight, and a day that never was.
CHANGES = [
    ("Europe/Paris", "2024-03-31"),
    ("Europe/Paris", "2024-10-27"),
    ("America/Sao_Paulo", "2017-10-15"),
    ("America/Sao_Paulo", "2018-02-18"),
    ("Australia/Lord_Howe", "2024-04-07"),
    ("Australia/Lord_Howe", "2024-10-06"),
    ("America/St_Johns", "2005-10-30"),
    ("Pacific/Apia", "2011-12-30"),
    ("Asia/Kolkata", "1969-12-31"),
]


@pytest.mark.parametrize(("zone", "day"), CHANGES)
@pytest.mark.parametrize("every", ["hour", "day", "week", "month"])
def test_periods_tile_time_and_follow_the_local_clock(zone, day, every):
    windows = CalendarWindows(every, zone)
    times = (pd.Timestamp(day).value // 1000 + np.arange(-300, 300) * 590_000_000).tolist()
    spans = list(map(windows.span, times))
    assert all(start <= time < end for time, (start, end) in zip(times, spans, strict=True))
    assert all(windows.span(start) == windows.span(end - 1) == (start, end) for start, end in spans)
    labels = period_within(windows).starts(np.array(times)).tolist()
    assert len(set(labels)) == len(set(spans)) == len(set(zip(labels, spans, strict=True)))
    if zone != "America/St_Johns":  # where the clock showed one date twice
        pattern = {"hour": "%F %H %z", "day": "%F", "week": "%G %V", "month": "%Y %m"}[every]
        names = [dt.datetime.fromtimestamp(time // 10**6, zoneinfo.ZoneInfo(zone)).strftime(pattern) for time in times]
        assert len(set(names)) == len(set(spans)) == len(set(zip(names, spans, strict=True)))


def test_times_centuries_apart_get_their_hours():
    times = np.array([0, 10**16, 1, -(10**16)])
    assert period_within(CalendarWindows("hour")).starts(times).tolist() == [
        t - t % 3_600_000_000 for t in times.tolist()
    ]


@pytest.mark.parametrize("arguments", [("decade",), ("day", "Mars/Olympus")])
def test_an_unknown_period_or_zone_is_refused(arguments):
    with pytest.raises(SketchError, match=arguments[-1]):
        CalendarWindows(*arguments)


def sketches_by_day(pipeline):
    """Two rows of one day in Tokyo, which lie on two days in UTC."""
    table = source(pipeline, [pa.table({"key": [1, 1], "time": [-3600, 3600]})])
    days = {"item": "time", "time": "time", "window": CalendarWindows("day", "Asia/Tokyo")}
    return table | SketchDistinct.Globally(**days), table | SketchDistinct.PerKey(key="key", **days) | beam.Values()


def test_a_runner_is_told_of_no_window_fn_in_python():
    pipeline = batch_pipeline()
    for sketches in sketches_by_day(pipeline):
        assert apply(sketches, MergeSketches.Globally(Kmv())).windowing.windowfn == CalendarWindows("day", "Asia/Tokyo")
    strategies = pipeline.to_runner_api().components.windowing_strategies.values()
    assert {strategy.window_fn.urn.split(":")[2] for strategy in strategies} == {"global_windows", "fixed_windows"}


def test_windows_that_are_assigned_again_stay_on_the_calendar():
    with batch_pipeline() as pipeline:
        found = [panes_of(apply(pcoll, beam.WindowInto(pcoll.windowing))) for pcoll in sketches_by_day(pipeline)]
    day = IntervalWindow(-9 * 3600, 15 * 3600)
    assert [[(pane.window, pane.value.value) for pane in panes] for panes in found] == [[(day, 2)]] * 2
