import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from beam_sketches.io import (
    InputError,
    Part,
    ReadOptions,
    match_files,
    read_parts,
    split_file,
)
from beam_sketches.readers import parquet_format


@pytest.fixture
def visits():
    duckdb.sql("""
        COPY (SELECT i AS "Id", md5(i::text) AS token, {'page': 'p' || i % 3, 'tags': [i]} AS request,
                     i % 5 AS "a.b" FROM range(10000) t(i))
        TO 'a.parquet' (ROW_GROUP_SIZE 2048)
    """)
    return "a.parquet"


@pytest.mark.parametrize("piece_rows", [700, 1 << 20])
def test_parts_hold_each_row_once_under_the_names_asked_for(read, visits, monkeypatch, piece_rows):
    monkeypatch.setattr(parquet_format, "PIECE_ROWS", piece_rows)
    expected = duckdb.sql("""SELECT request.page, id, "a.b" FROM 'a.parquet'""").fetchall()
    assert len(split_file(match_files(visits)[0], ReadOptions("id"), 1000)) == 5
    assert read(visits, ["request.page", "id", "a.b"], part_bytes=1000) == expected


def test_only_text_that_repeats_keeps_its_dictionary(visits):
    [table] = read_parts(map(Part.whole, match_files(visits)), ReadOptions(["request.page", "token"]))
    assert table.schema.types == [pa.dictionary(pa.int32(), pa.string()), pa.string()]
    assert table.column_names == ["request.page", "token"]


def test_text_that_means_missing_leaves_a_dictionary_column(read, visits):
    assert read(visits, "request.page", nulls="p1")[:4] == ["p0", None, "p2", "p0"]


@pytest.mark.parametrize(
    ("column", "problem"), [("request", r"no column 'request'.*'request\.page'"), ("request.tags", "lists")]
)
def test_a_column_of_several_values_is_refused(read, visits, column, problem):
    with pytest.raises(InputError, match=problem):
        read(visits, column)


def test_a_damaged_file_is_refused(read, write, visits):
    data = Path(visits).read_bytes()
    with pytest.raises(InputError, match=r"'b\.parquet', footer.*cut off"):
        read(write("b.parquet", data[:-9]), "id")
    with pytest.raises(InputError, match=r"'b\.parquet', row group 1.*damaged"):
        read(write("b.parquet", data[:4] + bytes(50) + data[54:]), "id")


def test_a_bad_value_is_refused_with_its_row(read):
    pq.write_table(pa.table({"n": [1.0] * 25 + [0.5]}), "a.parquet", row_group_size=10)
    with pytest.raises(InputError, match=r"row 26, column 'n': 0\.5 is not a whole number"):
        read("a.parquet", "n", numbers="n")


def test_sparks_timestamps_are_instants(read):
    time = datetime(9998, 1, 1, tzinfo=UTC)
    pq.write_table(pa.table({"t": [time]}), "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read("a.parquet", "t", time="t", timezone="Asia/Tokyo") == [time]


def test_a_time_past_the_calendar_is_refused_with_its_place(read):
    times = [datetime(2026, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)]
    pq.write_table(pa.table({"t": times}), "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    with pytest.raises(InputError, match=r"'a\.parquet', row 2, column 't': 9999-12-31.* is outside the years"):
        read("a.parquet", "t", time="t")


@pytest.mark.parametrize(
    ("last", "options"),
    [
        (0, {}),
        (0, {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}),
        (300, {}),
    ],
    ids=["dictionary", "shared prefixes", "dictionary, then plain"],
)
def test_text_that_is_stored_once_is_not_all_decoded_at_once(monkeypatch, last, options):
    monkeypatch.setattr(parquet_format, "PIECE_BYTES", 1 << 20)
    texts = [f"{'x' * 5000}{i % 90}" for i in range(5000)] + [f"{'y' * 5000}{i}" for i in range(last)] + ["z"] * 200
    pq.write_table(pa.table({"v": texts}), "a.parquet", **options)
    [file] = match_files("a.parquet")
    decoded = [piece.decode().columns["v"] for piece in parquet_format.pieces(Part.whole(file), ReadOptions("v"))]
    assert max(column.nbytes for column in decoded) < 2 << 20
    assert [text for column in decoded for text in column.to_pylist()] == texts


def test_a_large_dictionary_that_covers_its_rows_is_kept():
    texts = pa.DictionaryArray.from_arrays([i % 90 for i in range(40_000)], [f"{i:11500}" for i in range(90)])
    pq.write_table(pa.table({"v": texts}), "a.parquet", store_schema=False)
    [table] = read_parts(map(Part.whole, match_files("a.parquet")), ReadOptions("v"))
    assert (table.num_rows, table.nbytes < 2 << 20) == (40_000, True)


def test_reading_imports_only_what_it_needs(write):
    pq.write_table(pa.table({"u": ["7"], "t": [datetime(2026, 3, 1)], "n": [1.0], "l": [[1]]}), "a.parquet")
    write("day=1/a.csv", 'Title\n\nu, t, n\n7, "1 Mar 2026", 1.00\n')
    write("b.csv", "u,t,n\n+7,2026-03-01,1\nNA,,\n")
    code = """
import sys
from beam_sketches.files import match_files
from beam_sketches.readers.options import ReadOptions
from beam_sketches.readers.reading import *

def count(paths, **more):
    options = ReadOptions("day", optional="day", nulls="NA", integers="u", time="t", timezone="Asia/Tokyo", **more)
    files = match_files(paths)
    parts = [part for file in files for part in split_file(file, options)]
    rows = sum(map(len, read_parts(parts, options, kinds=column_kinds(files, options))))
    print(rows, *sorted({"apache_beam", "pandas", "pyarrow.dataset", "sqlglot", "deltalake"} & set(sys.modules)))

count(".", weight="n", since="2026-03-01", path_column="path")
count("a.parquet", explode="l")
count(".", where="u IN (7, 8) AND n < 1.5 AND t > '2026-01-01' AND (day LIKE '1%' OR day IS NULL)")
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).splitlines() == ["3", "1", "3 sqlglot"]
