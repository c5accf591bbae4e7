"""Running a command as a Beam pipeline, on any runner, and getting its answers back."""

import contextlib
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam
import pyarrow as pa
from apache_beam.io.filesystems import FileSystems
from apache_beam.metrics import MetricsFilter
from apache_beam.options.pipeline_options import GoogleCloudOptions, PipelineOptions, PortableOptions, StandardOptions
from apache_beam.runners.runner import PipelineState

from beam_sketches.cli.answers import joined
from beam_sketches.cli.commands import Answer, Command
from beam_sketches.cli.progress import progress_of
from beam_sketches.cli.sources.base import Source
from beam_sketches.errors import SketchError
from beam_sketches.files import storage
from beam_sketches.tables.table import SketchTable

_ON_THIS_MACHINE = ("fnapi", "direct", "prism")


class Cluster:
    """Wherever Beam's options say that the job runs. Make it before any file is listed."""

    def __init__(self, beam_arguments: Sequence[str]) -> None:
        # A later --runner wins. Beam's own default would first try to download Prism.
        self._options = PipelineOptions(["--runner=FnApiRunner", *beam_arguments])
        # Beam does this only when a pipeline is made. S3 fails without it, and GCS keeps its first credentials.
        FileSystems.set_options(self._options)

    def run(self, command: Command, source: Source) -> Answer | None:
        """The answer, or None if the job was only written down."""
        cloud = self._options.view_as(GoogleCloudOptions)
        with contextlib.ExitStack() as cleanup:
            if not cloud.temp_location:
                self._require_local()
            folder = cloud.temp_location or cleanup.enter_context(tempfile.TemporaryDirectory())
            path = storage.join(folder, f"beam-sketches-{uuid.uuid4().hex}.arrows")
            pipeline = beam.Pipeline(options=self._options)
            answers = _answers(command, source, pipeline)
            # Setting up one of Beam's file sinks would take as long as the rest of a small job.
            _ = pipeline | beam.Impulse() | "Results" >> beam.Map(_write, beam.pvalue.AsIter(answers), path)
            with progress_of(source.reader):
                result = pipeline.run()
                if cloud.template_location or not getattr(result, "has_job", True):
                    return None
                _wait_for(result)
            if not storage.exists(path):
                raise SketchError(f"The workers' results are not in {folder!r}. Give a --temp_location that all reach.")
            cleanup.callback(storage.delete, [path])
            source.skipped, found = _skipped(result), list(_read(path))
        if not found:
            return command.ask(SketchTable(source.contents, list))
        return found[0] if len(found) == 1 else joined(found, source.contents.key)

    def _require_local(self) -> None:
        runner = self._options.view_as(StandardOptions).runner
        is_local = any(name in runner.lower() for name in _ON_THIS_MACHINE)
        if not is_local and self._options.view_as(PortableOptions).environment_type != "LOOPBACK":
            raise SketchError(
                f"On {runner}, results come back through a folder that both the workers and this machine reach. "
                "Name it after --, with --temp_location."
            )


def merged(tables: Any) -> Any:
    """Tables with any keys as one table."""
    return tables | "Merge" >> beam.CombineGlobally(_merge).without_defaults()


def _merge(tables: Iterable[SketchTable | None]) -> Any:
    tables = [table for table in tables if table is not None]
    return SketchTable.merge(tables) if tables else None


def _answers(command: Command, source: Source, pipeline: Any) -> Any:
    shards, request = source.shards(pipeline), command.request
    if request.save is not None:
        _ = shards | "Save" >> beam.Map(SketchTable.write, request.save, shards=request.shards or 1)
    return shards | "Ask" >> beam.Map(_ask, command)


def _ask(table: SketchTable, command: Command) -> bytes:
    """The answer as an Arrow stream. Unlike a pickle, that is safe to read from a folder that others can write to."""
    rows, doubt = command.ask(table)
    rows, out = rows.replace_schema_metadata({"doubt": str(doubt)}), pa.BufferOutputStream()
    with pa.ipc.new_stream(out, rows.schema) as writer:
        writer.write_table(rows)
    return bytes(out.getvalue())


def _write(_: bytes, answers: Iterable[bytes], path: str) -> None:
    with storage.create(path) as results:
        for answer in answers:
            results.write(answer)


def _read(path: str) -> Iterator[Answer]:
    with storage.open_file(path) as file:
        streams = pa.BufferReader(file.read())
    while streams.tell() < streams.size():
        rows = pa.ipc.open_stream(streams).read_all()
        yield Answer(rows, int(rows.schema.metadata[b"doubt"]))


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
