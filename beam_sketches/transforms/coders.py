"""Beam coders for sketches, accumulators and sketch tables."""

import pickle
import struct
from typing import Any

import apache_beam as beam

from beam_sketches import wire
from beam_sketches.core.accumulator import Accumulator
from beam_sketches.core.spec import Spec
from beam_sketches.tables.rows import SketchRows
from beam_sketches.tables.table import SketchTable

_SIZE = struct.Struct("<Q")


class SketchCoder(beam.coders.Coder):
    """The versioned messages of `wire`. It is deterministic, so a sketch can be a key."""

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


class SketchTableCoder(beam.coders.Coder):
    """A sketch table, or its rows, as a pickle whose arrays follow it, so that decoding copies none of them.

    Beam samples the size of elements between steps, and would encode a whole table to learn it.
    """

    def encode(self, table: SketchTable | SketchRows) -> bytes:
        buffers: list[pickle.PickleBuffer] = []
        head = pickle.dumps(table, protocol=5, buffer_callback=buffers.append)
        parts = [memoryview(head), *(buffer.raw() for buffer in buffers)]
        # Each part starts at a multiple of 8 bytes, since NumPy and Arrow expect aligned numbers.
        return b"".join(data for part in parts for data in (_SIZE.pack(len(part)), part, bytes(-len(part) % 8)))

    def decode(self, data: bytes) -> Any:
        parts, rest = [], memoryview(data)
        while rest:
            end = _SIZE.size + _SIZE.unpack_from(rest)[0]
            parts.append(rest[_SIZE.size : end])
            rest = rest[end + -end % 8 :]
        return pickle.loads(parts[0], buffers=parts[1:])

    def estimate_size(self, table: SketchTable | SketchRows) -> int:
        return (table.rows() if isinstance(table, SketchTable) else table).nbytes

    def to_type_hint(self) -> Any:
        return Any


def register_for(spec: Spec[Any]) -> None:
    """Make `SketchCoder` the coder of this spec's sketches, unless they have one of their own already."""
    if isinstance(beam.coders.registry.get_coder(spec.algorithm.sketch_type), beam.coders.FastPrimitivesCoder):
        beam.coders.registry.register_coder(spec.algorithm.sketch_type, SketchCoder)


beam.coders.registry.register_coder(SketchTable, SketchTableCoder)
beam.coders.registry.register_coder(SketchRows, SketchTableCoder)
