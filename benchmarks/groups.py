"""Many groups: the command beside DuckDB, Polars and ClickHouse, each as a whole process from Parquet to sorted CSV."""

import os
import subprocess
import sys
import tempfile
from typing import NamedTuple

import numpy as np
import pyarrow.csv

from benchmarks.events import events_file
from benchmarks.timing import Row, figure

LARGE, MEDIUM = 10**8, 2 * 10**7
LONG_ENOUGH = 6  # seconds after which one run is steady
# A process inherits its parent's peak memory, so a small one starts it.
LAUNCHER = """
import os, resource, subprocess, sys, time
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[1])])
start = time.perf_counter()
subprocess.run(sys.argv[3:], stdout=open(sys.argv[2], "wb"), check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20)
"""
EXACT = ("DuckDB", "Polars")


class Question(NamedTuple):
    name: str
    keys: tuple = ()
    by_day: bool = False
    is_top: bool = False


HEADLINE = [
    Question("Distinct users"),
    Question("By 100 text keys", ("country",)),
    Question("By 10,000 keys", ("site",)),
    Question("By a million keys", ("source",)),
    Question("By 10,000 keys and 30 days, also saved", ("site",), by_day=True),
    Question("Top 3 pages by 10,000 keys", ("site",), is_top=True),
]
SHAPES = [
    Question("By a million skewed URLs", ("referrer",)),
    Question("By two keys, a million groups", ("country", "site")),
    Question("Groups of 3 rows", ("of3",)),
    Question("Groups of 400 rows", ("of400",)),
    Question("Groups of 40,000 rows", ("of40000",)),
    Question("Top 3 pages by 100 text keys", ("country",), is_top=True),
    Question("Top 3 pages by a million keys", ("source",), is_top=True),
]
TEN_MILLION = Question("Ten million groups", ("of10",))


def ours(question, path, folder):
    line = ["top", "--item=page", "-n3"] if question.is_top else ["distinct", "--item=user"]
    line += [f"--by={key}" for key in question.keys]
    if question.by_day:
        line += ["--time=time", "--every=day", f"--save={folder}/days.parquet", "--overwrite"]
    return ["-m", "beam_sketches.cli", *line, "--format=csv", str(path)]


def sql(question, source, distinct, day):
    keys = ", ".join([*question.keys, *["period"] * question.by_day])
    source = f"(select *, {day} as period from {source})" if question.by_day else source
    if not keys:
        return f"select {distinct} as estimate from {source}"
    return f"select {keys}, {distinct} as estimate from {source} group by {keys} order by {keys}"


def duckdb(question, path, distinct="count(distinct user)"):
    query, keys = sql(question, f"'{path}'", distinct, "epoch_us(time) // 86400000000"), ", ".join(question.keys)
    if question.is_top:
        query = (
            f"select {keys}, page, count(*) as estimate from '{path}' group by {keys}, page qualify "
            f"row_number() over (partition by {keys} order by estimate desc) <= 3 order by {keys}, estimate desc"
        )
    statement = f"set enable_progress_bar = false; copy ({query}) to '/dev/stdout' (format csv)"
    return ["-c", f"import duckdb; duckdb.sql({statement!r})"]


def polars(question, path):
    keys, frame = [*question.keys, *["period"] * question.by_day], f"pl.scan_parquet({str(path)!r})"
    if question.by_day:
        frame += ".with_columns(period=pl.col('time').dt.date())"
    if question.is_top:
        frame += f".group_by({[*keys, 'page']}).len('estimate').sort('estimate', descending=True).group_by({keys})"
        frame += f".head(3).sort({[*keys, 'estimate']}, descending={[False] * len(keys) + [True]})"
    else:
        count = "estimate=pl.col('user').n_unique()"
        frame += f".group_by({keys}).agg({count}).sort({keys})" if keys else f".select({count})"
    return ["-c", f"import sys, polars as pl; {frame}.collect().write_csv(sys.stdout.buffer)"]


def clickhouse(question, path):
    query = sql(question, f"file('{path}')", "topK(3)(page)" if question.is_top else "uniq(user)", "toDate(time)")
    return ["-c", f"import sys, chdb; sys.stdout.buffer.write(chdb.query({query!r}, 'CSVWithNames').bytes())"]


def run(arguments, output, cores=None):
    """Seconds by the clock, CPU seconds and peak gigabytes of a Python process that prints into `output`."""
    environment = os.environ | ({"OMP_NUM_THREADS": str(cores)} if cores else {})
    launcher = [sys.executable, "-c", LAUNCHER, str(cores or os.cpu_count()), output, sys.executable, *arguments]
    return tuple(map(float, subprocess.check_output(launcher, env=environment).split()))


def check(question, folder):
    """Our intervals must hold DuckDB's exact answers, and Polars must give those."""
    answers = {name: pyarrow.csv.read_csv(f"{folder}/{name}") for name in ("ours", *EXACT)}
    truth, also = (answers[name]["estimate"].to_numpy() for name in EXACT)
    if answers["ours"].schema.field(0).type == "string":  # in a few rows, text is not sorted alike
        truth, also, answers["ours"] = np.sort(truth), np.sort(also), answers["ours"].sort_by("estimate")
    lower, upper = (answers["ours"][name].to_numpy() for name in ("lower", "upper"))
    slack = 0.02 * truth * (lower < upper)
    if not np.array_equal(truth, also) or np.mean((lower - slack <= truth) & (truth <= upper + slack)) < 0.98:
        raise AssertionError(f"{question.name}: the answers differ")


def compare(question, size, rounds=2):
    path = events_file(size)
    with tempfile.TemporaryDirectory() as folder:
        contestants = {
            "ours": ours(question, path, folder),
            "DuckDB": duckdb(question, path),
            "Polars": polars(question, path),
            "ClickHouse": clickhouse(question, path),
        }
        if question in HEADLINE and not question.is_top:
            contestants["DuckDB, approximate"] = duckdb(question, path, "approx_count_distinct(user)")
        run(ours(question, events_file(MEDIUM // 10), folder), f"{folder}/ours")  # compiles the kernels
        best = {}
        for _ in range(rounds):
            for name, arguments in contestants.items():
                if name not in best or best[name][0] < LONG_ENOUGH:
                    best[name] = min(best.get(name, (np.inf,)), run(arguments, f"{folder}/{name}"))
        check(question, folder)
    seconds = {name: figures[0] for name, figures in best.items()}
    notes = {name: f"CPU {figure(cpu)}, {figure(memory)} GB" for name, (_, cpu, memory) in best.items()}
    return Row(question.name, seconds.pop("ours"), seconds, "s", notes)


def large():
    return (compare(question, LARGE) for question in [*HEADLINE, TEN_MILLION])


def medium():
    return (compare(question, MEDIUM) for question in [*HEADLINE, *SHAPES])


def cores_and_start():
    with tempfile.TemporaryDirectory() as folder:
        for question in (HEADLINE[2], HEADLINE[3], HEADLINE[5]):
            arguments = ours(question, events_file(LARGE), folder)
            runs = [run(arguments, f"{folder}/ours", cores)[0] for cores in (None, 1) * 2]
            yield Row(f"{question.name}, on all cores", min(runs[::2]), {"on one core": min(runs[1::2])}, "s")
        small = compare(Question("The command on a file of two rows"), 2)
        yield small._replace(notes={})
