"""A million keys by day go into a sketch table and back on Flink, though a task manager is lost during the write."""

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing.util import assert_that, equal_to

from beam_sketches import Kmv, SketchTable
from beam_sketches.io import RollUpSketches, WriteSketches, write_sketches
from beam_sketches.transforms import BuildSketchTables
from tests.runners.faults import Gate
from tests.runners.servers import wait_for

KEYS, DAYS, PARTS = 10**6, 2, 4


def events(part):
    """Each part has one user of every key. Two parts fall on each day."""
    keys = np.arange(KEYS)
    times = pa.array(np.full(KEYS, part % DAYS * 86_400), pa.timestamp("s", "UTC"))
    return pa.table({"key": keys, "user": keys * PARTS + part, "time": times})


@pytest.mark.systems
def test_table_of_a_million_keys_survives_the_loss_of_a_task_manager(flink, tmp_path, monkeypatch):
    gate, path, write_shard = Gate(tmp_path), tmp_path / "days", write_sketches.write_shard

    def write_and_pause(*arguments):
        """The shard's file is written, but its task has not told anyone. The workers run in this process."""
        written = write_shard(*arguments)
        gate.reach()
        wait_for(gate.is_open, "the fault")
        return written

    monkeypatch.setattr(write_sketches, "write_shard", write_and_pause)
    by_day = {"key": "key", "item": "user", "time": "time", "every": "day"}
    options = PipelineOptions(flink.args())
    pipeline = beam.Pipeline(options=options)
    tables = pipeline | beam.Create(range(PARTS)) | beam.Map(events) | BuildSketchTables(Kmv(), **by_day)
    _ = tables | WriteSketches(path, shards=2)
    run, job = pipeline.run(), flink.job(options)
    try:
        wait_for(gate.is_reached, "a shard", seconds=300)
        flink.replace_task_manager(job.busy_task_managers()[0])
        gate.open()
        assert run.wait_until_finish() == "DONE"
        assert job.restarts() >= 1
    finally:
        gate.open()
        job.cancel()

    expected = SketchTable.build(map(events, range(PARTS)), Kmv(), **by_day)
    order = [("key", "ascending"), ("period", "ascending")]
    assert len(expected) == KEYS * DAYS
    assert SketchTable.read(path).to_arrow().sort_by(order).equals(expected.to_arrow().sort_by(order))

    # Back again: both days of a key are merged, and each key then has all its users.
    with beam.Pipeline(options=PipelineOptions(flink.args())) as pipeline:
        users = pipeline | RollUpSketches(path) | beam.MapTuple(lambda _, sketch: sketch.value)
        assert_that(users | beam.combiners.Count.PerElement(), equal_to([(PARTS, KEYS)]))
