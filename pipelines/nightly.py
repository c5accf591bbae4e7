"""One day of events in, one sketch table out: the users of each site.

    python -m pipelines.nightly --events FILES --tables FOLDER --day 2026-03-01 [--timezone ZONE] [BEAM OPTIONS]

The events need the columns `site`, `user` and `time`. They may hold other days too, which are left out. The table is
FOLDER/DAY.parquet, so running a day again replaces that day, whole or not at all, and touches no other.
"""

import argparse
import datetime
import sys
from collections.abc import Sequence
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from beam_sketches import Kmv, SketchError
from beam_sketches.io import ReadTables, WriteSketches
from beam_sketches.transforms import BuildSketchTables

SPEC = Kmv()  # Tables merge only if they have the same spec, so it must not change from night to night.


def sketch_day(pipeline: Any, events: str, tables: str, day: datetime.date, timezone: str) -> Any:
    """The steps of one night. Their output is the table's path, once the table is there."""
    next_day = day + datetime.timedelta(days=1)
    return (
        pipeline
        | ReadTables(events, ["site", "user"], time="time", since=day, until=next_day, timezone=timezone)
        | BuildSketchTables(SPEC, item="user", key="site", time="time", every="day", timezone=timezone)
        | WriteSketches(f"{tables.rstrip('/')}/{day}.parquet")
    )


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--events", required=True, help="a file, folder or glob of Parquet, CSV or JSON Lines")
    parser.add_argument("--tables", required=True, help="the folder of the sketch tables")
    # There is no default, since "yesterday" would be another day when a scheduler tries again after midnight.
    parser.add_argument("--day", required=True, type=datetime.date.fromisoformat, help="such as 2026-03-01")
    parser.add_argument("--timezone", default="UTC", help="the zone of the days, and of times that have none")
    ours, beam_arguments = parser.parse_known_args(arguments)

    try:
        # A later --runner wins. Beam's own default would first try to download Prism.
        with beam.Pipeline(options=PipelineOptions(["--runner=FnApiRunner", *beam_arguments])) as pipeline:
            sketch_day(pipeline, ours.events, ours.tables, ours.day, ours.timezone)
    except Exception as error:
        if cause := SketchError.within(error):
            sys.exit(str(cause))
        raise


if __name__ == "__main__":
    main(sys.argv[1:])
