"""Weekly active users and a retention table, from daily sketches alone.

    python -m pipelines.retention [--events FILES] [BEAM OPTIONS]

The events are read once, into a sketch a day. Weeks are merged from the days, and the users who came back are
the intersection of two weeks. Without --events, whose files need the columns `user` and `time`, it makes some up.
"""

import argparse
import datetime
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_sketches import Kmv, SketchTable
from beam_sketches.io import ReadTables
from beam_sketches.transforms import BuildSketchTables
from pipelines.running import results_of

SPEC = Kmv(k=16_384)  # an intersection rests on the hashes that two sketches share, so it wants a large k
DAY = 86_400
FIRST_DAY = int(datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC).timestamp())
MADE_UP_DAYS = 35


def made_up_events(day: int) -> Any:
    """A day of visits. 2,000 users join each day, and visit less and less."""
    random = np.random.default_rng(day)
    users = 2_000 * (day + 1) - 1 - random.exponential(20_000, 30_000).astype(np.int64)
    seconds = FIRST_DAY + day * DAY + random.integers(0, DAY, len(users))
    return pa.table({"user": users, "time": pa.array(seconds, pa.timestamp("s", "UTC"))})


def retention(events: Any) -> Any:
    """Arrow tables of events -> a row for each week and later week, with the users who were active in both."""
    days = events | BuildSketchTables(SPEC, item="user", time="time", every="day")
    return days | beam.FlatMap(weekly_retention)  # Without a key, one table has all the days.


def weekly_retention(days: SketchTable) -> Iterator[Any]:
    for row in days.rollup(every="week").retention().to_pylist():
        yield row | {name: row[name].date().isoformat() for name in ("period", "later")}


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--events", help="a file, folder or glob of Parquet, CSV or JSON Lines")
    ours, beam_arguments = parser.parse_known_args(arguments)

    def build(pipeline: Any) -> Any:
        if ours.events:
            return retention(pipeline | ReadTables(ours.events, ["user", "time"], time="time"))
        return retention(pipeline | beam.Create(range(MADE_UP_DAYS)) | beam.Map(made_up_events))

    print(f"{'week':<12}{'again in':<12}{'users':>10}{'share':>7}   95% interval")
    for row in sorted(results_of(build, beam_arguments), key=lambda row: (row["period"], row["later"])):
        print("{period:<12}{later:<12}{estimate:>10,.0f}{share:>7.0%}   {lower:,.0f} to {upper:,.0f}".format(**row))


if __name__ == "__main__":
    main(sys.argv[1:])
