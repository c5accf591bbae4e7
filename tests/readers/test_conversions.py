from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from beam_sketches.io import InputError, ReadOptions

NOON = datetime(2024, 3, 1, 12, tzinfo=UTC)


@pytest.fixture
def column(read, write):
    """Reads values as the column "v": a list as CSV cells, an Arrow array as Parquet."""

    def column(values, **options):
        if isinstance(values, list):
            return read(write("a.csv", "v|n\n" + "".join(f"{value}|1\n" for value in values)), "v", **options)
        pq.write_table(pa.table({"v": values}), "a.parquet")
        return read("a.parquet", "v", **options)

    return column


@pytest.mark.parametrize(
    ("cell", "value"),
    [("007", 7), ("-7", -7), ("+7", 7), (" 7 ", 7), ("7.0", 7), ("7.00", 7), ("", None), (" ", None)],
)
@pytest.mark.parametrize("option", ["integers", "numbers"])
def test_whole_numbers_are_read_by_value(column, option, cell, value):
    assert column(["1", cell], **{option: "v"}) == [1, value]


@pytest.mark.parametrize("value", [2**53 + 1, 2**64 - 1, 10**30 + 1, 10**70 + 1])
def test_large_ids_are_exact(column, value):
    assert column([f"{value}.0", 1], integers="v") == [value, 1]


@pytest.mark.parametrize("cell", ["0x10", "1,000", "0.5", "1_0", "-", ".0.0", "inf", "NA", "9" * 80])
@pytest.mark.parametrize("option", ["integers", "numbers"])
def test_anything_else_is_refused(column, option, cell):
    with pytest.raises(InputError, match="line 3, column 'v'"):
        column(["1", cell], **{option: "v"})


def test_an_exponent_is_fine_in_a_quantity_but_not_in_an_id(column):
    assert column(["1.23E+15"], numbers="v") == [1_230_000_000_000_000]
    with pytest.raises(InputError, match="lost digits"):
        column(["1.23E+15"], integers="v")


def test_nan_is_a_missing_quantity(column):
    assert column(pa.array([3.0, float("nan")]), numbers="v") == [3, None]


SPELLINGS = [
    "2024-03-01T12:00:00Z",
    "2024-03-01t12:00:00z",
    "2024-03-01 12:00:00.000000999+00:00",
    "2024-03-01T17:30:00+0530",
    "2024-03-01 12:00:00 UTC",
    "2024-03-01 13:00",
    "20240301T130000",
    " 2024/03/01 13:00:00",
    "1 Mar 2024 13:00",
    "March 1, 2024 1:00 PM",
    "01/Mar/2024:07:00:00 -0500",
    "Fri, 01 Mar 2024 12:00:00 GMT",
]


@pytest.mark.parametrize("first", SPELLINGS)
def test_unambiguous_spellings_are_read_alone_and_mixed(column, first):
    assert column([first, "", first], time="v", timezone="Europe/Paris") == [NOON, None, NOON]
    assert set(column([first, *SPELLINGS], time="v", timezone="Europe/Paris")) == {NOON}


@pytest.mark.parametrize("format", [None, "%d.%m.%Y %H:%M", "%d.%m.%Y %H:%M:%S.%f"])
def test_local_times_follow_daylight_saving(column, format):
    zone = ZoneInfo("America/New_York")
    clocks = [datetime(2024, 1, 1, 1, 30) + timedelta(days=day) for day in range(366)]
    cells = [clock.strftime(format) if format else clock.isoformat() for clock in clocks]
    expected = [clock.replace(tzinfo=zone).astimezone(UTC) for clock in clocks]
    assert column(cells, time="v", timezone=zone.key, time_format=format) == expected


def test_a_named_utc_is_not_taken_for_local_time(column):
    assert column(["1.3.24 12h UTC"], time="v", timezone="Asia/Tokyo", time_format="%d.%m.%y %Hh %Z") == [NOON]


@pytest.mark.parametrize("values", [pa.array([b"\xff"]), pa.array([2**31 - 1], pa.date32())])
def test_a_column_that_cannot_be_times_is_refused(column, values):
    with pytest.raises(InputError, match=r"row 1, column 'v': (cannot convert|\S+ is outside the years)"):
        column(values, time="v")


def test_a_midnight_that_the_clocks_skipped_is_the_days_first_moment(column):
    for values in (["2018-11-04"], pa.array([date(2018, 11, 4)])):
        assert column(values, time="v", timezone="America/Sao_Paulo") == [datetime(2018, 11, 4, 3, tzinfo=UTC)]


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_typed_and_epoch_times_of_any_unit(column, unit):
    times = pa.array([NOON, None], pa.timestamp(unit, "Asia/Tokyo"))
    counts = times.cast(pa.int64())
    assert column(times, time="v", timezone="Europe/Paris") == [NOON, None]
    assert column(counts, time="v", time_format=unit) == [NOON, None]
    assert column([counts[0].as_py(), ""], time="v", time_format=unit) == [NOON, None]


def test_fractions_are_kept_to_the_microsecond_and_cut_towards_the_past(column):
    assert column(["1709294400.25"], time="v", time_format="s") == [NOON + timedelta(seconds=0.25)]
    assert column(["-1"], time="v", time_format="ns") == [datetime(1969, 12, 31, 23, 59, 59, 999999, UTC)]


@pytest.mark.parametrize(
    ("cells", "format", "problem"),
    [
        (["", "01/02/2024"], None, "day or the month first.*'%d/%m/%Y' or '%m/%d/%Y'"),
        (["2024-03-01", "1701011200123"], None, "is a number.*s, ms, us or ns"),
        (["2024-03-01", "2024-02-30"], None, "is not a time"),
        (["30/04/2024", "31/04/2024"], "%d/%m/%Y", "not a time in the format"),
        (["30/04/2024", "10/04/24"], "%d/%m/%Y", "not a time in the format"),
        (["1", "1709294400000"], "s", "outside the years"),
        (["Apr 30 2024 +0200", "Apr 31 2024 +0200"], "%b %d %Y %z", "not a time in the format"),
        (["20240229", "20230229"], "%Y%m%d", "not a time in the format"),
        (["1", "soon"], "s", "not a number"),
    ],
)
def test_a_doubtful_time_is_refused_with_the_remedy(column, cells, format, problem):
    with pytest.raises(InputError, match=f"line 3, column 'v'.*{problem}"):
        column(cells, time="v", time_format=format)


@pytest.mark.parametrize(
    "option", [{"format": "xls"}, {"encoding": "ansi2"}, {"timezone": "Paris"}, {"time_format": "dd/mm/yyyy"}]
)
def test_a_wrong_option_is_refused_by_its_value(option):
    with pytest.raises(InputError, match=repr(*option.values())):
        ReadOptions("v", **option)


@pytest.mark.parametrize("values", [pa.array([1.0, 2.0**53]), pa.array([1.0, 2.0**24], pa.float32())])
def test_an_id_in_a_float_that_has_lost_digits_is_refused(column, values):
    with pytest.raises(InputError, match=r"row 2, column 'v'.*too large to keep every digit"):
        column(values, integers="v")
    assert column(pa.array([2.0**53 - 1]), integers="v") == [2**53 - 1]


@pytest.mark.parametrize("first", ["1", "1.0", '"1"', str(2**60)])
def test_such_a_float_is_refused_in_json_too(read, write, first):
    with pytest.raises(InputError, match=r"line 2, column 'v'.*too large to keep every digit"):
        read(write("a.jsonl", f'{{"v": {first}}}\n{{"v": 9007199254740993.0}}\n'), "v", integers="v")


@pytest.mark.parametrize("values", [["45352", "", "45352.33333"], pa.array([45352, None, 45352.33333])])
def test_a_spreadsheets_day_numbers(column, values):
    paris = ZoneInfo("Europe/Paris")
    expected = [datetime(2024, 3, 1, tzinfo=paris), None, datetime(2024, 3, 1, 8, tzinfo=paris)]
    assert column(values, time="v", time_format="excel", timezone=paris.key) == expected
    with pytest.raises(InputError, match=r"is a number.*time_format=.*excel.*%Y%m%d"):
        column(values, time="v")


@pytest.mark.parametrize("values", [["20260301"], pa.array([20260301]), pa.array([20260301.0])])
def test_a_number_that_spells_a_date(column, values):
    assert column(values, time="v", time_format="%Y%m%d") == [datetime(2026, 3, 1, tzinfo=UTC)]


@pytest.mark.parametrize("values", [["2050-07-01 12:00"], ["1 Jul 2050 12:00"], pa.array([datetime(2050, 7, 1, 12)])])
def test_summer_time_goes_on_after_2037(column, values):
    assert column(values, time="v", timezone="Europe/Paris") == [datetime(2050, 7, 1, 10, tzinfo=UTC)]


def test_weights_may_be_negative_or_fractional_if_the_sketch_takes_that(column):
    both = {"weight": "v", "negative_weights": True, "decimals": 2}
    assert column(["22.96", "-1", ""], **both) == [Decimal("22.96"), -1, None]
    assert column([" +1e-2", "0.1249999999999999999999", "-1.005"], **both) == list(
        map(Decimal, ["0.01", "0.12", "-1.01"])
    )
    assert column(pa.array([0.5]), **both) == [0.5]
    with pytest.raises(InputError, match=r"line 3, column 'v': '22.96' is not a whole number.*decimals="):
        column(["1", "22.96"], weight="v")
    for cell, options in (
        ("1,5", both),
        ("1e30", both),
        ("-0.5", {"weight": "v", "decimals": 2}),
        ("-1", {"weight": "v"}),
    ):
        with pytest.raises(InputError, match="line 3, column 'v'"):
            column(["1", cell], **options)


def test_a_bad_value_in_a_dictionary_is_refused_with_its_first_row(column):
    with pytest.raises(InputError, match="row 41, column 'v': 'x' is not a whole number"):
        column(pa.array(["1", "2"] * 20 + ["x", "1", "x"]), integers="v")
