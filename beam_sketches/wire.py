"""Sketches and accumulators in transit: in pickles, shuffles and checkpoints.

A message holds a version, the number of the sketch's type, the extras that its stored bytes leave out, and those
bytes. It names no class. A pickle names only `unpack` or `unpack_accumulator`, so these two must stay here.

Like any pickle, a message is to be trusted: it may carry a caller's hash family as code.
"""

import struct
from typing import Any

from beam_sketches import registry
from beam_sketches.errors import CorruptSketch

VERSION = 1
_HEAD = struct.Struct("<BBI")


def pack(sketch: Any) -> bytes:
    extras = sketch.extras()
    return b"".join((_HEAD.pack(VERSION, registry.number_of(sketch.type_name), len(extras)), extras, sketch.to_bytes()))


def unpack(message: bytes) -> Any:
    version, number, size = _HEAD.unpack_from(message)
    if version > VERSION:
        raise CorruptSketch("this sketch or accumulator was encoded by a newer version. Upgrade beam-sketches")
    end = _HEAD.size + size
    return registry.algorithm_numbered(number).from_message(message[_HEAD.size : end], message[end:])


def unpack_accumulator(message: bytes) -> Any:
    sketch = unpack(message)
    accumulator = sketch.spec.accumulator()
    accumulator.absorb(sketch)
    return accumulator
