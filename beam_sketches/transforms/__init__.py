"""Beam transforms and `CombineFn`s that build, merge and query sketches.

>>> import apache_beam as beam
>>> with beam.Pipeline(runner="FnApiRunner") as pipeline:
...     _ = pipeline | beam.Create(["a", "b", "a"]) | CountDistinct.Globally() | beam.Map(print)
2
"""

from beam_sketches.transforms.calendar import CalendarWindows
from beam_sketches.transforms.combine_fns import (
    CountMinCombineFn,
    KmvCombineFn,
    KmvSumCombineFn,
    SketchCombineFn,
    TopItemsCombineFn,
)
from beam_sketches.transforms.merge import MergeSketches
from beam_sketches.transforms.query import QueryFrequencies
from beam_sketches.transforms.sketch_tables import BuildSketchTables
from beam_sketches.transforms.sketches import (
    CountDistinct,
    SketchDistinct,
    SketchDistinctSums,
    SketchFrequencies,
    SketchTopItems,
)
from beam_sketches.transforms.sketching import SketchGlobally, SketchPerKey
from beam_sketches.transforms.staging import ship_to_workers
from beam_sketches.transforms.to_rows import ToRows

__all__ = [
    "BuildSketchTables",
    "CalendarWindows",
    "CountDistinct",
    "CountMinCombineFn",
    "KmvCombineFn",
    "KmvSumCombineFn",
    "MergeSketches",
    "QueryFrequencies",
    "SketchCombineFn",
    "SketchDistinct",
    "SketchDistinctSums",
    "SketchFrequencies",
    "SketchGlobally",
    "SketchPerKey",
    "SketchTopItems",
    "ToRows",
    "TopItemsCombineFn",
    "ship_to_workers",
]
