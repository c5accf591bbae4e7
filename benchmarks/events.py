"""A seeded Parquet file of events, with a key column for each shape of grouping that is timed."""

import pathlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.data import as_text

FOLDER = pathlib.Path(__file__).parents[1] / "build" / "benchmarks"
USERS = 8_000_000
MARCH = 1_772_323_200 * 10**6
STEP = 1_000_000


def events_file(rows):
    """The file is written once, with pyarrow's default settings, and then kept."""
    path = FOLDER / f"events-{rows}.parquet"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        with pq.ParquetWriter(path.with_suffix(".tmp"), some_events(0, 1, rows).schema) as writer:
            for start in range(0, rows, STEP):
                writer.write_table(some_events(start, min(STEP, rows - start), rows))
        path.with_suffix(".tmp").rename(path)
    return path


def some_events(start, size, rows):
    """Rows come in order of time, over 30 days. All else is drawn at random for each row."""
    random = np.random.default_rng(start)

    def uniform(count):
        return pa.array(random.integers(0, max(count, 1), size))

    def skewed(count):  # The chance of the n-th value is proportional to 1 / n.
        return pa.array((count ** random.random(size)).astype(np.int64))

    micros = MARCH + (start + np.arange(size)) * (30 * 86_400 * 10**6 // rows)
    columns = {
        "user": uniform(USERS),
        "page": as_text(skewed(100_000), "/page/"),
        "time": pa.array(micros // 10**6 * 10**6, pa.timestamp("us", "UTC")),
        "country": as_text(uniform(100), "country-"),
        "site": uniform(10_000),
        "source": uniform(1_000_000),
        "referrer": as_text(skewed(1_000_000), "https://example.org/"),
        "of3": uniform(rows // 3),
        "of10": uniform(rows // 10),
        "of400": uniform(rows // 400),
        "of40000": uniform(rows // 40_000),
    }
    return pa.table(columns)
