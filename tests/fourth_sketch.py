"""The smallest sketch that could be added: which of 64 buckets have seen an item."""

import copy
import dataclasses

import numpy as np

from beam_sketches.core.contract import Sketch, Spec, State
from beam_sketches.items import kinds as item_kinds


def bits_of(hashes):
    return int(np.bitwise_or.reduce(np.uint64(1) << (hashes % 64)))


class BucketsSketch(Sketch):
    nbytes = 8

    def __init__(self, bits, kinds):
        self.bits, self._kinds, self._total = bits, kinds, 0

    def to_bytes(self):
        return self.bits.to_bytes(8)

    def context(self):
        return item_kinds.encode(self._kinds)

    @classmethod
    def with_context(cls, context, data):
        return cls(int.from_bytes(data), item_kinds.decode(context))

    def maker(self):
        return Buckets()

    def _identity(self):
        return (self.bits,)


class BucketsState(State):
    nbytes = 8
    bits = 0

    def add(self, batches):
        for batch in batches:
            self.bits |= bits_of(batch.hashes)

    def merge(self, sketch):
        self.bits |= sketch.bits

    def result(self, kinds, total):
        return BucketsSketch(self.bits, kinds)

    def copy(self):
        return copy.copy(self)


@dataclasses.dataclass(frozen=True)
class Buckets(Spec):
    sketch_type = BucketsSketch
    takes_weights = False
    item_seed = 9001
    exact_limit = 64

    def exact(self, hashes, weights, values, kinds, total):
        return BucketsSketch(bits_of(hashes), kinds)

    def new_state(self):
        return BucketsState()

    def require_match(self, sketch):
        """It has no sizes that could differ."""
