"""Partitions, small files, large CSV and lists: from the files to a distinct count, in one process, beside DuckDB."""

import pathlib
import tempfile
import time

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from beam_sketches import Kmv
from beam_sketches.io import ReadOptions, column_kinds, read_parts, select_files, split_file
from benchmarks import data, peers
from benchmarks.files import events
from benchmarks.timing import Row, compare

SIZE = 4_000_000
UNQUOTED = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")


def ours(path, item, **more):
    def run():
        options = ReadOptions(item, **more)
        files = select_files(path, options)
        parts = [part for file in files for part in split_file(file, options)]
        tables = read_parts(parts, options, kinds=column_kinds(files, options))
        return Kmv().build(table[item] for table in tables).estimate().value

    return run


def in_duckdb(source, item="user", connection=peers.DUCKDB):
    return lambda: connection.execute(f"select approx_count_distinct({item}) from {source}").fetchall()[0][0]


def partitions(folder, table):
    rows, kept = len(table) // 1000, []
    for i in range(1000):
        path = folder / f"day={i // 10}" / f"country=c{i % 10}"
        path.mkdir(parents=True)
        pyarrow.parquet.write_table(table.slice(i * rows, rows), path / "part-0.parquet")
        kept += table["user"].slice(i * rows, rows).chunks * (i // 10 >= 90 and i % 10 == 3)
    where, truth = "day >= 90 AND country = 'c3'", data.distinct(pa.chunked_array(kept))
    others = {"DuckDB": in_duckdb(f"'{folder}/*/*/*.parquet' where {where}")}
    work = "10 of 1,000 partitions of Parquet"
    yield compare(work, 1, ours(folder, "user", where=where), others, truth=truth, unit="µs")
    others, truth = {"DuckDB": in_duckdb(f"'{folder}/*/*/*.parquet'")}, data.distinct(table["user"])
    yield compare("Each of 1,000 partitions, all read", 1000, ours(folder, "user"), others, truth=truth, unit="µs")


def small_files(folder, table):
    """The cost of a file beyond start-up: the difference between 1,000 files of 100 rows and 5,000."""
    costs = []
    for count in (1000, 5000):
        (path := folder / str(count)).mkdir(parents=True)
        for i in range(count):
            pyarrow.csv.write_csv(table.slice(100 * i, 100), path / f"{i}.csv", UNQUOTED)
        others, truth = {"DuckDB": in_duckdb(f"'{path}/*.csv'")}, data.distinct(table["user"][: 100 * count])
        costs.append(compare("", 4000, ours(path, "user"), others, truth=truth, rounds=3, unit="µs"))
    few, many = costs
    others = {"DuckDB": many.others["DuckDB"] - few.others["DuckDB"]}
    yield Row("Each further small CSV file", many.ours - few.ours, others, "µs")


def large_csv(folder, table):
    folder.mkdir()
    pyarrow.csv.write_csv(table, path := folder / "events.csv", UNQUOTED)
    others = {
        "DuckDB": in_duckdb(f"'{path}'", connection=duckdb.connect(config={"autoinstall_known_extensions": False}))
    }
    for name, clock in ("CPU time", time.process_time), ("by the clock", time.perf_counter):
        work, truth = f"One large CSV on all cores, {name}", data.distinct(table["user"])
        yield compare(work, len(table), ours(path, "user"), others, truth=truth, rounds=3, clock=clock)


def lists(folder, table):
    folder.mkdir()
    for kind, name in ("integers", "id"), ("strings", "user"):
        values = table[name].combine_chunks()
        nested = pa.ListArray.from_arrays(np.arange(0, len(values) + 1, 4, dtype=np.int32), values)
        for stem, column in ("flat", values), ("list", nested):
            pyarrow.parquet.write_table(pa.table({"v": column}), folder / f"{stem}.parquet")
        flat, path = "the same in a flat column", folder / "list.parquet"
        others = {
            flat: ours(folder / "flat.parquet", "v"),
            "DuckDB": in_duckdb(f"(select unnest(v) v from '{path}')", "v"),
        }
        work, run = f"Lists of four {kind}", ours(path, "v", explode="v")
        yield compare(work, len(values), run, others, truth=data.distinct(values))


def listing(folder, table):
    for day in range(100):
        (path := folder / f"day={day}").mkdir(parents=True)
        for i in range(1000):
            (path / f"part-{i}.parquet").touch()
    query = f"select count(*) from glob('{folder}/**/*.parquet')"
    others = {"DuckDB": lambda: peers.DUCKDB.execute(query).fetchall()[0][0]}

    def run():
        return len(select_files(folder, ReadOptions("user")))

    yield compare("Listing each of 100,000 files", 100_000, run, others, truth=100_000, rounds=2, unit="µs")


def rows():
    table = events(SIZE)
    with tempfile.TemporaryDirectory() as name:
        for part in (partitions, small_files, large_csv, lists, listing):
            yield from part(pathlib.Path(name) / part.__name__, table)
