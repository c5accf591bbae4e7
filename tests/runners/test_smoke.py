"""Each runner's fixture runs a plain Beam pipeline, on the engine that it names."""

import importlib.util
import os

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing.util import assert_that, equal_to

pytestmark = pytest.mark.systems


def count_letters(options):
    pipeline = beam.Pipeline(options=options)
    counts = pipeline | beam.Create(list("banana")) | beam.combiners.Count.PerElement()
    assert_that(counts, equal_to([("a", 3), ("b", 1), ("n", 2)]))
    result = pipeline.run()
    assert result.wait_until_finish() == "DONE"
    return result


def test_every_runner_counts(options):
    count_letters(options)


def test_direct_runner_is_prism_or_its_fallback_as_asked(prism_args, fallback_args):
    on_prism = count_letters(PipelineOptions(prism_args))
    on_fallback = count_letters(PipelineOptions(fallback_args))
    assert type(on_prism).__module__.endswith(".portable_runner")
    assert type(on_fallback).__module__.endswith(".fn_runner")


def test_multi_process_workers_are_other_processes(multi_process_args):
    submitter = os.getpid()
    with beam.Pipeline(options=PipelineOptions(multi_process_args)) as pipeline:
        elsewhere = pipeline | beam.Impulse() | beam.Map(lambda _: os.getpid() != submitter)
        assert_that(elsewhere, equal_to([True]))


@pytest.mark.parametrize("streaming", [False, True], ids=["batch", "streaming"])
def test_flink_runs_a_job_at_the_first_attempt(flink, streaming):
    options = PipelineOptions(flink.args(streaming=streaming))
    count_letters(options)
    job = flink.job(options)
    assert (job.state(), job.restarts()) == ("FINISHED", 0)
    assert job.bytes_shuffled() > 0


def test_external_workers_have_the_wheel_and_not_the_checkout(flink_external_args):
    def look_around(_):
        installed = "site-packages" in importlib.util.find_spec("beam_sketches").origin
        return {"wheel": installed, "checkout": importlib.util.find_spec("pipelines") is not None}

    with beam.Pipeline(options=PipelineOptions(flink_external_args)) as pipeline:
        found = pipeline | beam.Impulse() | beam.Map(look_around)
        assert_that(found, equal_to([{"wheel": True, "checkout": False}]))
