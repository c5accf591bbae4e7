"""What a time is, for single values and for columns, against `datetime` and `zoneinfo`."""

import datetime as dt
import zoneinfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from apache_beam.utils.timestamp import Timestamp

from beam_sketches import SketchError
from beam_sketches.periods.clocks import from_clock, from_clocks
from beam_sketches.periods.times import INSTANT, first_outside, instants, time_of, times_of

NEW_YORK, TOKYO = "America/New_York", "Asia/Tokyo"
MICROSECOND = dt.timedelta(microseconds=1)


def micros(text):
    return (dt.datetime.fromisoformat(text) - dt.datetime(1970, 1, 1, tzinfo=dt.UTC)) // MICROSECOND


def layouts(values, kind=None):
    array = pa.array(values, kind)
    yield from (array, pa.concat_arrays([array, array])[len(array) :], array.dictionary_encode())
    yield pa.chunked_array([array[:1], array[:0], array[1:]])
    yield pa.chunked_array([array[:1].dictionary_encode(), array[1:].dictionary_encode()])
    if array.type == pa.string():
        yield from (array.cast(pa.string_view()), array.cast(pa.large_string()))


MARCH = "2026-03-01T00:00-05:00"
TIMES = [
    *((date, MARCH) for date in (dt.date(2026, 3, 1), "2026-03-01", "20260301", " 2026-03-01 ")),
    *((time, "2026-03-01T00:00+09:00") for time in (dt.datetime(2026, 3, 1), "2026-03-01T00", "2026-03-01 00:00:00")),
    *((time, MARCH) for time in (dt.datetime.fromisoformat(MARCH), MARCH, 1772341200, 1772341200.0)),
    *((f"2026-03-01{rest}", MARCH) for rest in ("t05:00z", " 05:00:00 UTC", " 05:00 GMT", "T06:00:00+0100")),
    ("1969-12-31T23:59:59.999999999Z", "1969-12-31T23:59:59.999999Z"),
    ("9000-01-01T00:00:00.123456789Z", "9000-01-01T00:00:00.123456Z"),
    (dt.date(2100, 7, 1), "2100-07-01T00:00-04:00"),
    (20260230, "1970-08-23T11:50:30Z"),
]


@pytest.mark.parametrize(("value", "expected"), TIMES, ids=str)
def test_a_date_is_on_the_calendar_and_a_time_without_a_zone_on_the_clock(value, expected):
    assert time_of(value, NEW_YORK, TOKYO) == micros(expected)
    for column in layouts([value] * 3):
        assert times_of(column, NEW_YORK, TOKYO).tolist() == [micros(expected)] * 3


def test_each_text_of_a_column_is_read_as_it_would_be_alone():
    texts = [(value, micros(expected)) for value, expected in TIMES if isinstance(value, str)]
    for a, first in texts:
        for b, second in texts:
            assert times_of(pa.array([a, b]), NEW_YORK, TOKYO).tolist() == [first, second]


def test_the_times_of_other_libraries():
    for value in (
        np.datetime64("2026-03-01"),
        pa.scalar(dt.date(2026, 3, 1)),
        Timestamp(1772341200),
        pd.Timestamp(MARCH),
    ):
        assert time_of(value, NEW_YORK, TOKYO) == micros(MARCH)
    for value in (np.datetime64("2026-03-01T14:00"), pd.Timestamp("2026-03-01T14:00:00.000000001")):
        assert time_of(value, NEW_YORK, TOKYO) == micros(MARCH)
    assert times_of(pa.array([dt.date(2026, 3, 1)], pa.date64()), NEW_YORK).tolist() == [micros(MARCH)]
    assert time_of(np.int8(3)) == time_of(np.float16(3)) == 3 * 10**6


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        *((number, "looks like a date") for number in (20260301, 19000101, 21991231, 20240229, 20260301.0)),
        *((text, "not a time in ISO 8601") for text in ("1 March", "1701011200123", "2026-02-30")),
        *((nothing, "has no time") for nothing in (None, float("nan"), "")),
        (1772341200000, "divide milliseconds"),
        *((time, "outside the years") for time in (dt.date.max, dt.datetime.min, "9999-12-31", float("inf"))),
    ],
    ids=str,
)
def test_what_is_no_time_is_refused_with_the_remedy(value, complaint):
    with pytest.raises(SketchError, match=complaint):
        time_of(value, NEW_YORK, TOKYO)
    with pytest.raises(SketchError, match=complaint):
        times_of(pa.array([value]), NEW_YORK, TOKYO)


@pytest.mark.parametrize("value", [True, b"2026-03-01", dt.time(1), np.timedelta64(1, "s")], ids=repr)
def test_other_types_are_refused(value):
    with pytest.raises(TypeError):
        time_of(value)
    with pytest.raises(TypeError, match="a time column holds"):
        times_of(pa.array([value]))


def test_seconds_that_count_from_zero_are_not_taken_for_dates():
    seconds = np.arange(18_000_000, 23_000_000, 97)
    assert (times_of(pa.array(seconds)) == seconds * 10**6).all()
    for number in (21000229, 20261301, 20260100, 20260001, 18991231, 22000101, 20260301.5):
        assert times_of(pa.array([number])).tolist() == [time_of(number)] == [number * 10**6]
    with pytest.raises(SketchError, match="20260301 looks like a date"):
        times_of(pa.chunked_array([[0], [20260301, 20260302]]))


def test_a_column_of_microseconds_is_not_copied():
    ticks = np.arange(5)
    assert np.shares_memory(times_of(pa.array(ticks).view(pa.timestamp("us"))), ticks)


def test_instants_keep_their_nulls_whatever_lies_under_them():
    column = pa.array(np.array([2**62, 0, 2**62]), pa.timestamp("s"), mask=np.array([True, False, True]))
    assert instants(column, "UTC", TOKYO) == pa.array([None, -9 * 3600 * 10**6, None], INSTANT)
    assert first_outside(column) is None
    assert first_outside(pa.array([dt.date(2, 1, 1), dt.date(9998, 12, 31), None, dt.date(9999, 1, 1)])) == 3
    assert first_outside(pa.array([-(2**63), 2**63 - 1], pa.timestamp("ns"))) is None


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        *(("Europe/Paris", day) for day in ("2024-03-31", "2024-10-27", "2050-03-27", "2050-10-30", "9000-07-01")),
        *(("Australia/Lord_Howe", day) for day in ("2024-04-07", "2024-10-06")),
        ("America/Sao_Paulo", "2018-11-04"),
        ("America/Havana", "2024-11-03"),
        ("Pacific/Apia", "2011-12-30"),
    ],
)
def test_a_clock_time_is_the_first_instant_at_which_the_clocks_had_reached_it(zone, day):
    minutes = micros(f"{day}T00:00Z") // 10**6 + 60 * np.arange(-3000, 4500)
    rules = zoneinfo.ZoneInfo(zone)
    shown = np.array(
        [second + dt.datetime.fromtimestamp(second, rules).utcoffset().total_seconds() for second in minutes.tolist()]
    )
    clocks = minutes[1500:-1500:7]
    expected = [int(minutes[(shown >= clock).argmax()]) * 10**6 for clock in clocks]
    assert from_clocks(clocks * 10**6, zone).tolist() == expected
    assert [from_clock(clock * 10**6, zone) for clock in clocks.tolist()] == expected
    strays = [micros("0002-01-01T00:00Z"), micros("9998-12-31T23:59Z")]
    assert from_clocks(np.append(clocks * 10**6, strays), zone).tolist()[:-2] == expected
