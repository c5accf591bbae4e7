"""Sketches and accumulators in transit: in pickles, shuffles and checkpoints.

A message is a version, a number for the kind of sketch, its context and its stored bytes. It names no class.
A pickle names only `unpack` or `unpack_accumulator`, so these two stay here while all else may move.

Like any pickle, a message is to be trusted: it may carry a caller's hash family as code.
"""

import struct
from typing import Any

from beam_sketches.core.accumulator import Accumulator
from beam_sketches.core.contract import Sketch
from beam_sketches.count_min.sketch import CountMinSketch
from beam_sketches.errors import CorruptSketch
from beam_sketches.kmv.sketch import KmvSketch
from beam_sketches.top_items.sketch import TopItemsSketch

VERSION = 1
SKETCH_TYPES: tuple[type[Sketch], ...] = (KmvSketch, CountMinSketch, TopItemsSketch)  # only ever append

_NUMBERS = {cls: number for number, cls in enumerate(SKETCH_TYPES)}
_HEAD = struct.Struct("<BBI")


def pack(sketch: Sketch) -> bytes:
    context = sketch.context()
    return _HEAD.pack(VERSION, _NUMBERS[type(sketch)], len(context)) + context + sketch.to_bytes()


def unpack(message: bytes) -> Sketch:
    version, number, size = _HEAD.unpack_from(message)
    if version > VERSION or number >= len(SKETCH_TYPES):
        raise CorruptSketch("this sketch or accumulator was encoded by a newer version. Upgrade beam-sketches")
    end = _HEAD.size + size
    sketch_type: type[Sketch] = SKETCH_TYPES[number]
    return sketch_type.with_context(message[_HEAD.size : end], message[end:])


def unpack_accumulator(message: bytes) -> Accumulator[Any]:
    sketch = unpack(message)
    spec = sketch.maker()
    assert spec is not None, "the result of an accumulator knows its spec"
    accumulator = Accumulator(spec)
    accumulator.absorb(sketch)
    return accumulator
