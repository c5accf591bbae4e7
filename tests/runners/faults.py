"""Faults: a task manager that is killed in the middle of a Flink job, and a bundle that fails once.

Both `interrupt` functions take `summarize`, a transform from the numbers in `range(count)` to a single
element, and return that element with Flink's view of the job.
"""

import pickle

import apache_beam as beam
from apache_beam.io.restriction_trackers import OffsetRange, OffsetRestrictionTracker
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.utils.timestamp import Duration

from tests.runners.servers import wait_for


def interrupt_batch(flink, folder, count, summarize):
    gate = Gate(folder)
    options = PipelineOptions(flink.args())
    pipeline = beam.Pipeline(options=options)
    numbers = pipeline | beam.Create(range(count)) | beam.Map(_pause_at, count // 2, gate)
    _ = numbers | summarize | beam.Map(_save, folder / "result")
    run = pipeline.run()
    job = flink.job(options)
    try:
        wait_for(gate.is_reached, "half of the input")
        flink.replace_task_manager(job.busy_task_managers()[0])
        gate.open()
        run.wait_until_finish()
        return _load(folder / "result"), job
    finally:
        job.cancel()


def interrupt_streaming(flink, folder, count, summarize):
    gate = Gate(folder)
    options = PipelineOptions(flink.args(streaming=True, checkpoint_ms=500))
    pipeline = beam.Pipeline(options=options)
    numbers = pipeline | beam.Impulse() | beam.ParDo(Trickle(count, gate))
    _ = numbers | summarize | beam.Map(_save, folder / "result")
    pipeline.run()
    job = flink.job(options)
    try:
        wait_for(gate.is_reached, "a part of the input")
        # The next checkpoint may have begun already. The one after it is sure to hold data.
        enough = job.completed_checkpoints() + 2
        wait_for(lambda: job.completed_checkpoints() >= enough, "two checkpoints")
        flink.replace_task_manager(job.busy_task_managers()[0])
        gate.open()
        return _load(folder / "result"), job
    finally:
        # With checkpoints on, Beam keeps a job running after its input has ended.
        job.cancel()


class FailOnce:
    """Passes values through, but raises when it first sees `number`. It remembers that in a file."""

    def __init__(self, folder, number):
        self._failed = folder / "failed"
        self._number = number

    def __call__(self, value):
        if value == self._number and not self.has_failed():
            self._failed.touch()
            raise OSError("a passing fault")
        return value

    def has_failed(self):
        return self._failed.exists()


class Gate:
    """Keeps a job from ending before the fault. Its state is in files, which outlive a restart."""

    def __init__(self, folder):
        self._reached = folder / "reached"
        self._open = folder / "open"

    def reach(self):
        self._reached.touch()

    def is_reached(self):
        return self._reached.exists()

    def open(self):
        self._open.touch()

    def is_open(self):
        return self._open.exists()


class Trickle(beam.DoFn, beam.RestrictionProvider):
    """Emits `range(count)` in 16 steps, and the last of them only when the gate is open.

    Flink takes checkpoints between bundles, so each step hands the rest of the range back to it.
    """

    def __init__(self, count, gate):
        self._count = count
        self._step = max(1, count // 16)
        self._gate = gate

    def initial_restriction(self, _):
        return OffsetRange(0, self._count)

    def create_tracker(self, restriction):
        return OffsetRestrictionTracker(restriction)

    def restriction_size(self, _, restriction):
        return restriction.size()

    def process(self, _, tracker=beam.DoFn.RestrictionParam()):  # noqa: B008
        start = tracker.current_restriction().start
        stop = min(start + self._step, self._count)
        if start >= self._count // 4:
            self._gate.reach()
        if stop < self._count or self._gate.is_open():
            for number in range(start, stop):
                if not tracker.try_claim(number):
                    return
                yield number
            if stop == self._count:
                return
        tracker.defer_remainder(Duration(seconds=0.1))


def _pause_at(number, middle, gate):
    if number == middle:
        gate.reach()
        wait_for(gate.is_open, "the fault")
    return number


def _save(result, path):
    partial = path.with_suffix(".partial")
    partial.write_bytes(pickle.dumps(result))
    partial.rename(path)


def _load(path):
    wait_for(path.exists, "the result")
    return pickle.loads(path.read_bytes())
