"""Choosing rows by their keys and periods, and reading no more than these."""

import datetime
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from beam_sketches import Kmv, SketchError, SketchTable
from beam_sketches.errors import InputError
from beam_sketches.tables import writing
from beam_sketches.tables.stored import StoredTables
from tests.tables.storing import SCHEMA, counts, day, exact, of_rows, visits

ROWS = visits(*range(1, 41), sites=("shop", "blog", "app", None))
read = SketchTable.read


@pytest.mark.parametrize(
    ("condition", "since", "until"),
    [
        ("site = 'shop'", None, None),
        ("not SITE like 's%'", day(29), "2026-04-02"),
        ("site is null or site > 'b'", None, datetime.datetime(2026, 3, 4)),
        (None, "2026-03-29T23:00:00+01:00", None),
        ("site = 'none'", None, None),
        (None, day(50), None),
    ],
)
def test_the_rows_are_those_that_sql_picks(condition, since, until, monkeypatch):
    monkeypatch.setattr(writing, "ROW_GROUP_BYTES", 20_000)
    table = of_rows(ROWS, timezone="Europe/Paris")
    table.write("t", shards=2)
    first = "2026-03-30" if isinstance(since, str) else since or day(1)
    query = f"{condition or 'true'}) and \"when\" >= '{first}' and \"when\" < '{until or day(99)}'::timestamp"
    wanted = duckdb.from_arrow(pa.Table.from_pylist(ROWS, SCHEMA)).filter(f"({query}").to_arrow_table().to_pylist()
    expected = of_rows(wanted, timezone="Europe/Paris").to_arrow()
    for source in (table, read("t"), read("t").rollup(every="day"), SketchTable.merge([read("t")])):
        assert source.where(condition, since=since, until=until).to_arrow() == expected
    assert counts(read("t").where(condition).where(since=since).where(until=until)) == exact(wanted)


@pytest.mark.parametrize(
    ("every", "arguments", "problem"),
    [
        ("month", {"since": day(2)}, "since= is 2026-03-02.* inside one. Give 2026-03-01.* or 2026-04-01"),
        ("day", {"until": "2026-03-02T12:00"}, "until= is .* inside one"),
        (None, {"since": day(1)}, "holds no periods"),
        ("day", {"since": day(2), "until": day(2)}, "Make until= later"),
        ("day", {"since": 20260301}, "Cannot use 20260301 for since="),
        ("day", {"condition": "page = 'a'"}, r"no key column 'page'.*\['site'\]"),
        ("day", {"condition": "period > '2026-03-01'"}, "since= and until="),
    ],
)
def test_a_choice_that_the_table_cannot_make_is_refused_at_once(every, arguments, problem):
    of_rows(ROWS, every=every).write("t.parquet")
    with pytest.raises(SketchError, match=problem):
        read("t.parquet").where(**arguments)
    with pytest.raises(InputError, match=problem):
        StoredTables("t.parquet", **{name.replace("condition", "where"): value for name, value in arguments.items()})


def test_the_sketches_of_excluded_rows_are_not_checked():
    of_rows(visits(1, 2)).write("t.parquet")
    stored = pq.read_table("t.parquet")
    assert (stored["site"][0].as_py(), stored["period"][0].as_py().day) == ("blog", 1)
    pq.write_table(stored.set_column(2, "sketch", pa.array([b"?", *stored["sketch"].to_pylist()[1:]])), "t.parquet")
    assert counts(read("t.parquet").where("site = 'shop'")) == exact(visits(1, 2, sites=["shop"]))
    assert counts(read("t.parquet").where(since=day(2))) == exact(visits(2))
    with pytest.raises(InputError, match="row group 1"):
        counts(read("t.parquet"))


def test_excluded_files_and_row_groups_are_not_read(monkeypatch):
    monkeypatch.setattr(writing, "ROW_GROUP_BYTES", 1)
    for number in (1, 2):
        of_rows(visits(number)).write(f"days/{number}.parquet")
    table, data = read("days"), bytearray(Path("days/2.parquet").read_bytes())
    Path("days/1.parquet").unlink()
    data[4:100] = bytes(96)  # The first row group is that of the blog.
    Path("days/2.parquet").write_bytes(data)
    assert counts(table.where("site = 'shop'", since=day(2))) == exact(visits(2, sites=["shop"]))
    with pytest.raises(InputError, match="damaged"):
        counts(table.where(since=day(2)))


def test_files_that_are_excluded_when_opening_need_not_fit_the_others():
    of_rows(visits(-5), spec=Kmv(), every="month").write("tables/february.parquet")
    of_rows(visits(1, 2, 3)).write("tables/march.parquet")
    stored = StoredTables("tables", key=(), roll_up=True, where="site = 'shop'", since=day(2))
    assert SketchTable(stored.contents, stored).merged().total == 4


def test_columns_that_were_renamed_are_read_under_their_new_names():
    old = pa.Table.from_pylist(visits(1), SCHEMA).rename_columns(["Domain", "url", "ts"])
    SketchTable.build(old, of_rows([]).spec, key="Domain", item="url", time="ts", every="day").write("days/1.parquet")
    of_rows(visits(2)).write("days/2.parquet")
    with pytest.raises(InputError, match="rename="):
        read("days")
    table = read("days", rename={"domain": "site", "url": "page", "ts": "when"})
    assert (table.key, table.item, table.time) == (("site",), ("page",), "when")
    assert counts(table.where("site = 'blog'")) == exact(visits(1, 2, sites=["blog"]))
