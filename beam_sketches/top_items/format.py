"""The stored form of a top-items sketch, as docs/formats.md gives it."""

import contextlib
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from beam_sketches.core import framing
from beam_sketches.core.counters import narrowest
from beam_sketches.core.framing import require
from beam_sketches.count_min.algorithm import CountMinAlgorithm
from beam_sketches.count_min.families import ITEM_SEED, Family
from beam_sketches.count_min.sketch import CountMinSketch
from beam_sketches.items import literals
from beam_sketches.items.values import hash_values
from beam_sketches.items.weights import total_of
from beam_sketches.jit.kernels import Words
from beam_sketches.top_items.candidates import Candidates

MAGIC = b"BSTI"
HEAD = struct.Struct("<BIIQII")  # bytes a counter, capacity, items, threshold, bytes of values, of Count-Min
_SLICE = 256


def write(capacity: int, candidates: Candidates, counts: CountMinSketch) -> bytes:
    seen = narrowest(candidates.seen, counts.held_weight)
    values, table = literals.dumps(candidates.values), counts.to_bytes()
    head = HEAD.pack(seen.itemsize, capacity, len(seen), candidates.threshold, len(values), len(table))
    return framing.frame(MAGIC, (head, seen.tobytes(), candidates.counts.astype(seen.dtype).tobytes(), values), table)


def read(data: bytes, family: Family | None) -> tuple[int, Candidates, CountMinSketch]:
    reader = framing.Reader(MAGIC, data)
    cell_size, capacity, size, threshold, values_size, table_size = reader.fields(HEAD)
    seen, remaining = (reader.numbers(size, cell_size).astype(np.int64) for _ in range(2))
    text, counts = reader.raw(values_size), CountMinAlgorithm.from_bytes(reader.raw(table_size), family)
    reader.finish()
    with reading_items():
        values = literals.loads(text)
        hashes = hashes_of(values)

    require(len(values) == size <= capacity, "it does not have one item for each count")
    require((hashes[1:] > hashes[:-1]).all(), "its items repeat or are out of order")
    require(((remaining >= 0) & (remaining <= seen) & (seen > 0)).all(), "an item's counts are out of range")
    require(total_of(remaining) + threshold * (capacity + 1) <= counts.held_weight, "its counts pass its total")
    require(total_of(seen) <= counts.held_weight, "its counts pass its total")
    minima = counts.query_hashes(hashes)
    require((seen <= minima).all(), "an item weighs more than its table allows")
    known = minima if counts.is_exact else seen
    require((known - remaining <= threshold).all(), "an item has lost more than the threshold")
    return capacity, Candidates(hashes, remaining, seen, values, threshold), counts


@contextlib.contextmanager
def reading_items() -> Iterator[None]:
    """Turns the errors of reading and hashing stored items into `CorruptSketch`."""
    try:
        yield
    except (ValueError, TypeError, RecursionError) as error:
        raise framing.inconsistent(error) from error


def hashes_of(values: list[Any]) -> Words:
    """Mixed values go a slice at a time, since hashing takes memory for rows times kinds, and bytes choose both."""
    step = max(len(values), 1) if set(map(type, values)) <= {str, int} else _SLICE
    hashes = np.empty(len(values), np.uint64)
    for start in range(0, len(values), step):
        column = hash_values(values[start : start + step], ITEM_SEED)
        if column.present is not None:
            raise ValueError("one of its items is a missing value")
        hashes[start : start + step] = column.hashes
    return hashes
