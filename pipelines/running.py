"""What the batch pipelines share: a local default runner, and a way to get results back from any runner."""

import contextlib
import json
import tempfile
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import GoogleCloudOptions


def results_of(build: Callable[[Any], Any], beam_arguments: Sequence[str]) -> list[Any]:
    """Run the pipeline that `build` makes, and return its PCollection's elements, which must be fit for JSON.

    They come back through `--temp_location`, which on a cluster must be a place that the workers reach too.
    """
    # A later --runner wins. Beam's own default would first try to download Prism.
    # Given `options=` in place of `argv=`, Beam makes a copy that lacks --impersonate_service_account.
    pipeline = beam.Pipeline(argv=["--runner=FnApiRunner", *beam_arguments])
    cloud = pipeline.options.view_as(GoogleCloudOptions)  # these, since Dataflow may have filled in the folder
    with contextlib.ExitStack() as cleanup:
        folder = cloud.temp_location or cleanup.enter_context(tempfile.TemporaryDirectory())
        path = FileSystems.join(folder, f"results-{uuid.uuid4().hex}.jsonl")
        with pipeline:
            # The header keeps the file from being empty, which Beam cannot write to S3.
            write = beam.io.WriteToText(path, shard_name_template="", header="results")
            _ = build(pipeline) | beam.Map(json.dumps) | write
        if cloud.template_location:  # the job was written down, not run
            return []
        cleanup.callback(FileSystems.delete, [path])
        with FileSystems.open(path) as results:
            return [json.loads(line) for line in results.read().splitlines()[1:]]
