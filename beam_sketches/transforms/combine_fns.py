"""The `CombineFn`s. They work wherever Beam takes one, and ignore any side inputs that Beam passes along."""

from collections.abc import Iterable, Mapping
from typing import Any

import apache_beam as beam
from apache_beam.transforms.display import DisplayDataItem

from beam_sketches.core.accumulator import Accumulator
from beam_sketches.core.spec import Spec
from beam_sketches.count_min.spec import CountMin
from beam_sketches.items.values import PLAIN
from beam_sketches.kmv.spec import Kmv
from beam_sketches.kmv_sum.spec import KmvSum
from beam_sketches.top_items.spec import TopItems
from beam_sketches.transforms import coders, metrics
from beam_sketches.transforms.fields import split_pair


def as_spec(spec: Any, expected: type[Any]) -> Any:
    """A spec of the expected class. Beam YAML gives one as a mapping of its arguments."""
    if isinstance(spec, Mapping) and expected is not Spec:
        spec = expected(**spec)
    if not isinstance(spec, expected):
        name = "spec such as Kmv" if expected is Spec else expected.__name__
        raise TypeError(f"spec must be a {name}(...), not the {type(spec).__name__} {spec!r}")
    coders.register_for(spec)
    return spec


def describe(spec: Spec[Any]) -> dict[str, Any]:
    return {"spec": DisplayDataItem(repr(spec), label="Sketch spec")}


DEFAULT_KMV, DEFAULT_COUNT_MIN, DEFAULT_TOP_ITEMS = (as_spec(spec, Spec) for spec in (Kmv(), CountMin(), TopItems()))
DEFAULT_KMV_SUM = as_spec(KmvSum(), Spec)


class SketchCombineFn(beam.CombineFn):
    """Items or arrays of items, or with `weighted` pairs of these and their weights -> a sketch of any spec."""

    spec_type: type[Any] = Spec

    def __init__(self, spec: Spec[Any], weighted: bool = False) -> None:
        spec = as_spec(spec, self.spec_type)
        super().__init__()
        self.spec = spec
        self.weighted = weighted
        # Without a hint for the input, Beam would drop the key's type.
        self.with_input_types(Any).with_output_types(spec.algorithm.sketch_type)

    def create_accumulator(self, *_: Any, **__: Any) -> Accumulator[Any]:
        return Accumulator(self.spec.algorithm, metrics.report)

    def add_input(self, accumulator: Accumulator[Any], element: Any, *_: Any, **__: Any) -> Accumulator[Any]:
        if self.weighted:
            accumulator.add(*split_pair(element, "(item, weight)"))
        elif type(element) in PLAIN:  # Accumulator.add, less the cost of a call
            buffer = accumulator.buffer
            buffer.append(element)
            if len(buffer) >= accumulator.buffer_limit:
                accumulator.flush()
        else:
            accumulator.add(element)
        return accumulator

    def merge_accumulators(self, accumulators: Iterable[Accumulator[Any]], *_: Any, **__: Any) -> Accumulator[Any]:
        others = iter(accumulators)
        merged = next(others, None) or self.create_accumulator()
        merged.observer = metrics.report
        for other in others:
            merged.absorb(self.spec.algorithm.accept(other.result()))
        return merged

    def compact(self, accumulator: Accumulator[Any], *_: Any, **__: Any) -> Accumulator[Any]:
        accumulator.flush()
        return accumulator

    def extract_output(self, accumulator: Accumulator[Any], *_: Any, **__: Any) -> Any:
        return accumulator.result()

    def get_accumulator_coder(self) -> Any:
        return coders.AccumulatorCoder()

    def display_data(self) -> dict[str, Any]:
        return {**describe(self.spec), "weighted": self.weighted}


class KmvCombineFn(SketchCombineFn):
    """Items or arrays of items -> a `KmvSketch`."""

    spec_type = Kmv

    def __init__(self, spec: Kmv = DEFAULT_KMV) -> None:
        super().__init__(spec)


class KmvSumCombineFn(SketchCombineFn):
    """Items or arrays of items, or with `weighted` `(item, weight)` pairs -> a `KmvSumSketch`."""

    spec_type = KmvSum

    def __init__(self, spec: KmvSum = DEFAULT_KMV_SUM, weighted: bool = False) -> None:
        super().__init__(spec, weighted)


class CountMinCombineFn(SketchCombineFn):
    """Items or arrays of items, or with `weighted` `(item, weight)` pairs -> a `CountMinSketch`."""

    spec_type = CountMin

    def __init__(self, spec: CountMin = DEFAULT_COUNT_MIN, weighted: bool = False) -> None:
        super().__init__(spec, weighted)


class TopItemsCombineFn(SketchCombineFn):
    """Items or arrays of items, or with `weighted` `(item, weight)` pairs -> a `TopItemsSketch`."""

    spec_type = TopItems

    def __init__(self, spec: TopItems = DEFAULT_TOP_ITEMS, weighted: bool = False) -> None:
        super().__init__(spec, weighted)


class PartsCombineFn(SketchCombineFn):
    """The last step of a transform. Beside checked items it takes sketches of parts of the same stream."""

    def add_input(self, accumulator: Accumulator[Any], element: Any, *_: Any, **__: Any) -> Accumulator[Any]:
        if type(element) is not self.spec.algorithm.sketch_type:
            return super().add_input(accumulator, element)
        accumulator.absorb(element)
        return accumulator
