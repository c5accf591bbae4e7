"""Sketch tables in this process and in Beam: each sketch by group, roll-ups, and merging a column."""

import tempfile
import time

import apache_beam as beam
import datasketches
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from beam_sketches import CountMin, Kmv, KmvSum, SketchTable
from beam_sketches.io import ReadOptions, ReadTables, match_files, read_parts, split_file
from beam_sketches.transforms import BuildSketchTables, SketchDistinct
from benchmarks import peers
from benchmarks.events import events_file
from benchmarks.groups import MEDIUM
from benchmarks.timing import Row, compare

SHAPES = {
    "100 text keys": {"key": "country"},
    "10,000 keys": {"key": "site"},
    "a million keys": {"key": "source"},
    "10,000 keys and 30 days": {"key": "site", "time": "time", "every": "day"},
}
SEEN = []


def columns_of(shape):
    return ["user", shape["key"], *["time"] * ("time" in shape)]


def from_parquet(spec, size, shape):
    options, [file] = ReadOptions(columns_of(shape)), match_files(events_file(size))
    return SketchTable.build(read_parts(split_file(file, options), options), spec, item="user", **shape)


def in_beam(transform, size, shape, note):
    SEEN.clear()
    with beam.Pipeline(runner="FnApiRunner") as pipeline:
        pipeline | ReadTables(events_file(size), columns_of(shape)) | transform | beam.Map(note)
    return sum(SEEN)


def note_table(table):
    SEEN.append(len(table))


def note_pair(_):
    SEEN.append(1)


def each_sketch():
    for name, shape in SHAPES.items():
        groups = len(from_parquet(Kmv(), MEDIUM, shape))
        others = {
            other: lambda spec=spec, shape=shape: len(from_parquet(spec, MEDIUM, shape))
            for other, spec in (("Count-Min", CountMin()), ("summed KMV", KmvSum()))
        }
        ours = lambda shape=shape: len(from_parquet(Kmv(), MEDIUM, shape))  # noqa: E731
        yield compare(f"KMV from Parquet by {name}; each row", MEDIUM, ours, others, truth=groups.__eq__, rounds=2)


def further_rows():
    """What the rows beyond the first tenth cost, so that starting Beam does not count."""
    for name, shape in list(SHAPES.items())[1:]:
        small, large = (
            compare(
                name,
                MEDIUM - MEDIUM // 10,
                lambda s=size, shape=shape: in_beam(
                    BuildSketchTables(Kmv(), item="user", **shape), s, shape, note_table
                ),
                {"without Beam": lambda size=size, shape=shape: len(from_parquet(Kmv(), size, shape))},
                truth=len(from_parquet(Kmv(), size, shape)).__eq__,
                rounds=2,
            )
            for size in (MEDIUM // 10, MEDIUM)
        )
        others = {other: cost - small.others[other] for other, cost in large.others.items()}
        yield Row(f"`BuildSketchTables` by {name}; each further row", large.ours - small.ours, others)
    shape = SHAPES["a million keys"]
    groups = len(from_parquet(Kmv(), MEDIUM, shape))
    yield compare(
        "`PerKey` on tables of 20 million rows; each of a million pairs",
        groups,
        lambda: in_beam(SketchDistinct.PerKey(item="user", **shape), MEDIUM, shape, note_pair),
        {
            "`BuildSketchTables`": lambda: in_beam(
                BuildSketchTables(Kmv(), item="user", **shape), MEDIUM, shape, note_table
            )
        },
        truth=groups.__eq__,
        rounds=2,
        unit="µs",
    )


def roll_up():
    with tempfile.TemporaryDirectory() as folder:
        from_parquet(Kmv(), MEDIUM, SHAPES["10,000 keys and 30 days"]).write(path := f"{folder}/days.parquet")
        yield compare(
            "A stored table of 10,000 keys and 30 days, rolled up by key, by the clock",
            1,
            lambda: SketchTable.read(path).rollup().estimates(),
            {"floor: reading it with Arrow": lambda: pq.read_table(path)},
            truth=from_parquet(Kmv(), MEDIUM, SHAPES["10,000 keys"]).estimates().equals,
            unit="ms",
            clock=time.perf_counter,
        )


def merging_a_column():
    data = pa.table({"key": np.arange(10_000).repeat(5000), "item": np.arange(50_000_000)})
    table, theirs = SketchTable.build(data, Kmv(), item="item", key="key"), datasketches.compact_theta_sketch
    stored = table.to_arrow()["sketch"].to_pylist()
    yield compare(
        "Merge a table's column of 10,000 disjoint KMV sketches; each",
        len(stored),
        lambda: table.merged().value,
        {"datasketches": lambda: peers.theta_union(map(theirs.deserialize, stored)).get_estimate()},
        truth=5e7,
        unit="µs",
    )


def rows():
    for part in (each_sketch, further_rows, roll_up, merging_a_column):
        yield from part()
