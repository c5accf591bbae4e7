"""The grouping that every transform ends in, with its fanout and its empty result."""

import logging
import random
from typing import Any

import apache_beam as beam
from apache_beam import typehints

from beam_sketches.core import checks
from beam_sketches.core.spec import Spec
from beam_sketches.transforms import windowing, workers

_LOGGER = logging.getLogger("beam_sketches")

# A global sketch is one key, on which every bundle of the job would meet. So it fans out unasked.
GLOBAL_FANOUT = 64


def check_fanout(fanout: int | None) -> int | None:
    return None if fanout is None else checks.whole_number("fanout", fanout, 1, 1_000_000)


def key_type_of(pcoll: Any) -> Any:
    """The type hint of the keys in a PCollection of pairs."""
    types: Any = getattr(pcoll.element_type, "tuple_types", ())
    return types[0] if len(types) == 2 else Any


def with_empty_part(pairs: Any, spec: Spec[Any]) -> Any:
    """Add an empty sketch under the key None, so that empty input in the global window has a result.

    `CombineGlobally` does that with a side input, which limits the size and loses the timestamp and the pane.
    """
    if not pairs.windowing.is_default():
        return pairs
    empty = beam.Map(_empty_part, spec).with_output_types(pairs.element_type)
    return (
        pairs,
        pairs.pipeline | "Once" >> beam.Impulse() | "Empty" >> empty,
    ) | "WithEmpty" >> beam.Flatten()


def combine(pairs: Any, fn: Any, fanout: int | None, is_global: bool) -> Any:
    """`CombinePerKey(fn)`, in two steps if a fanout is wanted and cannot change a pane."""
    obstacle = windowing.why_no_fanout(pairs.windowing)
    if obstacle and fanout and fanout > 1:
        _LOGGER.warning("fanout=%d is left out, because %s.", fanout, obstacle)
    shards = 1 if obstacle else fanout or (GLOBAL_FANOUT if is_global and not workers.is_alone(pairs.pipeline) else 1)
    if shards == 1:
        return pairs | "Combine" >> beam.CombinePerKey(fn)
    key_type, value_type = pairs.element_type.tuple_types
    sharded = typehints.KV[typehints.KV[int, key_type], value_type]
    return (
        pairs
        | "Shard" >> beam.ParDo(_Shard(shards)).with_output_types(sharded)
        | "CombineShards" >> beam.CombinePerKey(_KeepAccumulator(fn))
        | "Unshard" >> beam.Map(_unshard).with_output_types(typehints.KV[key_type, Any])
        | "Combine" >> beam.CombinePerKey(_FromAccumulators(fn))
    )


@typehints.no_annotations  # type: ignore[untyped-decorator]
def _empty_part(_: Any, spec: Any) -> Any:
    return None, spec.merge([])


class _Shard(beam.DoFn):
    """One shard for a whole bundle, so that what the bundle can combine by itself stays together."""

    def __init__(self, shards: int) -> None:
        super().__init__()
        self._shards = shards

    def start_bundle(self) -> None:
        self._shard = random.SystemRandom().randrange(self._shards)

    def process(self, pair: Any) -> Any:
        return [((self._shard, pair[0]), pair[1])]


def _unshard(pair: Any) -> Any:
    return pair[0][1], pair[1]


class _Stage(beam.CombineFn):
    """One half of a `CombineFn`."""

    def __init__(self, fn: Any) -> None:
        super().__init__()
        self._fn = fn

    def create_accumulator(self) -> Any:
        return self._fn.create_accumulator()

    def merge_accumulators(self, accumulators: Any) -> Any:
        return self._fn.merge_accumulators(accumulators)

    def get_accumulator_coder(self) -> Any:
        return self._fn.get_accumulator_coder()

    def display_data(self) -> Any:
        return self._fn.display_data()


class _KeepAccumulator(_Stage):
    def add_input(self, accumulator: Any, element: Any) -> Any:
        return self._fn.add_input(accumulator, element)

    def extract_output(self, accumulator: Any) -> Any:
        return accumulator


class _FromAccumulators(_Stage):
    def __init__(self, fn: Any) -> None:
        super().__init__(fn)
        self.with_input_types(Any).with_output_types(fn.spec.algorithm.sketch_type)

    def add_input(self, accumulator: Any, other: Any) -> Any:
        return self._fn.merge_accumulators([accumulator, other])

    def extract_output(self, accumulator: Any) -> Any:
        return self._fn.extract_output(accumulator)
