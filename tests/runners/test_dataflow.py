"""Dataflow jobs are built and staged here, but never run."""

import sys

import pytest

from tests.runners.dataflow import stage_job, wheel

pytestmark = pytest.mark.systems

PLAIN_PIPELINE = """
import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

with beam.Pipeline(options=PipelineOptions()) as pipeline:
    pipeline | beam.Create([1, 2]) | "Total" >> beam.CombineGlobally(sum)
"""


def test_job_is_staged_with_the_wheel(tmp_path):
    staged = stage_job([sys.executable, "-c", PLAIN_PIPELINE, f"--extra_package={wheel()}"], tmp_path)
    assert "Total" in {step.unique_name for step in staged.pipeline.components.transforms.values()}
    assert staged.files[wheel().name].read_bytes() == wheel().read_bytes()
    (workers,) = staged.job["environment"]["workerPools"]
    assert wheel().name in {package["name"] for package in workers["packages"]}
