"""Stored bytes -> a sketch of whichever kind they hold."""

from beam_sketches.core.contract import Sketch
from beam_sketches.count_min import format as count_min_format
from beam_sketches.count_min.families import Family
from beam_sketches.count_min.sketch import CountMinSketch
from beam_sketches.errors import CorruptSketch
from beam_sketches.kmv.sketch import KmvSketch
from beam_sketches.top_items import format as top_items_format
from beam_sketches.top_items.sketch import TopItemsSketch

_OWN_FORMATS = {count_min_format.MAGIC: CountMinSketch.read, top_items_format.MAGIC: TopItemsSketch.read}


def from_bytes(data: bytes | bytearray | memoryview, family: Family | None = None) -> Sketch:
    """Read any sketch of ours, or a compact Theta sketch of DataSketches. Nothing in the bytes is run.

    `family` is needed for a Count-Min table that was made with a caller's own hash family.

    >>> from beam_sketches import Kmv
    >>> from_bytes(Kmv(seed=7).build("abc".split("b")).to_bytes()).estimate().value
    2.0
    """
    if type(data) is not bytes:
        if not isinstance(data, bytes | bytearray | memoryview):
            raise TypeError(f"a stored sketch is bytes, not a {type(data).__name__}")
        data = bytes(data)
    read = _OWN_FORMATS.get(data[:4])
    if read:
        return read(data, family)
    if len(data) < 4 and any(magic.startswith(data) for magic in _OWN_FORMATS):
        raise CorruptSketch(f"truncated sketch: only {len(data)} bytes")
    return KmvSketch.read(data)
