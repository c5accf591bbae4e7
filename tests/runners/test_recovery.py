"""A plain Beam count survives the loss of a task manager."""

import apache_beam as beam
import pytest

from tests.runners.faults import interrupt_batch, interrupt_streaming

pytestmark = pytest.mark.systems

COUNT = 4000
COUNT_AND_SUM = (COUNT, sum(range(COUNT)))


def count_and_sum():
    both = beam.combiners.SingleInputTupleCombineFn(beam.combiners.CountCombineFn(), sum)
    return beam.CombineGlobally(both).without_defaults()


def test_batch_job_recovers(flink, tmp_path):
    result, job = interrupt_batch(flink, tmp_path, COUNT, count_and_sum())
    assert result == COUNT_AND_SUM
    assert job.restarts() >= 1


def test_streaming_job_recovers_from_a_checkpoint(flink, tmp_path):
    result, job = interrupt_streaming(flink, tmp_path, COUNT, count_and_sum())
    assert result == COUNT_AND_SUM
    assert job.restored_checkpoints() >= 1
