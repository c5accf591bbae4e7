"""Partitions, conditions, lists and changing columns."""

import json
import os
from datetime import UTC, date, datetime

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from beam_sketches.io import File, InputError, ReadOptions, select_files
from beam_sketches.readers import parquet_format

FORMATS = {"parquet": "FORMAT parquet", "csv": "FORMAT csv", "json": "FORMAT json"}
EVENTS = """
    SELECT DATE '2026-03-01' + i::int % 4 AS dt, ['fr', 'a/b c', NULL][i % 3 + 1] AS country, 'u' || i AS user,
           i * 7 % 120 AS bytes
    FROM range(60) t(i)
"""


@pytest.fixture(params=FORMATS)
def lake(request):
    """The events in folders, as Hive names them."""
    for dt, country in duckdb.sql(f"SELECT DISTINCT dt, country FROM ({EVENTS})").fetchall():
        name = {"a/b c": "a%2Fb c", None: "__HIVE_DEFAULT_PARTITION__"}.get(country, country)
        os.makedirs(folder := f"lake/dt={dt}/country={name}")
        rows = f"SELECT user, bytes FROM ({EVENTS}) WHERE dt = '{dt}' AND coalesce(country, '') = '{country or ''}'"
        duckdb.sql(f"COPY ({rows}) TO '{folder}/part-0.{request.param}' ({FORMATS[request.param]})")
    return "lake"


@pytest.fixture
def opened(monkeypatch):
    names, open_file = [], File.open
    monkeypatch.setattr(File, "open", lambda file, *more: names.append(file.name) or open_file(file, *more))
    return names


def exactly(columns, where="true"):
    return sorted(duckdb.sql(f"SELECT {columns} FROM ({EVENTS}) WHERE {where}").fetchall(), key=str)


def test_folders_are_keys_and_times(read, lake):
    rows = [(user, country, time.date()) for user, country, time in read(lake, ["user", "country"], time="dt")]
    assert sorted(rows, key=str) == exactly("user, country, dt")
    assert sorted(read(lake, ["dt", "COUNTRY"]), key=str) == exactly("dt::text, country")
    with pytest.raises(InputError, match=r"has no (column|field) 'country'"):
        read(lake, "country", partitions=False)


@pytest.mark.parametrize(
    "where",
    [
        "country = 'fr' AND bytes > 90",
        "country <> 'fr' OR bytes BETWEEN 8 AND 100",
        "NOT (country LIKE 'a/%' OR dt >= DATE '2026-03-03')",
        "country IS NULL AND user NOT IN ('u2', 'u5')",
    ],
)
def test_a_condition_keeps_the_rows_that_duckdb_keeps(read, lake, where):
    assert sorted(read(lake, ["user", "dt"], where=where), key=str) == exactly("user, dt::text", where)


def test_folders_that_are_ruled_out_are_neither_listed_nor_opened(read, lake, opened, monkeypatch):
    options = {"where": "country = 'fr'", "time": "dt", "since": "2026-03-02", "until": date(2026, 3, 3)}
    users = [(user,) for user, _ in read(lake, "user", timezone="Asia/Tokyo", **options)]
    assert sorted(users, key=str) == exactly("user", "country = 'fr' AND dt = '2026-03-02'")
    assert {os.path.dirname(name) for name in opened} == {"lake/dt=2026-03-02/country=fr"}
    listed, listdir = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda name: listed.append(name) or listdir(name))
    assert len(select_files(lake, ReadOptions("user", **options))) == 1
    assert listed == ["lake", "lake/dt=2026-03-02", "lake/dt=2026-03-02/country=fr"]


def test_an_unknown_column_in_a_condition_is_refused(read, lake):
    with pytest.raises(InputError, match=r"has no (column|field) 'byte'"):
        read(lake, "user", where="byte > 1")


def test_a_files_own_column_comes_before_its_folder(read, write):
    name = write("day=2026-03-01/a.csv", "day,n\n2026-03-01,1\n2026-02-28,2\n")
    assert read(name, "day") == ["2026-03-01", "2026-02-28"]
    with pytest.raises(InputError, match=r"line 3, column 'day'.*another value than its folder.*partitions=False"):
        read(name, "n", where="day > '2026'")
    assert read(name, "n", where="day < '2026-03'", partitions=False) == ["2"]


def test_lines_of_text_have_their_folders_columns(read, write):
    assert read(write("n=007/a.txt", "a\nb\n"), ["line", "n"], integers="n", where="line > 'a'") == [("b", 7)]


@pytest.mark.parametrize(
    ("options", "groups"),
    [
        ({"where": "n BETWEEN 25 AND 34 AND country = 'fr'"}, [2, 3]),
        ({"where": "country = 'de' OR name IN ('n25', 'n34')"}, [2, 3]),
        ({"time": "n", "time_format": "s", "since": "1970-01-01T00:00:25", "until": "1970-01-01T00:00:35"}, [2, 3]),
        ({"where": "gone = 1 OR n = 25", "optional": "gone"}, [2]),
    ],
)
def test_row_groups_that_are_ruled_out_are_not_read(read, options, groups):
    os.mkdir("country=fr")
    table = pa.table({"n": range(50), "name": [f"n{i:02}" for i in range(50)]})
    pq.write_table(table, name := "country=fr/a.parquet", row_group_size=10)
    part = parquet_format.Part.whole(*select_files(name, ReadOptions("n")))
    firsts = [piece.place(0) for piece in parquet_format.pieces(part, ReadOptions("name", **options))]
    assert firsts == [f"row {10 * group + 1}" for group in groups]
    assert "n25" in str(read(name, "name", **options))


def test_statistics_allow_for_texts_that_mean_missing(read):
    pq.write_table(pa.table({"v": ["NA", "NA"], "n": [1, 2]}), "a.parquet")
    assert read("a.parquet", "n", where="v IS NULL", nulls="NA") == [1, 2]


def test_an_error_names_the_row_as_it_is_stored(read, write):
    name = write("a.csv", "kind,n\nskip,x\nskip,-1\nkeep,1\nkeep,y\n")
    with pytest.raises(InputError, match="line 5, column 'n': 'y'"):
        read(name, "n", where="kind = 'keep'", weight="n")
    with pytest.raises(InputError, match=r"'a\.csv', line 2, column 'n': 'x' is not a number"):
        read(name, "kind", where="n > 0")
    assert read(name, "n", where="n > 0", weight="n", nulls=["x", "y"]) == [1]
    pq.write_table(pa.table({"l": [["1", "2"], [], ["3", "x", "y"]]}), "a.parquet")
    with pytest.raises(InputError, match="row 3, column 'l': 'y'"):
        read("a.parquet", "l", explode="l", weight="l", where="l <> 'x'")


def test_bounds_are_in_the_time_zone_and_need_a_time(read, write):
    name = write("a.csv", "t,n\n2026-02-28T22:59:59Z,1\n2026-02-28T23:00:00Z,1\n,1\n2026-03-02,1\n")
    bounds = {"since": "2026-03-01", "until": datetime(2026, 3, 2), "timezone": "Europe/Paris"}
    assert read(name, "t", time="t", time_required=True, **bounds) == [datetime(2026, 2, 28, 23, tzinfo=UTC)]
    with pytest.raises(InputError, match="need time="):
        ReadOptions("t", **bounds)
    with pytest.raises(InputError, match="Make until= later"):
        ReadOptions("t", time="t", since="2026-03-02", until="2026-03-01")


ORDERS = [
    {"id": 1, "tags": ["a", None, "b"], "items": [{"sku": "x", "n": 2}, None, {"sku": None, "n": 3}]},
    {"id": 2, "tags": [], "items": None},
    {"id": 3, "tags": None, "items": []},
    {"id": 4, "tags": ["a"], "items": [{"sku": "y", "n": 1}]},
] * 50


@pytest.fixture(params=["a.parquet", "a.jsonl"])
def orders(request, write, monkeypatch):
    monkeypatch.setattr(parquet_format, "PIECE_ROWS", 7)
    pq.write_table(pa.Table.from_pylist(ORDERS), "a.parquet", row_group_size=30)
    write("a.jsonl", "".join(json.dumps(order) + "\n" for order in ORDERS))
    return request.param


def test_each_element_of_a_list_makes_a_row(read, orders):
    tags = [(order["id"], tag) for order in ORDERS for tag in order["tags"] or ()]
    assert read(orders, ["id", "tags"], explode="tags") == tags
    assert read(orders, "id", explode="tags") == [id for id, _ in tags]
    assert read(orders, "id", explode="tag", rename={"tags": "tag"}, where="tag = 'b'") == [1] * 50


def test_the_fields_of_a_lists_elements_are_columns(read, orders):
    items = [(order["id"], item or {}) for order in ORDERS for item in order["items"] or ()]
    expected = [(id, item.get("sku"), item.get("n")) for id, item in items]
    assert read(orders, ["id", "items.sku", "items.n"], explode="items") == expected


@pytest.mark.parametrize(("column", "explode"), [("tags", None), ("items.sku", None), ("tags", "id"), ("id", "id")])
def test_a_list_needs_explode_and_explode_a_list(read, orders, column, explode):
    with pytest.raises(InputError, match="explode="):
        read(orders, column, explode=explode)


def test_maps_and_lists_in_lists_are_refused_and_do_not_disturb_other_columns(read):
    duckdb.sql("COPY (SELECT MAP {'k': 1} AS m, [[1]] AS l, 5 AS n) TO 'a.parquet'")
    assert read("a.parquet", "n", where="n = 5") == [5]
    for name in "ml":
        with pytest.raises(InputError, match="holds maps, or lists in lists"):
            read("a.parquet", name, explode=name)


@pytest.fixture(params=FORMATS)
def two_versions(request):
    for name, row in [("a", "'u1' AS customer_id"), ("b", "'u2' AS user, 'pro' AS plan")]:
        duckdb.sql(f"COPY (SELECT {row}, 1 AS n) TO '{name}.{request.param}' ({FORMATS[request.param]})")
    return f"*.{request.param}"


def test_columns_may_be_renamed_or_come_later(read, two_versions, caplog):
    options = {"rename": {"customer_id": "user"}, "optional": "plan"}
    assert read(two_versions, ["user", "plan"], **options) == [("u1", None), ("u2", "pro")]
    assert read(two_versions, "user", where="plan IS NULL", **options) == ["u1"]
    assert read(two_versions, "plan", **options) == [None, "pro"]
    assert not caplog.text
    assert read(two_versions, "pan", optional="pan") == [None, None]
    assert "No file has a value in the optional column 'pan'" in caplog.text


def test_a_column_that_a_file_lacks_is_refused_with_the_ways_out(read, write):
    with pytest.raises(InputError, match=r"has no column 'plan'.*optional= or rename="):
        read(write("a.csv", "user,n\n"), "plan")


@pytest.mark.parametrize(("name", "text"), [("a.csv", "old,new\n1,2\n"), ("a.jsonl", '{"old": "1", "new": "2"}\n')])
def test_a_file_with_both_names_is_refused_unless_they_are_swapped(read, write, name, text):
    with pytest.raises(InputError, match="'new'"):
        read(write(name, text), "new", rename={"old": "new"})
    assert read(name, ["old", "new"], rename={"old": "new", "new": "old"}) == [("2", "1")]


@pytest.mark.parametrize("list_of", [pa.list_, pa.large_list, lambda type: pa.list_(type, 2)])
def test_every_type_of_list_is_exploded(read, list_of):
    lists = [[{"n": 1}, {"n": 2}], None, [{"n": 3}, None]]
    plain = [row and [item and item["n"] for item in row] for row in lists]
    columns = {"a": pa.array(plain, list_of(pa.int8())), "b": pa.array(lists, list_of(pa.struct({"n": pa.int8()})))}
    if pa.types.is_fixed_size_list(columns["a"].type) and int(pa.__version__.partition(".")[0]) < 26:
        pytest.skip("Before version 26, Arrow cannot read a list of fixed size that is missing")
    pq.write_table(pa.table({"id": [1, 2, 3], **columns}), "a.parquet")
    for name, explode in ("a", "a"), ("b.n", "b"):
        assert read("a.parquet", ["id", name], explode=explode) == [(1, 1), (1, 2), (3, 3), (3, None)]
