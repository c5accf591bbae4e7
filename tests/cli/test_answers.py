import collections
import datetime
import decimal
import random
import uuid
import zoneinfo

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from beam_sketches import Kmv, from_bytes
from tests.cli.conftest import exact

rng = random.Random(1)
START = datetime.datetime(2024, 10, 20, tzinfo=datetime.UTC)
ROWS = [
    {
        "user": rng.randrange(900),
        "site": rng.choice(["a", "b", "c"]),
        "page": f"/{int(rng.paretovariate(0.7))}",
        "bytes": rng.randrange(1000),
        "when": START + datetime.timedelta(minutes=rng.randrange(20 * 1440)),
    }
    for _ in range(3000)
]
USERS = {site: {row["user"] for row in ROWS if row["site"] == site} for site in "abc"}


@pytest.fixture(autouse=True)
def visits(in_empty_folder):
    pq.write_table(pa.Table.from_pylist(ROWS), "v.parquet")
    pyarrow.csv.write_csv(pa.Table.from_pylist(ROWS), "v.csv")


@pytest.mark.parametrize("zone", ["UTC", "Europe/Paris"])
@pytest.mark.parametrize("every", ["day", "week"])
def test_distinct_counts_each_group_in_each_period_in_order(results, every, zone):
    users = collections.defaultdict(set)
    for row in ROWS:
        day = row["when"].astimezone(zoneinfo.ZoneInfo(zone)).replace(hour=0, minute=0, fold=0)
        start = day - datetime.timedelta(day.weekday() if every == "week" else 0)
        users[row["site"], start.isoformat()].add(row["user"])
    found = results(f"distinct v.csv --item user --by site --time when --every {every} --timezone {zone}")
    assert found == [(*group, *exact(len(users[group]))) for group in sorted(users)]


def test_an_hour_that_the_clocks_repeat_is_two_periods(results, write):
    write("a.csv", "id,t\na,2024-10-27T00:30Z\nb,2024-10-27T01:30Z\n")
    found = results("distinct a.csv --item id --time t --every hour --timezone Europe/Paris")
    assert [period for period, *_ in found] == ["2024-10-27T02:00:00+02:00", "2024-10-27T02:00:00+01:00"]


def test_top_and_count_agree_with_a_counter_from_data_and_from_a_table(results):
    weights = collections.Counter()
    for row in ROWS:
        weights[row["page"]] += row["bytes"]
    top = [(page, *exact(weight)) for page, weight in weights.most_common(3)]
    assert results("top v.csv --item page --weight bytes -n 3 --save t --shards 2") == top
    assert results("top t -n 3") == top
    assert results("count t --of /2 --of /none") == [("/2", *exact(weights["/2"])), ("/none", 0, 0, 0)]


def test_a_small_sketch_gives_an_interval_around_the_truth(results, command):
    [(estimate, lower, upper)] = results("distinct v.parquet --item user --error 0.2 --seed 5 --save t.parquet")
    assert lower < len({row["user"] for row in ROWS}) < upper
    [stored] = pq.read_table("t.parquet")["sketch"].to_pylist()
    assert from_bytes(stored) == Kmv(Kmv.for_error(0.2).k, seed=5).build([row["user"] for row in ROWS])
    assert command("distinct t.parquet").out.split()[-4:] == [str(estimate), str(lower), "to", str(upper)]


def test_top_says_when_a_heavier_item_may_be_missing(command):
    assert "may be missing from this list" in command("top v.csv --item user --capacity 8").err
    assert command("top v.csv --item page --capacity 64 -n 1").err == ""


def test_saving_and_reading_back_give_the_same_answers_when_beam_checks_types(command):
    checked = "-- --runtime_type_check"
    direct = command("distinct v.csv --item user --time when --every day")
    assert command(f"distinct v.csv --item user --time when --every day --save days.parquet {checked}") == direct
    assert command(f"distinct days.parquet --every day {checked}") == direct
    assert direct.out.count("exact") == 20


def test_a_rolled_up_table_has_the_bytes_of_one_made_from_the_data(results):
    raw = "count v.csv --item user --width 16 --time when --timezone Europe/Paris"
    results(f"{raw} --every day --by site --by page --save days.parquet")
    results(f"{raw} --every month --by site --save direct.parquet", also_on_beam=False)
    results("count days.parquet days.parquet --every month --by SITE --save days.parquet --overwrite")
    rolled, direct = (
        sorted(tuple(row.values()) for row in pq.read_table(name).to_pylist())
        for name in ("days.parquet", "direct.parquet")
    )
    assert len(direct) == 6
    assert rolled == direct


def test_overlap_compares_groups(results):
    def expected(a, b):
        shared = len(USERS[a] & USERS[b])
        return a, b, *exact(shared), *exact(shared / len(USERS[a] | USERS[b]))

    assert results("overlap v.csv --item user --by site") == [expected(*pair) for pair in ("ab", "ac", "bc")]


def test_overlap_takes_each_argument_as_a_set_of_data_or_of_tables(results, write):
    for name, text in {"old/1.txt": "a\nb\n", "old/2.txt": "c\n", "new.txt": "c\nd\n"}.items():
        write(name, text)
    figures = (*exact(1), *exact(0.25))
    assert results("overlap old new.txt") == [("old", "new.txt", *figures)]
    results("distinct old --save old.sketches", also_on_beam=False)
    results("distinct new.txt --save new.sketches", also_on_beam=False)
    assert results("overlap old.sketches new.sketches") == [("old.sketches", "new.sketches", *figures)]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (7, "007"),
        ("007", "007"),
        (0.1, "0.1"),
        (decimal.Decimal("0.10"), "0.1"),
        (True, "true"),
        (b"\xff", "\udcff"),
        (START.date(), "2024-10-20"),
        (START, "2024-10-20T02:00+02:00"),
        (datetime.time(10, 30), "10:30"),
        (-datetime.timedelta(hours=36, seconds=0.5), "-36:00:00.5"),
        (uuid.UUID(int=9), str(uuid.UUID(int=9))),
    ],
)
def test_of_is_read_as_the_kind_that_the_column_holds(results, value, text):
    cell, type = (value.bytes, pa.uuid()) if isinstance(value, uuid.UUID) else (value, None)
    pq.write_table(pa.table({"id": pa.array([cell, cell, None], type)}), "a.parquet")
    [(_, *figures)] = results("count a.parquet --item id --of", text, also_on_beam=isinstance(value, float))
    assert figures == [2, 2, 2]


@pytest.mark.parametrize(
    ("column", "as_key", "as_item"),
    [
        (pa.array([2**64 - 1], pa.uint64()), 2**64 - 1, None),
        (pa.array([2.0]), 2, 2.0),
        (pa.array([decimal.Decimal("1.50")], pa.decimal32(3, 2)), "1.5", "1.50"),
        (pa.array([1], pa.timestamp("ns")), "1970-01-01T00:00:00.000000001", None),
        (pa.array([0], pa.timestamp("ms", "Asia/Tokyo")), "1970-01-01T00:00:00+00:00", None),
        (pa.array([61], pa.time32("s")), "00:01:01", None),
        (pa.array([1], pa.time64("ns")), "00:00:00.000000001", None),
        (pa.array([90_000], pa.duration("s")), "25:00:00", None),
        (pa.array([-1], pa.duration("ns")), "-0:00:00.000000001", None),
    ],
    ids=lambda column: str(getattr(column, "type", "")),
)
def test_any_flat_type_is_a_key_and_an_item(results, column, as_key, as_item):
    pq.write_table(pa.table({"x": column}), "a.parquet")
    assert repr(results("top a.parquet --item x --by x")) == repr([(as_key, as_item or as_key, 1, 1, 1)])


def test_of_is_read_as_the_stored_kinds_of_a_combination(results):
    results("count v.csv --item site --item user --int user --save t.parquet")
    site, user = ROWS[0]["site"], ROWS[0]["user"]
    count = sum((row["site"], row["user"]) == (site, user) for row in ROWS)
    assert results(f"count t.parquet --of {site},{user}") == [([site, user], *exact(count))]


def test_ids_as_text_meet_ids_as_numbers_only_through_int(command, results):
    assert "--int" in command("distinct v.csv v.parquet --item user").err
    assert results("distinct v.csv v.parquet --item user --int user") == [exact(len({row["user"] for row in ROWS}))]


def test_another_systems_theta_column_is_merged(results):
    from datasketches import update_theta_sketch

    def theirs(users):
        sketch = update_theta_sketch()
        for user in users:
            sketch.update(user)
        return sketch.compact().serialize()

    days = [datetime.date(2024, 1, day) for day in (1, 2, 3, 4)]
    pq.write_table(pa.table({"day": days, "theta": [*map(theirs, USERS.values()), None]}), "theirs.parquet")
    found = results("distinct theirs.parquet --sketches theta --time day --every month")
    assert found == [("2024-01-01T00:00:00+00:00", *exact(len(set.union(*USERS.values()))))]


def test_skipped_rows_are_reported_and_a_missing_key_is_a_group(both_ways, write):
    write("a.csv", "id,n\nx,10\nNA,9\n,9\ny,9\nz,\n")
    ended = both_ways("distinct a.csv --item id --by n --null NA --format csv")
    assert ended.out == "n,estimate,lower,upper\n9,1,1,1\n10,1,1,1\n,1,1,1\n"
    assert ended.err == "Skipped 2 rows without a value in 'id'.\n"


def test_a_likely_missing_value_is_counted_and_pointed_out(command, write):
    ended = command("distinct", write("a.csv", "id\nx\n\\N\n"), "--item=id", "--format=csv")
    assert ended.out.endswith("2,2,2\n")
    assert ended.err == "\\N in 'id' is counted as an item. If it means no value, add: --null '\\N'\n"


def test_a_file_without_rows_gives_zero_and_a_table_that_opens(results, write):
    write("a.csv", "id,site\n")
    assert results("distinct a.csv --item id --by site --save t.parquet") == []
    assert results("distinct t.parquet") == [(0, 0, 0)]
