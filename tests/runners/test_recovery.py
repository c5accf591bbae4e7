"""After a fault, a Count-Min table is that of an undisturbed run: nothing is lost, and nothing counted twice."""

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.testing.util import assert_that, equal_to
from apache_beam.transforms.window import FixedWindows, TimestampedValue

from beam_sketches import CountMin
from beam_sketches.transforms import CountMinCombineFn, SketchFrequencies
from tests.runners.faults import FailOnce, interrupt_batch, interrupt_streaming

SPEC = CountMin(width=64, depth=3)
COUNT = 4000
UNDISTURBED = SPEC.build(range(COUNT)).to_bytes()


@beam.ptransform_fn
def both_ways(numbers):
    """A list of the table that the transform makes and the one that the bare CombineFn makes."""
    tables = (
        numbers | SketchFrequencies.Globally(SPEC),
        numbers | beam.CombineGlobally(CountMinCombineFn(SPEC)).without_defaults(),
    )
    as_bytes = tables | beam.Flatten() | beam.Map(lambda sketch: sketch.to_bytes())
    return as_bytes | beam.combiners.ToList().without_defaults()


@pytest.mark.systems
def test_batch_job_survives_the_loss_of_a_task_manager(flink, tmp_path):
    tables, job = interrupt_batch(flink, tmp_path, COUNT, both_ways())
    assert tables == [UNDISTURBED, UNDISTURBED]
    assert job.restarts() >= 1


@pytest.mark.systems
def test_streaming_job_survives_the_loss_of_a_task_manager(flink, tmp_path):
    tables, job = interrupt_streaming(flink, tmp_path, COUNT, both_ways())
    assert tables == [UNDISTURBED, UNDISTURBED]
    assert job.restored_checkpoints() >= 1


class FailsToAdd(CountMinCombineFn):
    def __init__(self, fault):
        super().__init__(SPEC)
        self._fault = fault

    def add_input(self, accumulator, element):
        return super().add_input(accumulator, self._fault(element))


# Each puts the fault inside the step that holds a partial table.
WAYS = {
    "global window": lambda fault: SketchFrequencies.Globally(SPEC, item=fault),
    "window=": lambda fault: SketchFrequencies.Globally(SPEC, item=fault, window=FixedWindows(60)),
    "given windows": lambda fault: beam.WindowInto(FixedWindows(60)) | SketchFrequencies.Globally(SPEC, item=fault),
    "CombineFn": lambda fault: beam.CombineGlobally(FailsToAdd(fault)),
}


def assert_undisturbed(runner, summarize):
    with beam.Pipeline(runner, PipelineOptions([])) as pipeline:
        numbers = pipeline | beam.Impulse() | beam.FlatMap(lambda _: (TimestampedValue(n, 0) for n in range(COUNT)))
        assert_that(numbers | summarize | beam.Map(lambda sketch: sketch.to_bytes()), equal_to([UNDISTURBED]))


@pytest.mark.parametrize("way", WAYS)
def test_bundle_that_fails_once_is_counted_once(way, tmp_path):
    """Of the local runners only this one retries. Prism and FnApiRunner fail the job."""
    fault = FailOnce(tmp_path, COUNT - 100)
    assert_undisturbed("BundleBasedDirectRunner", WAYS[way](fault))
    assert fault.has_failed()


@pytest.mark.parametrize("way", WAYS)
def test_bundle_whose_output_is_thrown_away_is_counted_once(way):
    """`bundle_repeat` runs every bundle an extra time on the same DoFns, as when a runner fails to commit it."""
    assert_undisturbed(FnApiRunner(bundle_repeat=1), WAYS[way](lambda number: number))
