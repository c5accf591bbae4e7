"""From a file to the answer. CPU nanoseconds a row, over all threads, with the pipeline's start-up."""

import json
import pathlib
import subprocess
import sys
import tempfile
import time

import apache_beam as beam
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from apache_beam.transforms.stats import ApproximateUnique

from beam_sketches.io import ReadTables
from beam_sketches.transforms import CountDistinct
from benchmarks import data, peers
from benchmarks.in_beam import job
from benchmarks.timing import Row, compare

SIZE = 5_000_000
STOCK = "Beam's stock way"


def events(size):
    sites = data.as_text(pa.array(data.random().integers(0, 100, size)), "site")
    return pa.table({"id": data.integers(size), "user": data.short_strings(size), "site": sites})


def site_and_user(line):
    _, user, site = line.split(",")
    return site, user


def stock(path, by, columns=None):
    if path.endswith(".parquet"):
        read = beam.io.ReadFromParquet(path, columns=columns)
        pick = (lambda row: (row["site"], row["user"])) if by else (lambda row: row["user"])
    else:
        read = beam.io.ReadFromText(path, skip_header_lines=1)
        pick = site_and_user if by else (lambda line: line.split(",")[1])
    return [read, beam.Map(pick), (ApproximateUnique.PerKey if by else ApproximateUnique.Globally)(4096)]


def ours(path, item, by=False):
    if by:
        return job(None, lambda: [ReadTables(path, ["site", item]), CountDistinct.PerKey(key="site", item=item)])
    return job(None, lambda: [ReadTables(path, [item]), CountDistinct.Globally(item=item)])


def to_answer(name, path, by, truth):
    query = f"select sum(n) from (select approx_count_distinct(user) n from '{path}' {'group by site' * by})"
    others = {STOCK: job(None, lambda: stock(path, by)), "DuckDB": lambda: peers.DUCKDB.execute(query).fetchall()[0][0]}
    if name == "Parquet" and not by:
        others["the stock way with columns="] = job(None, lambda: stock(path, by, ["user"]))
    work = f"{name} to answer" + ", 100 groups" * by
    return compare(work, SIZE, ours(path, "user", by), others, truth=truth, rounds=3)


def further_rows(folder, table, name, column):
    """The cost of a row beyond start-up: the difference between a file and one five times as long."""
    costs = []
    for copies in (1, 5):
        path = str(folder / f"{column}-{copies}.parquet")
        pyarrow.parquet.write_table(pa.concat_tables([table.select([column])] * copies), path)

        def decode(path=path):
            return sum(map(len, pyarrow.parquet.ParquetFile(path).iter_batches(1 << 20, use_threads=False)))

        others, truth = {"floor: Arrow's decoding": decode}, data.distinct(table[column])
        costs.append(compare(name, 4 * SIZE, ours(path, column), others, truth=truth))
    short, long = costs
    others = {floor: long.others[floor] - cost for floor, cost in short.others.items()}
    return Row(f"Each further Parquet row, {name}", long.ours - short.ours, others)


def command(name, path, truth):
    def run():
        arguments = [sys.executable, "-m", "beam_sketches.cli", "distinct", path, "--item", "user", "--format", "json"]
        return json.loads(subprocess.check_output(arguments))["estimate"]

    return compare(
        f"The command on {name}, by the clock", 1, run, {}, truth=truth, rounds=2, unit="s", clock=time.perf_counter
    )


def rows():
    table = events(SIZE)
    truth, by_site = data.distinct(table["user"]), len(table.group_by(["site", "user"]).aggregate([]))
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        paths = {"Parquet": str(folder / "events.parquet"), "CSV": str(folder / "events.csv")}
        pyarrow.parquet.write_table(table, paths["Parquet"])
        pyarrow.csv.write_csv(table, paths["CSV"], pyarrow.csv.WriteOptions(quoting_style="none"))
        for kind, path in paths.items():
            yield to_answer(kind, path, False, truth)
            yield to_answer(kind, path, True, by_site)
        for kind, column in [("integers", "id"), ("strings", "user"), ("dictionary", "site")]:
            yield further_rows(folder, table, kind, column)
        for kind, path in paths.items():
            yield command(f"{SIZE:,} rows of {kind}", path, truth)
