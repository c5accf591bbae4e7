"""What every runner must get right: the cases, and what plain Python makes of each.

All cases share one pipeline, because a Flink job is slow to start. Workers may lack this module, so whatever
runs on them is a lambda or an inner function, which Beam sends by value.
"""

import collections
import datetime
import json
import pickle
import random
import uuid
import zoneinfo
from collections.abc import Callable
from typing import NamedTuple

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing.util import assert_that, equal_to
from apache_beam.transforms.window import FixedWindows, GlobalWindow, Sessions, SlidingWindows, TimestampedValue

from beam_sketches import CountMin, Kmv, KmvSum, TopItems, from_bytes
from beam_sketches.io import ReadSketches, ReadTables, RollUpSketches, WriteSketches
from beam_sketches.transforms import (
    BuildSketchTables,
    CalendarWindows,
    CountMinCombineFn,
    KmvCombineFn,
    KmvSumCombineFn,
    MergeSketches,
    QueryFrequencies,
    SketchDistinct,
    SketchDistinctSums,
    SketchFrequencies,
    SketchTopItems,
    TopItemsCombineFn,
    ToRows,
)

# Small enough that the large groups overflow them, while the smallest group stays exact.
KMV = Kmv(k=64)
SUMS = KmvSum(k=64, decimals=2)
COUNT_MIN = CountMin(width=64, depth=3)
TOP = TopItems(capacity=16, counts=COUNT_MIN)

START = 1_704_063_480  # two minutes before a day, a month and a year begin in Paris
ZONE = "Europe/Paris"
MINUTES, SLIDING, SESSIONS = FixedWindows(60), SlidingWindows(180, 60), Sessions(90)
BAD_ROW = {"user": ["a list is no item"]}


def _visit(choose):
    """Visits fall in three minutes and, after a pause that ends a session, in a fourth."""
    return {
        "user": choose.choice([f"user {int(choose.paretovariate(1))}", f"guest {choose.randrange(1000)}"]),
        "site": choose.choices(["a", "b", "tiny", None], [60, 30, 0.2, 10])[0],
        "bytes": choose.randrange(1, 1000),
        "time": START + 60 * choose.choice([0, 1, 2, 9]) + choose.randrange(60),
    }


ROWS = [_visit(random.Random(seed)) for seed in range(3000)]
PIECES = [ROWS[start : start + 500] for start in range(0, len(ROWS), 500)]


def no_window(_):
    return [None]


def minute(row):
    return [row["time"] // 60 * 60]


def sliding(row):
    return [row["time"] // 60 * 60 - back for back in (0, 60, 120)]


def day(row):
    time = datetime.datetime.fromtimestamp(row["time"], zoneinfo.ZoneInfo(ZONE))
    return [int(time.replace(hour=0, minute=0, second=0).timestamp())]


def month(row):
    time = datetime.datetime.fromtimestamp(*day(row), zoneinfo.ZoneInfo(ZONE))
    return [int(time.replace(day=1).timestamp())]


def session(row):
    return [_SESSION_STARTS[row["time"] >= START + 9 * 60]]


_SESSION_STARTS = [min(row["time"] for row in ROWS if row["time"] >= start) for start in (START, START + 9 * 60)]


class Case(NamedTuple):
    """Sketches of `user` that a transform makes of one of the `sources`, and how plain Python groups the rows."""

    source: str
    transform: beam.PTransform
    spec: object
    key: str | None = None
    windows: Callable = no_window  # a row -> the starts of its windows
    weight: str | None = None

    def groups(self):
        """(window start, key) -> the true weight of each user."""
        groups = collections.defaultdict(collections.Counter)
        for row in ROWS:
            for start in self.windows(row):
                groups[start, row.get(self.key)][row["user"]] += row.get(self.weight, 1)
        return groups


def sources(pipeline, folder):
    tables = pipeline | "Tables" >> beam.Create([pa.Table.from_pylist(piece) for piece in PIECES])
    rows = tables | "Rows" >> beam.FlatMap(lambda table: table.to_pylist())
    stamped = rows | "Stamp" >> beam.Map(lambda row: TimestampedValue(row, row["time"]))
    stored = [
        (site, COUNT_MIN.build([row["user"] for row in piece if row["site"] == site]).to_bytes())
        for piece in PIECES
        for site in {row["site"] for row in piece}
    ]
    return {
        "tables": tables,
        "rows": rows,
        "items": rows | "Items" >> beam.Map(lambda row: row["user"]),
        "pairs": rows | "Pairs" >> beam.Map(lambda row: (row["site"], row["user"])),
        "stamped": stamped,
        "sliding": stamped | "Sliding" >> beam.WindowInto(SLIDING),
        "stored": pipeline | "Stored" >> beam.Create(stored),
        "files": pipeline | "Files" >> _read_files(folder),
        "sketch table": pipeline | "SketchTable" >> _read_sketch_table(folder),
        "months": pipeline | "Months" >> RollUpSketches(folder / "earlier.parquet", every="month", timezone=ZONE),
    }


def _read_files(folder):
    """Half of the rows are Parquet and half JSON Lines, and both files are read in several parts."""
    half = len(ROWS) // 2
    pq.write_table(pa.Table.from_pylist(ROWS[:half]), folder / "visits.parquet", row_group_size=300)
    (folder / "visits.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS[half:]))
    return ReadTables(folder / "visits.*", ["user", "site", "time"], part_bytes=10_000)


def _read_sketch_table(folder):
    """A table of a sketch for each site and minute, stored by an earlier, local pipeline."""
    with beam.Pipeline("FnApiRunner", PipelineOptions([])) as earlier:
        _ = earlier | beam.Create(ROWS) | to_store().transform | WriteSketches(folder / "earlier.parquet", key="site")
    return ReadSketches(folder / "earlier.parquet")


def to_store():
    transform = SketchFrequencies.PerKey(COUNT_MIN, key="site", item="user", window=MINUTES, time="time")
    return Case("files", transform, COUNT_MIN, "site", minute)


def days_to_store():
    transform = BuildSketchTables(COUNT_MIN, key="site", item="user", time="time", every="day", timezone=ZONE)
    return Case("files", transform, COUNT_MIN, "site", day)


def rows_of_table(path):
    """A sketch table as `Results` would give it, read without Beam."""
    rows = pq.read_table(path).to_pylist()
    return [(int(row["period"].timestamp()), (row["site"], from_bytes(row["sketch"]))) for row in rows]


def cases():
    user, by_site = {"item": "user"}, {"item": "user", "key": "site"}
    by_day = {"window": CalendarWindows("day", ZONE), "time": "time"}
    return {
        "items, KMV": Case("items", SketchDistinct.Globally(KMV), KMV),
        "items, Count-Min": Case("items", SketchFrequencies.Globally(COUNT_MIN), COUNT_MIN),
        "pairs, KMV": Case("pairs", SketchDistinct.PerKey(KMV), KMV, "site"),
        "rows, top, weighted": Case("rows", SketchTopItems.Globally(TOP, **user, weight="bytes"), TOP, weight="bytes"),
        "tables, KMV": Case("tables", SketchDistinct.Globally(KMV, **user, fanout=1), KMV),
        "tables, top, per key": Case("tables", SketchTopItems.PerKey(TOP, **by_site), TOP, "site"),
        "tables, Count-Min, per key, weighted, fanout": Case(
            "tables",
            SketchFrequencies.PerKey(COUNT_MIN, **by_site, weight="bytes", fanout=3),
            COUNT_MIN,
            "site",
            weight="bytes",
        ),
        "tables, sums, per key, weighted": Case(
            "tables", SketchDistinctSums.PerKey(SUMS, **by_site, weight="bytes"), SUMS, "site", weight="bytes"
        ),
        "tables, window=, time=": Case(
            "tables", SketchDistinct.PerKey(KMV, **by_site, window=MINUTES, time="time"), KMV, "site", minute
        ),
        "tables, sliding window=, time=": Case(
            "tables",
            SketchFrequencies.Globally(COUNT_MIN, **user, window=SLIDING, time="time"),
            COUNT_MIN,
            None,
            sliding,
        ),
        "tables, sliding window=, time=, per key": Case(
            "tables", SketchDistinct.PerKey(KMV, **by_site, window=SLIDING, time="time"), KMV, "site", sliding
        ),
        "tables, calendar window=": Case("tables", SketchDistinct.Globally(KMV, **user, **by_day), KMV, None, day),
        # A further grouping would drop pairs that were put into their windows behind the watermark.
        "tables, calendar window=, per key, merged": Case(
            "tables", SketchDistinct.PerKey(KMV, **by_site, **by_day) | MergeSketches.PerKey(KMV), KMV, "site", day
        ),
        "a roll-up to months, merged": Case("months", MergeSketches.PerKey(COUNT_MIN), COUNT_MIN, "site", month),
        "rows, sketch tables": Case(
            "rows",
            BuildSketchTables(TOP, **by_site) | beam.FlatMap(lambda table: [(key[0], s) for key, _, s in table]),
            TOP,
            "site",
        ),
        "rows, window=": Case("stamped", SketchTopItems.Globally(TOP, **user, window=MINUTES), TOP, None, minute),
        "rows, sliding windows from upstream": Case(
            "sliding", SketchFrequencies.PerKey(COUNT_MIN, **by_site), COUNT_MIN, "site", sliding
        ),
        "CombineFn, KMV": Case("items", beam.CombineGlobally(KmvCombineFn(KMV)).without_defaults(), KMV),
        "CombineFn, Count-Min": Case("pairs", beam.CombinePerKey(CountMinCombineFn(COUNT_MIN)), COUNT_MIN, "site"),
        "CombineFn, sums": Case("pairs", beam.CombinePerKey(KmvSumCombineFn(SUMS)), SUMS, "site"),
        "CombineFn, top": Case("pairs", beam.CombinePerKey(TopItemsCombineFn(TOP)), TOP, "site"),
        "merging bytes, per key": Case("stored", MergeSketches.PerKey(COUNT_MIN), COUNT_MIN, "site"),
        "merging a sketch table": Case("sketch table", MergeSketches.PerKey(COUNT_MIN), COUNT_MIN, "site"),
        "merging sketches": Case(
            "pairs", SketchDistinct.PerKey(KMV) | beam.Values() | MergeSketches.Globally(KMV), KMV
        ),
    }


def cases_that_leave_prism():
    """With one of these in a pipeline, `DirectRunner` takes its fallback even where it has Prism."""
    return {
        "sessions": Case(
            "stamped", SketchFrequencies.Globally(COUNT_MIN, item="user", window=SESSIONS), COUNT_MIN, None, session
        ),
        "with_exception_handling": Case("rows", _past_a_bad_row(), COUNT_MIN),
    }


@beam.ptransform_fn
def _past_a_bad_row(rows):
    spoilt = (rows, rows.pipeline | beam.Create([BAD_ROW])) | beam.Flatten()
    good, bad = spoilt | SketchFrequencies.Globally(COUNT_MIN, item="user").with_exception_handling()
    assert_that(bad | beam.Keys(), equal_to([BAD_ROW]))
    return good


def queries(stamped):
    """Each row's user -> (user, count in the row's minute)."""
    users = stamped | "Minutes" >> beam.WindowInto(MINUTES) | "Users" >> beam.Map(lambda row: row["user"])
    return users | QueryFrequencies(users | "ToQuery" >> SketchFrequencies.Globally(COUNT_MIN, fanout=1))


def expected_queries():
    minutes = collections.defaultdict(list)
    for row in ROWS:
        minutes[minute(row)[0]].append(row["user"])
    sketches = {start: COUNT_MIN.build(users) for start, users in minutes.items()}
    return [(start, (user, sketches[start].query(user))) for start, users in minutes.items() for user in users]


def keyed_queries(sources):
    """Rows in their minutes, and whole tables -> dicts with the count of the user on the site."""
    by_site = {"item": "user", "key": "site"}
    rows, tables = sources["stamped"] | "RowMinutes" >> beam.WindowInto(MINUTES), sources["tables"]
    for_rows = QueryFrequencies(rows | "ForRows" >> SketchFrequencies.PerKey(COUNT_MIN, **by_site), **by_site)
    for_tables = QueryFrequencies(tables | "ForTables" >> SketchFrequencies.PerKey(COUNT_MIN, **by_site), **by_site)
    return rows | "AskRows" >> for_rows, tables | "AskTables" >> for_tables | beam.FlatMap(lambda t: t.to_pylist())


def expected_keyed_queries(windows):
    groups = Case("rows", None, COUNT_MIN, "site", windows).groups()
    sketches = {group: COUNT_MIN.build(list(truth), list(truth.values())) for group, truth in groups.items()}
    placed = [(start, row) for row in ROWS for start in windows(row)]
    return [(start, row | {"count": sketches[start, row["site"]].query(row["user"])}) for start, row in placed]


def stored_rows(sources):
    """The stored minutes as rows with a schema, after a shuffle, in the form of `rows_of_table`."""
    rows = sources["sketch table"] | "SchemaRows" >> ToRows("site", schema=True) | "ShuffleRows" >> beam.Reshuffle()
    return rows | "Unpack" >> beam.Map(lambda row: (row.period.micros // 10**6, (row.site, from_bytes(row.sketch))))


class Results:
    """Brings elements back from any runner, through a folder."""

    def __init__(self, folder):
        self._folder = folder

    def keep(self, name, pcoll):
        folder = self._folder / name
        folder.mkdir(parents=True)

        def save(element, window=beam.DoFn.WindowParam):
            start = None if isinstance(window, GlobalWindow) else window.start.micros // 10**6
            (folder / uuid.uuid4().hex).write_bytes(pickle.dumps((start, element)))

        _ = pcoll | f"Keep {name}" >> beam.Map(save)

    def __getitem__(self, name):
        """(window start, element) pairs."""
        return [pickle.loads(path.read_bytes()) for path in (self._folder / name).iterdir()]


def is_right(case, results):
    """Whether each group has one sketch, and that is the sketch of its rows."""
    found = {(start, one[0] if case.key else None): one[1] if case.key else one for start, one in results}
    groups = case.groups()
    return (
        len(results) == len(groups)
        and found.keys() == groups.keys()
        and all(_is_sketch_of(found[group], case.spec, truth) for group, truth in groups.items())
    )


def _is_sketch_of(sketch, spec, truth):
    if spec is KMV:
        return sketch.to_bytes() == KMV.build(list(truth)).to_bytes()
    if spec in (COUNT_MIN, SUMS):
        return sketch.to_bytes() == spec.build(list(truth), weights=list(truth.values())).to_bytes()
    # Which light items survive depends on their order, so top items are held to their guarantee.
    top = dict(sketch.top(TOP.capacity))
    return (
        _is_sketch_of(sketch.counts, COUNT_MIN, truth)
        and sketch.threshold <= truth.total() / (TOP.capacity + 1)
        and all(user in top for user, weight in truth.items() if weight > sketch.threshold)
        and all(lower <= truth[user] <= upper for user, (_, lower, upper) in top.items())
    )
