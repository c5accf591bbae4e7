"""The questions about periods, sets and sums, against plain Python on the same rows."""

import collections
import datetime
import decimal
import itertools
import random

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from beam_sketches import KmvSum
from tests.cli.conftest import exact

Row = collections.namedtuple("Row", "user site page price day")
rng = random.Random(2)
FIRST, DAYS = datetime.date(2026, 3, 23), 15  # London's clocks change on day 6, and the third week has one day.
LIVES = {"app": range(DAYS), "blog": range(2, 9), "shop": [0, 1, 5, 13], "wiki": range(8, DAYS)}
ROWS = [
    Row(rng.randrange(10 * len(days)), site, f"/{rng.randrange(4)}", decimal.Decimal(rng.randrange(5000)) / 100, day)
    for site, days in LIVES.items()
    for day in days
    for _ in range(12)
]
DAILY = "--time when --every day --timezone Europe/London"


@pytest.fixture(autouse=True)
def visits(in_empty_folder):
    rows = [row._asdict() | {"when": FIRST + datetime.timedelta(row.day)} for row in ROWS]
    pyarrow.csv.write_csv(pa.Table.from_pylist(rows), "v.csv")


def users(site=None, days=range(DAYS)):
    return {row.user for row in ROWS if site in (None, row.site) and row.day in days}


def start_of(day):
    return f"{FIRST + datetime.timedelta(day)}T00:00:00+0{int(day > 6)}:00"


@pytest.mark.parametrize(
    ("options", "counted"),
    [
        ("--rolling 7", lambda site, day: users(site, range(day - 6, day + 1)) if day >= 6 else None),
        ("--cumulative", lambda site, day: users(site, range(day + 1))),
        ("--first-seen", lambda site, day: users(site, [day]) - users(site, range(day))),
    ],
)
def test_windows_follow_the_calendar_of_the_whole_table(results, options, counted):
    cells = [(site, day, counted(site, day)) for site in LIVES for day in range(DAYS)]
    kept = [(s, d, found) for s, d, found in cells if found or (options == "--first-seen" and d in LIVES[s])]
    expected = [(site, start_of(day), *exact(len(found))) for site, day, found in kept]
    assert results(f"distinct v.csv --item user --by site {DAILY} {options} --save t.parquet") == expected
    assert results(f"distinct t.parquet --by site --every day {options}", also_on_beam=False) == expected


def test_a_window_that_is_longer_than_the_data_gives_a_note(both_ways):
    ended = both_ways(f"distinct v.csv --item user --by site {DAILY} --rolling 16 -n 1 --format json")
    assert ended == (0, "", "The data spans fewer than 16 days, so no window is whole.\n")


def test_n_gives_the_largest_groups_first_with_all_their_periods(results):
    sites = sorted(LIVES, key=lambda site: -len(users(site)))[:2]
    assert results("distinct v.csv --item user --by site -n 2") == [(s, *exact(len(users(s)))) for s in sites]
    everything = results(f"distinct v.csv --item user --by site {DAILY} --cumulative")
    largest = results(f"distinct v.csv --item user --by site {DAILY} --cumulative -n 2")
    assert largest == [row for site in sites for row in everything if row[0] == site]


def test_subtotals_follow_the_rows_that_they_cover(results, command):
    expected = []
    for site in LIVES:
        for page in sorted({row.page for row in ROWS if row.site == site}):
            expected.append((site, page, *exact(len({r.user for r in ROWS if (r.site, r.page) == (site, page)})), 2))
        expected.append((site, None, *exact(len(users(site))), 1))
    line = "distinct v.csv --item user --by site --by page --subtotals"
    assert results(line) == [*expected, (None, None, *exact(len(users())), 0)]
    assert command(line).out.splitlines()[-1].split() == ["(all)", "(all)", "0", str(len(users())), "exact"]


def test_change_lists_what_rose_or_fell_most(results):
    counts = collections.Counter((row.site, row.day, row.page) for row in ROWS)
    found = results(f"top v.csv --item page --by site {DAILY} --change -n 4")
    expected = {
        (site, start_of(day), page, *exact(change))
        for site, day, page in itertools.product(LIVES, range(1, DAYS), {row.page for row in ROWS})
        if (change := counts[site, day, page] - counts[site, day - 1, page])
    }
    assert {row for row in found if row[-1]} == expected


def test_an_expression_names_groups_or_the_stems_of_files(results, command, write):
    audience = (users("shop") | users("app")) - users("blog")
    assert results("overlap v.csv --item user --by site --expr", "(shop | app) - blog") == [exact(len(audience))]
    pages = results("overlap v.csv --item user --by page --by site --expr", "shop | app")
    assert pages[0] == ("/0", *exact(len({r.user for r in ROWS if r.page == "/0" and r.site in ("shop", "app")})))
    write("staff/2026.csv", "user\n0\n1\n999\n")
    write("nobody.csv", "user\n")
    line = "overlap v.csv staff nobody.csv --item user --expr"
    assert results(line, "(staff - v) | nobody") == [exact(len({0, 1, 999} - users()))]
    assert "no group is named 'w'. Choose from ['v', 'staff', 'nobody'," in command(line, "w").err


@pytest.mark.parametrize("first_seen", [False, True])
def test_retention_compares_each_period_with_all_later_ones(results, first_seen):
    expected = []
    for site, days in LIVES.items():
        for day in days:
            cohort = users(site, [day]) - users(site, range(day * first_seen))
            for later in range(day, DAYS) if cohort else ():
                back = len(cohort & users(site, [later]))
                expected.append((site, start_of(day), start_of(later), *exact(back), *exact(back / len(cohort))))
    assert results(f"retention v.csv --item user --by site {DAILY}" + " --first-seen" * first_seen) == expected


def test_a_partial_period_is_noted_from_data_and_from_a_table(both_ways):
    note = "The week 2026-04-06 is partial: its data runs only from 2026-04-06 up to 2026-04-07.\n"
    assert both_ways(f"distinct v.csv --item user {DAILY} --save t.parquet").err == ""
    from_table = both_ways("distinct t.parquet --every week --format csv")
    assert (from_table.out.splitlines()[0], from_table.err) == ("period,estimate,lower,upper", note)
    assert both_ways(f"distinct v.csv --item user {DAILY} --every week --format csv") == from_table
    assert both_ways("distinct t.parquet --every week --until 2026-04-06").err == ""


def test_a_histogram_counts_items_by_how_often_they_occur(results):
    times = collections.Counter(row.user for row in ROWS).values()
    bins = [(1, 2), (2, 3), (3, 5), (5, 10), (10, None)]
    expected = [(low, high, *exact(sum(low <= n < (high or 999) for n in times))) for low, high in bins]
    assert results("histogram v.csv --item user") == expected


def test_summed_sketches_take_money_and_also_answer_about_sets(results, command):
    spent = collections.Counter()
    for row in ROWS:
        spent[row.user] += row.price
    line = f"histogram v.csv --item user --weight price --bins 20.5,100 --by site {DAILY} --save t.parquet"
    assert "say with --decimals how many places" in command(line).err
    results(f"{line} --decimals 2")
    middle, high = sum(20.5 <= x < 100 for x in spent.values()), sum(x >= 100 for x in spent.values())
    assert results("histogram t.parquet --bins 20.5,100") == [(20.5, 100, *exact(middle)), (100, None, *exact(high))]
    assert command("histogram t.parquet --bins 20.5,100").err.startswith("Items below 20.5 are in no bin.")
    for name in ("distinct", "overlap", "retention"):
        assert results(f"{name} t.parquet --by site --every day") == results(
            f"{name} v.csv --item user --by site {DAILY}", also_on_beam=False
        )


def test_weights_with_decimals_are_answered_in_their_own_unit(results, command):
    sums = collections.Counter()
    for row in ROWS:
        sums[row.page] += row.price
    [(page, total)] = sums.most_common(1)
    line = "top v.csv --item page --weight price --decimals 2 -n 1 --save t.parquet"
    assert results(line) == results(f"count t.parquet --of {page}") == [(page, *exact(float(total)))]
    assert command(line).out.split()[-2] == f"{total:,.2f}"


def test_another_systems_tuple_sketches_are_merged(results):
    sketches = [KmvSum(decimals=1).build(*columns) for columns in [([1, 2], [0.5, 3]), ([2, 3], [4, 1])]]
    pq.write_table(pa.table({"sums": [*(sketch.to_tuple_bytes() for sketch in sketches), None]}), "theirs.parquet")
    found = results("histogram theirs.parquet --sketches sums --decimals 1 --bins 0,1,7")
    assert found == [(0, 1, *exact(1)), (1, 7, *exact(1)), (7, None, *exact(1))]
    assert results("distinct theirs.parquet --sketches sums") == [exact(3)]
