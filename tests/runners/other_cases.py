"""The public names that the conformance suite reaches only through others: counts, and transforms of any spec."""

import collections

import apache_beam as beam

from beam_sketches import Kmv, KmvSum
from beam_sketches.transforms import CountDistinct, SketchCombineFn, SketchGlobally, SketchPerKey, ship_to_workers
from tests.runners.conformance import ROWS

SUMS = KmvSum(k=64)


def keep_all(pipeline, results):
    ship_to_workers(pipeline)
    rows = pipeline | "OtherRows" >> beam.Create(ROWS)
    pairs = rows | "Weighted" >> beam.Map(lambda row: (row["user"], row["bytes"]))
    outputs = {
        "count": rows | CountDistinct.Globally(Kmv(), item="user"),
        "count, per key": rows | CountDistinct.PerKey(Kmv(), key="site", item="user"),
        "sums": rows | SketchGlobally(SUMS, item="user", weight="bytes"),
        "sums, per key": rows | SketchPerKey(SUMS, key="site", item="user", weight="bytes"),
        "sums, CombineFn": pairs | "SumsCombineFn" >> beam.CombineGlobally(SketchCombineFn(SUMS, weighted=True)),
    }
    for name, output in outputs.items():
        results.keep(name, output)


def check(results):
    sites = collections.defaultdict(list)
    for row in ROWS:
        sites[row["site"]].append(row)

    def count(rows):
        return len({row["user"] for row in rows})

    def sums(rows):
        return SUMS.build([row["user"] for row in rows], [row["bytes"] for row in rows]).to_bytes()

    assert results["count"] == [(None, count(ROWS))]
    assert {site: n for _, (site, n) in results["count, per key"]} == {s: count(rows) for s, rows in sites.items()}
    assert [sketch.to_bytes() for _, sketch in results["sums"] + results["sums, CombineFn"]] == [sums(ROWS)] * 2
    found = {site: sketch.to_bytes() for _, (site, sketch) in results["sums, per key"]}
    assert found == {site: sums(rows) for site, rows in sites.items()}
