"""Unique visitors and top pages of the last five minutes, every minute, from a stream.

    python -m pipelines.trending [--subscription projects/P/subscriptions/S] [BEAM OPTIONS]

An event is JSON, such as {"visitor": "v1", "page": "/home"}. A window reports early, again when it closes, and
again for each late event. Reports can arrive in any order, and the one with the highest `number` replaces the others.
Without --subscription it replays a built-in stream.
"""

import argparse
import json
import random
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import StandardOptions
from apache_beam.testing.test_stream import TestStream
from apache_beam.transforms import trigger
from apache_beam.transforms.window import SlidingWindows, TimestampedValue
from apache_beam.utils.windowed_value import PaneInfoTiming

from beam_sketches.transforms import SketchDistinct, SketchTopItems

START = 1_704_067_200  # 1 January 2024
PAGES = ("/home", "/search", "/cart", "/news", "/help", "/about")


def last_five_minutes() -> Any:
    return beam.WindowInto(
        SlidingWindows(size=300, period=60),
        trigger=trigger.AfterWatermark(early=trigger.AfterProcessingTime(30), late=trigger.AfterCount(1)),
        accumulation_mode=trigger.AccumulationMode.ACCUMULATING,
        allowed_lateness=600,
    )


def built_in_minutes() -> Iterator[list[tuple[int, bytes]]]:
    """What arrives in each minute, as (event time, message). The last brings late and malformed events."""
    choose = random.Random(1)

    def event(minute: int) -> tuple[int, bytes]:
        page = choose.choices(PAGES, weights=[8, 5, 3, 1 + 4 * minute, 1, 1])[0]
        message = json.dumps({"visitor": f"v{choose.randrange(400)}", "page": page})
        return START + 60 * minute + choose.randrange(60), message.encode()

    yield from ([event(minute) for _ in range(200)] for minute in range(3))
    yield [(START + 5, b'{"visitor": "late", "page": "/help"}'), (START + 190, b"{oops"), (START + 191, b'{"page": 1}')]


def replay(runner: str) -> Any:
    """Only the local runners let a replay set the clock, so on Flink it is over before an early report is due."""
    sets_clock = any(name in runner.lower() for name in ("direct", "prism"))
    stream = TestStream(coder=beam.coders.BytesCoder()).with_output_types(bytes)
    for minute, arrivals in enumerate(built_in_minutes(), start=1):
        stream.add_elements([TimestampedValue(message, time) for time, message in arrivals])
        if sets_clock:
            stream.advance_processing_time(60)
        stream.advance_watermark_to(START + 60 * minute)
    return stream.advance_watermark_to_infinity()


def parse(message: bytes) -> dict[str, str]:
    event = json.loads(message)
    if not (isinstance(event["visitor"], str) and isinstance(event["page"], str)):
        raise TypeError("visitor and page must be text")
    return {"visitor": event["visitor"], "page": event["page"]}


def report(answer: dict[str, Any], window: Any = beam.DoFn.WindowParam, pane: Any = beam.DoFn.PaneInfoParam) -> Any:
    timing = PaneInfoTiming.to_string(pane.timing).lower()
    return {"until": window.end.to_rfc3339(), "pane": timing, "number": pane.index, **answer}


def trending(messages: Any) -> tuple[Any, Any]:
    """Messages -> (reports, dead letters)."""
    events, malformed = messages | beam.Map(parse).with_exception_handling()
    # Flink adds an empty pane when its watermark leaps past a window's lateness, which must not replace the report.
    visitors = (
        events
        | SketchDistinct.Globally(item="visitor", window=last_five_minutes())
        | "AnyVisitors" >> beam.Filter(lambda sketch: sketch.value)
        | beam.Map(lambda sketch: {"visitors": sketch.estimate()._asdict()})
    )
    pages = (
        events
        | SketchTopItems.Globally(item="page", window=last_five_minutes())
        | "AnyPages" >> beam.Filter(lambda sketch: sketch.counts.total)
        | beam.Map(lambda sketch: {"top": {page: views.value for page, views in sketch.top(3)}})
    )
    dead_letters = malformed | beam.MapTuple(lambda message, error: {"malformed": repr(message), "error": error[1]})
    return (
        visitors | "Visitors" >> beam.Map(report),
        pages | "Pages" >> beam.Map(report),
    ) | beam.Flatten(), dead_letters


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--subscription", help="a Pub/Sub subscription; needs apache-beam[gcp]")
    parser.add_argument("--time_attribute", help="the attribute with the event's time (default: when it was published)")
    ours, beam_arguments = parser.parse_known_args(arguments)

    # A later --runner wins. This is the local runner that streams.
    with beam.Pipeline(argv=["--runner=BundleBasedDirectRunner", "--streaming", *beam_arguments]) as pipeline:
        if ours.subscription:
            source = beam.io.ReadFromPubSub(subscription=ours.subscription, timestamp_attribute=ours.time_attribute)
        else:
            source = replay(pipeline.options.view_as(StandardOptions).runner)
        reports, dead_letters = trending(pipeline | source)
        # Put your sinks here. A line is written in one call, so that those of several threads do not mix.
        _ = reports | "PrintReports" >> beam.Map(lambda row: sys.stdout.write(json.dumps(row) + "\n"))
        _ = dead_letters | "PrintDeadLetters" >> beam.Map(lambda row: sys.stderr.write(json.dumps(row) + "\n"))


if __name__ == "__main__":
    main(sys.argv[1:])
