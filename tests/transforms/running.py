"""Running pipelines in this process and looking at what comes out."""

import collections
import itertools
from typing import NamedTuple

import apache_beam as beam
from apache_beam.metrics import MetricsFilter
from apache_beam.options.pipeline_options import PipelineOptions

# With several workers, though all in this process, a pipeline is laid out as for a cluster.
AS_A_CLUSTER = ("--direct_num_workers=2",)
_SINKS = []
_LABELS = itertools.count()


class Pane(NamedTuple):
    value: object
    window: object
    timestamp: object
    info: object


def batch_pipeline(*arguments):
    return beam.Pipeline(options=PipelineOptions(["--runner=FnApiRunner", *arguments]))


def streaming_pipeline():
    return beam.Pipeline(options=PipelineOptions(["--runner=BundleBasedDirectRunner", "--streaming"]))


def apply(pcoll, transform):
    """`pcoll | transform`, under a label of its own."""
    return pcoll | f"Step{next(_LABELS)}" >> transform


def panes_of(pcoll):
    """A list that holds the elements, as `Pane`s, once the pipeline has run."""
    _SINKS.append([])
    apply(pcoll, beam.ParDo(_Record(len(_SINKS) - 1)))
    return _SINKS[-1]


def run(elements, *transforms, arguments=()):
    """The values that come out of these transforms, one after the other."""
    with batch_pipeline(*arguments) as pipeline:
        pcoll = source(pipeline, elements)
        for transform in transforms:
            pcoll = apply(pcoll, transform)
        panes = panes_of(pcoll)
    return [pane.value for pane in panes]


def counters_of(pipeline):
    """Runs the pipeline, and adds up each of our counters over its steps."""
    totals = collections.Counter()
    for counter in pipeline.run().metrics().query(MetricsFilter().with_namespace("beam_sketches"))["counters"]:
        totals[counter.key.metric.name] += counter.result
    return totals


def output_of(pipeline, label):
    """The PCollection that comes out of a step inside a transform."""
    steps = [pipeline.transforms_stack[0]]
    while (step := steps.pop()).full_label != label:
        steps += step.parts
    return step.outputs[None]


def source(pipeline, elements):
    """Like `Create`, for elements that Beam could not encode."""
    _SINKS.append(elements)
    return apply(apply(pipeline, beam.Impulse()), beam.ParDo(_Replay(len(_SINKS) - 1)))


class _Replay(beam.DoFn):
    def __init__(self, number):
        self._number = number

    def process(self, _):
        yield from _SINKS[self._number]

    def infer_output_type(self, _):
        return beam.typehints.Any  # Beam would infer it from every element in `_SINKS`, those of earlier tests too.


class _Record(beam.DoFn):
    def __init__(self, number):
        self._number = number

    def process(
        self, value, window=beam.DoFn.WindowParam, timestamp=beam.DoFn.TimestampParam, info=beam.DoFn.PaneInfoParam
    ):
        _SINKS[self._number].append(Pane(value, window, timestamp, info))

    infer_output_type = _Replay.infer_output_type
