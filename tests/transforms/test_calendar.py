import datetime as dt
import zoneinfo

import numpy as np
import pandas as pd
import pytest

from beam_sketches import SketchError
from beam_sketches.transforms import CalendarWindows
from beam_sketches.transforms.calendar import period_within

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
