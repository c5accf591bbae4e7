"""Summed sketches beside KMV, the tuple sketch of `datasketches` and DuckDB's exact SQL. Nanoseconds a row."""

import time

import datasketches
import numpy as np
import pyarrow as pa

from beam_sketches import Kmv, KmvSum, SketchTable
from benchmarks import data, peers
from benchmarks.timing import compare

COLUMN_ROWS = 4_000_000
GROUPED_ROWS = 10_000_000
HISTOGRAM_ROWS = 100_000_000
EDGES = [1, 2, 3, 5, 10]


def tuple_sketch(items, weights):
    sketch = datasketches.update_tuple_sketch(datasketches.AccumulatorPolicy(), 12)
    update = sketch.update
    for item, weight in zip(items, weights, strict=True):
        update(item, weight)
    return sketch.get_estimate()


def column(name, items, weights=None, decimals=0):
    """By the clock, with all cores open. The peer gets Python lists, which is all that it takes."""
    values, amounts = (
        items.to_pylist(),
        [1.0] * len(items) if weights is None else weights.cast(pa.float64()).to_pylist(),
    )
    return compare(
        f"Summed sketch, {name}",
        len(items),
        lambda: KmvSum(decimals=decimals).build(items, weights).estimate().value,
        {"our KMV": lambda: Kmv().build(items).value, "datasketches": lambda: tuple_sketch(values, amounts)},
        truth=data.distinct(items),
        clock=time.perf_counter,
        rounds=3,
    )


def groups(keys, weight):
    random = data.random()
    columns = {"key": keys, "user": GROUPED_ROWS * 2 // 5, "cents": 10_000}
    rows = pa.table({name: random.integers(0, count, GROUPED_ROWS) for name, count in columns.items()})
    first = len(np.unique(rows["user"].to_numpy()[rows["key"].to_numpy() == 0]))

    def estimate(spec, weight):
        return SketchTable.build(rows, spec, item="user", key="key", weight=weight).estimates()["estimate"][0].as_py()

    return compare(
        f"Summed sketches by {keys:,} keys, {'weighted' if weight else 'counting rows'}",
        GROUPED_ROWS,
        lambda: estimate(KmvSum(), weight),
        {"our KMV": lambda: estimate(Kmv(), None)},
        truth=first,
        rounds=3,
    )


def histogram():
    """By the clock, with all cores open to both. DuckDB has the rows in its own table, and we in an Arrow table."""
    rows = pa.table({"user": data.random().integers(0, HISTOGRAM_ROWS * 2 // 5, HISTOGRAM_ROWS)})
    database = peers.DUCKDB_ON_ALL_CORES
    database.from_arrow(rows).create("visits")
    bins = " + ".join(f"(n >= {edge})::int" for edge in EDGES)
    query = (
        f"SELECT {bins} AS bin, count(*) FROM (SELECT count(*) AS n FROM visits GROUP BY user) GROUP BY 1 ORDER BY 1"
    )
    exact = np.histogram(np.bincount(rows["user"].to_numpy()), [*EDGES, np.inf])[0]
    found = compare(
        f"Histogram of {HISTOGRAM_ROWS:,} rows",
        HISTOGRAM_ROWS,
        lambda: SketchTable.build(rows, KmvSum(), item="user").histogram(EDGES)["estimate"].to_pylist(),
        {"DuckDB, exact": lambda: [count for _, count in database.execute(query).fetchall()]},
        truth=lambda found: np.allclose(found, exact, rtol=0, atol=0.03 * exact.sum()),
        rounds=3,
        clock=time.perf_counter,
    )
    database.execute("DROP TABLE visits")
    return found


def rows():
    integers, cents = data.integers(COLUMN_ROWS), data.random().integers(0, 10_000, COLUMN_ROWS)
    prices = pa.array(cents / 100)
    yield column("integer column", integers)
    yield column("short strings", data.short_strings(COLUMN_ROWS))
    yield column("Zipf integers", data.skewed(COLUMN_ROWS))
    yield column("integer weights", integers, pa.array(cents))
    yield column("float prices", integers, prices, 2)
    yield column("decimal prices", integers, prices.cast(pa.decimal128(12, 2)), 2)
    yield column("prices as text", integers, prices.cast(pa.string()), 2)
    for keys in (100, 10_000, 1_000_000):
        yield groups(keys, None)
        yield groups(keys, "cents")
    yield histogram()
