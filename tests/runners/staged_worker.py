"""Runs a staged Dataflow job in this process, as a stand-in for Dataflow's workers.

    python staged_worker.py pipeline.pb [MESSAGE...]

The messages take the place of Pub/Sub, and each window fires once. This file imports nothing from the checkout.
"""

import sys
from pathlib import Path

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability import common_urns
from apache_beam.portability.api import beam_runner_api_pb2
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.transforms.environments import EmbeddedPythonEnvironment
from apache_beam.transforms.window import TimestampedValue


def replace_pubsub(job, messages):
    donor = beam.Pipeline("FnApiRunner")
    _ = donor | "Start" >> beam.Impulse() | "Emit" >> beam.FlatMap(lambda _: [TimestampedValue(m, 0) for m in messages])
    specs = {step.unique_name: step.spec for step in donor.to_runner_api().components.transforms.values()}
    steps, pcollections = job.components.transforms, job.components.pcollections
    for read in [step for step in steps.values() if step.spec.urn == common_urns.composites.PUBSUB_READ.urn]:
        (output,) = read.outputs.values()
        pcollections["start"].CopyFrom(pcollections[output])
        steps["start"].CopyFrom(
            beam_runner_api_pb2.PTransform(unique_name="Start", spec=specs["Start"], outputs={"None": "start"})
        )
        job.root_transform_ids.insert(0, "start")
        read.spec.CopyFrom(specs["Emit"])
        read.inputs["None"] = "start"
    for strategy in job.components.windowing_strategies.values():
        strategy.trigger.default.SetInParent()  # this runner has no clock for early panes
    for pcollection in pcollections.values():
        pcollection.is_bounded = beam_runner_api_pb2.IsBounded.BOUNDED


def main(path, *messages):
    job = beam_runner_api_pb2.Pipeline.FromString(Path(path).read_bytes())
    replace_pubsub(job, [message.encode() for message in messages])
    for environment in job.components.environments.values():
        environment.CopyFrom(EmbeddedPythonEnvironment.default().to_runner_api(None))
    FnApiRunner().run_via_runner_api(job, PipelineOptions([])).wait_until_finish()


if __name__ == "__main__":
    main(*sys.argv[1:])
