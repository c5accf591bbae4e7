"""A request from start to end: sketch, save, ask, print and draw."""

import io
import sys
from typing import Any

import apache_beam as beam

from beam_sketches.cli import answers, messages, output
from beam_sketches.cli.progress import progress_of
from beam_sketches.cli.report import Report, make_report
from beam_sketches.cli.request import Request
from beam_sketches.cli.running import run_pipeline
from beam_sketches.cli.sources import source_of
from beam_sketches.io import WriteSketches


def answer(request: Request) -> None:
    source = source_of(request)
    contents = source.contents
    question = answers.question_of(request, contents)

    def build(pipeline: Any) -> Any:
        sketches = source.sketches(pipeline)
        if request.save is not None:
            described: dict[str, Any] = {name: getattr(contents, name) for name in ("key", "spec", "item", "weight")}
            _ = sketches | WriteSketches(request.save, shards=request.shards or 1, **described)
        return sketches | beam.ParDo(answers.Ask(question, contents.period is not None))

    with progress_of(source.reader):
        outcome = run_pipeline(build, request.beam_arguments)
    if outcome is None:
        messages.say("The job was built but not run, so there are no results.")
        return
    found = list(map(answers.read_answer, outcome.lines))
    if not (found or contents.key or contents.period):  # A table without rows still has a total.
        found = [answers.Answer((), None, question(contents.spec.merge([])))]
    report = make_report(request, contents, found)
    try:
        if request.plot is not None:
            from beam_sketches.cli.plot import draw

            report.notes.extend(draw(report, request.plot))
    finally:  # A chart that cannot be drawn must not cost the results.
        if request.command != "count" or request.of:
            _print(report, request.format)
    if outcome.skipped:
        columns = [*(contents.item if len(contents.item) == 1 else ()), *filter(None, [contents.weight])]
        rows = "1 row" if outcome.skipped == 1 else f"{outcome.skipped:,} rows"
        report.notes.append(f"Skipped {rows} without a value in {' or '.join(map(repr, columns))}.")
    for note in [*report.notes, *source.notes]:
        messages.say(note)


def _print(report: Report, format: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=None if format == "table" else "utf-8", errors="backslashreplace")
    output.WRITERS[format](report, sys.stdout)
    sys.stdout.flush()
