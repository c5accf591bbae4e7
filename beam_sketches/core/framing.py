"""The frame around our own formats: magic, version, length, body, CRC-32."""

import struct
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_sketches.core.counters import CELL_TYPES
from beam_sketches.errors import CorruptSketch

HEAD = struct.Struct("<4sBI")
_CHECKSUM = struct.Struct("<I")
_FIELD_TYPES = {"s": "S4", "B": "u1", "H": "<u2", "I": "<u4", "Q": "<u8"}


def frame(magic: bytes, parts: Iterable[bytes], last: bytes | memoryview, version: int = 1) -> bytes:
    """The last part may be large, and is copied just once."""
    body = b"".join(parts)
    first = HEAD.pack(magic, version, HEAD.size + len(body) + len(last) + _CHECKSUM.size) + body
    return b"".join((first, last, _CHECKSUM.pack(zlib.crc32(last, zlib.crc32(first)))))


def require_length(data: bytes, expected: int, at_least: bool = False) -> None:
    if len(data) < expected:
        raise CorruptSketch(f"truncated sketch: {len(data):,} bytes, where it needs {expected:,}")
    if len(data) > expected and not at_least:
        raise CorruptSketch(f"extended sketch: {len(data) - expected:,} extra bytes follow its {expected:,}")


def inconsistent(complaint: object) -> CorruptSketch:
    return CorruptSketch(f"inconsistent sketch: {complaint}")


def require(condition: Any, complaint: str) -> None:
    if not condition:
        raise inconsistent(complaint)


def record_type(layout: struct.Struct, names: str) -> np.dtype[Any]:
    """The NumPy type of the same fields, for reading and writing them in whole columns."""
    codes = layout.format.lstrip("<").replace("4s", "s")
    return np.dtype([(name, _FIELD_TYPES[code]) for name, code in zip(names.split(), codes, strict=True)])


class Reader:
    """Reads the body of a frame from front to back, and never past its end."""

    def __init__(self, magic: bytes, data: bytes, newest_version: int = 1) -> None:
        require_length(data, HEAD.size + _CHECKSUM.size, at_least=True)
        found, version, length = HEAD.unpack_from(data)
        require(found == magic and version > 0, f"it starts with {data[:5]!r}")
        if version > newest_version:
            raise CorruptSketch(f"the sketch has the newer format version {version}. Upgrade beam-sketches")
        require_length(data, length)
        self.version = version
        self._data, self._position, self._end = data, HEAD.size, length - _CHECKSUM.size
        if zlib.crc32(memoryview(data)[: self._end]) != _CHECKSUM.unpack_from(data, self._end)[0]:
            raise CorruptSketch("damaged sketch: its checksum does not match its bytes")

    def fields(self, layout: struct.Struct) -> tuple[Any, ...]:
        return layout.unpack_from(self._data, self._skip(layout.size))

    def raw(self, size: int) -> bytes:
        return self._data[self._skip(size) : self._position]

    def numbers(self, count: int, size: int) -> NDArray[Any]:
        """Unsigned numbers of `size` bytes each, as a read-only view."""
        require(size in CELL_TYPES, "a counter is not of 1, 2, 4 or 8 bytes")
        return np.frombuffer(self._data, CELL_TYPES[size], count, self._skip(count * size))

    def finish(self) -> None:
        require(self._position == self._end, "its parts are shorter than its length")

    def _skip(self, size: int) -> int:
        start, self._position = self._position, self._position + size
        require(self._position <= self._end, "its parts are longer than its length")
        return start
