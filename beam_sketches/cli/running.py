"""Running a pipeline on any runner, and getting its results back."""

import contextlib
import tempfile
import uuid
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.io.filesystems import FileSystems
from apache_beam.metrics import MetricsFilter
from apache_beam.options.pipeline_options import GoogleCloudOptions, PipelineOptions, PortableOptions, StandardOptions
from apache_beam.runners.runner import PipelineState
from apache_beam.transforms.window import GlobalWindows

from beam_sketches.errors import SketchError

_ON_THIS_MACHINE = ("fnapi", "direct", "prism")


class Outcome(NamedTuple):
    """The lines that a pipeline gave, and how many rows its sketches skipped for a missing value."""

    lines: list[bytes]
    skipped: int


def run_pipeline(build: Callable[[Any], Any], beam_arguments: Sequence[str]) -> Outcome | None:
    """Runs the pipeline to which `build` adds a PCollection of lines. None if the job was only written down."""
    # A later --runner wins. Beam's own default would first try to download Prism.
    options = PipelineOptions(["--runner=FnApiRunner", *beam_arguments])
    cloud = options.view_as(GoogleCloudOptions)
    with contextlib.ExitStack() as cleanup:
        if not cloud.temp_location:
            _require_local(options)
        folder = cloud.temp_location or cleanup.enter_context(tempfile.TemporaryDirectory())
        path = FileSystems.join(folder, f"beam-sketches-{uuid.uuid4().hex}.jsonl")
        pipeline = beam.Pipeline(options=options)
        lines = build(pipeline) | "LeaveWindows" >> beam.WindowInto(GlobalWindows())
        # Setting up WriteToText would take as long as the rest of a small job.
        _ = pipeline | beam.Impulse() | "Results" >> beam.Map(_write, beam.pvalue.AsIter(lines), path)
        result = pipeline.run()
        if cloud.template_location or not getattr(result, "has_job", True):
            return None
        _wait_for(result)
        if not FileSystems.exists(path):
            raise SketchError(f"The workers' results are not in {folder!r}. Give a --temp_location that all reach.")
        cleanup.callback(FileSystems.delete, [path])
        with FileSystems.open(path) as results:
            return Outcome(results.read().splitlines(), _skipped(result))


def _write(_: bytes, lines: Any, path: str) -> None:
    with FileSystems.create(path) as results:
        for line in lines:
            results.write(line + b"\n")


def _require_local(options: PipelineOptions) -> None:
    runner = options.view_as(StandardOptions).runner
    is_local = any(name in runner.lower() for name in _ON_THIS_MACHINE)
    if not is_local and options.view_as(PortableOptions).environment_type != "LOOPBACK":
        raise SketchError(
            f"On {runner}, results come back through a folder that both the workers and this machine reach. "
            "Name it after --, with --temp_location."
        )


def _wait_for(result: Any) -> None:
    try:
        result.wait_until_finish()
    except KeyboardInterrupt:
        with contextlib.suppress(NotImplementedError):
            result.cancel()
        raise
    if result.state != PipelineState.DONE:
        raise SketchError(f"The job ended as {result.state}. The runner's log says why.")


def _skipped(result: Any) -> int:
    missing = MetricsFilter().with_namespace("beam_sketches").with_name("missing")
    return sum(counter.result or 0 for counter in result.metrics().query(missing)["counters"])
