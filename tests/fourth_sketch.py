"""The smallest sketch that could be added: which of some buckets have seen an item."""

import copy
import dataclasses
import struct

import numpy as np

from beam_sketches import CorruptSketch, registry
from beam_sketches.core.algorithm import Algorithm
from beam_sketches.core.sketch import UNKNOWN_KINDS, Sketch
from beam_sketches.core.spec import Spec
from beam_sketches.core.state import State

MAGIC = b"BUCK"
FORMAT = struct.Struct("<4sBQ")


@dataclasses.dataclass(frozen=True)
class Buckets(Spec):
    count: int = 64

    type_name = "buckets"


class BucketsSketch(Sketch):
    type_name = "buckets"
    held_weight = 0
    nbytes = 8

    def __init__(self, count, bits, kinds):
        self.count, self.bits, self.kind_labels = count, bits, kinds

    @property
    def spec(self):
        return Buckets(self.count)

    def to_bytes(self):
        return FORMAT.pack(MAGIC, self.count, self.bits)


class BucketsState(State):
    nbytes = 8

    def __init__(self, count):
        self.count, self.bits = count, 0

    def add(self, batches):
        for batch in batches:
            self.bits |= int(np.bitwise_or.reduce(np.uint64(1) << (batch.hashes % self.count)))

    def merge(self, sketch):
        self.bits |= sketch.bits

    def result(self, kinds, total):
        return BucketsSketch(self.count, self.bits, kinds)

    def copy(self):
        return copy.copy(self)


class BucketsAlgorithm(Algorithm):
    spec_type = Buckets
    sketch_type = BucketsSketch
    ignores_repeats = True

    def new_state(self):
        return BucketsState(self.spec.count)

    @classmethod
    def from_bytes(cls, data, family):
        if len(data) != FORMAT.size:
            raise CorruptSketch(f"truncated or extended sketch: {len(data)} bytes, where it needs {FORMAT.size}")
        return BucketsSketch(*FORMAT.unpack(data)[1:], UNKNOWN_KINDS)


registry.register(registry.SketchType("buckets", 200, MAGIC, f"{__name__}:BucketsAlgorithm"))
