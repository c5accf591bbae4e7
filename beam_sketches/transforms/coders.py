"""Beam coders over the versioned messages of `beam_sketches.wire`."""

from typing import Any

import apache_beam as beam

from beam_sketches import CountMinSketch, KmvSketch, TopItemsSketch, wire
from beam_sketches.core.accumulator import Accumulator


class SketchCoder(beam.coders.Coder):
    """Deterministic, so a sketch can be a key or be compared in its encoded form."""

    encode = staticmethod(wire.pack)
    decode = staticmethod(wire.unpack)

    def is_deterministic(self) -> bool:
        return True

    def to_type_hint(self) -> Any:
        return Any


class AccumulatorCoder(beam.coders.Coder):
    decode = staticmethod(wire.unpack_accumulator)

    def encode(self, accumulator: Accumulator[Any]) -> bytes:
        return wire.pack(accumulator.result())

    def to_type_hint(self) -> Any:
        return Any


for _sketch_type in (KmvSketch, CountMinSketch, TopItemsSketch):
    beam.coders.registry.register_coder(_sketch_type, SketchCoder)
