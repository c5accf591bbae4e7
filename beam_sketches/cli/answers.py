"""What each command asks of a sketch. This runs on the workers, so that only the answers travel back."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import apache_beam as beam

from beam_sketches import wire
from beam_sketches.cli.lookups import readings
from beam_sketches.cli.request import Request
from beam_sketches.estimate import Estimate
from beam_sketches.items import literals
from beam_sketches.tables.contents import Contents
from beam_sketches.top_items.sketch import TopItemsSketch


class Answer(NamedTuple):
    """One group's answer for the period that begins at `start`, in microseconds."""

    key: tuple[Any, ...]
    start: int | None
    content: Any


def question_of(request: Request, contents: Contents) -> Callable[[Any], Any]:
    """The function from a sketch to an `Answer`'s content."""
    questions: dict[str, Callable[[Any], Any]] = {
        "distinct": partial(_distinct, confidence=request.confidence),
        "top": partial(_top, n=request.n),
        "count": partial(_count, [readings(text, contents) for text in request.of or []], request.confidence),
        "overlap": _whole_sketch,
    }
    return questions[request.command]


def read_answer(line: bytes) -> Answer:
    return Answer(*literals.loads(line))


def rounded(estimate: Estimate) -> tuple[int, int, int]:
    """Whole numbers. The interval only widens, so an estimate never comes to look exact."""
    return round(estimate.value), math.floor(estimate.lower), math.ceil(estimate.upper)


class Ask(beam.DoFn):
    """`(key, sketch)` -> a line for `read_answer`."""

    def __init__(self, question: Callable[[Any], Any], has_period: bool) -> None:
        super().__init__()
        self._question, self._has_period = question, has_period

    def process(self, pair: Any, window: Any = beam.DoFn.WindowParam) -> Iterator[bytes]:
        yield literals.dumps([pair[0], window.start.micros if self._has_period else None, self._question(pair[1])])


def _distinct(sketch: Any, confidence: float) -> Any:
    return rounded(sketch.estimate(confidence))


def _top(sketch: Any, n: int) -> Any:
    return tuple((item, rounded(estimate)) for item, estimate in sketch.top(n)), sketch.threshold


def _count(lookups: list[list[Any]], confidence: float, sketch: Any) -> Any:
    counts = sketch.counts if isinstance(sketch, TopItemsSketch) else sketch
    return tuple(
        (items[0], rounded(counts.without_noise(int(counts.query_many(items).max()), confidence))) for items in lookups
    )


def _whole_sketch(sketch: Any) -> Any:
    return wire.pack(sketch)
