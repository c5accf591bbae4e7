"""The k smallest hashes so far."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import TYPE_CHECKING, Self

import numpy as np

from beam_sketches.items.batches import Batch
from beam_sketches.items.kinds import Kinds
from beam_sketches.kernels import OutWords, Word, Words, kernel, u64
from beam_sketches.kmv.hashing import MAX_THETA, to_value
from beam_sketches.kmv.sketch import KmvSketch
from beam_sketches.protocols import State

if TYPE_CHECKING:
    from beam_sketches.kmv.spec import Kmv

_BLOCK = 64
_MIN_WAITING = 4096
_MAX_RECENT = 1 << 15


class KmvState(State[KmvSketch]):
    """In place of a heap: hashes below theta wait, and are sorted in once they are as many as those kept."""

    def __init__(self, spec: Kmv) -> None:
        self._spec = spec
        self._theta = MAX_THETA
        self._kept: Words = np.frombuffer(b"", np.uint64)
        self._waiting: list[Words] = []
        self._room = _MIN_WAITING
        self._recent: Words = np.zeros(1, np.uint64)  # a cache of hashes already taken, to drop repeats early

    def add(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            hashes = self._spec.spread(batch.hashes)
            if len(self._recent) < min(len(hashes) // 4, _MAX_RECENT):
                self._recent = np.zeros(min(1 << (len(hashes) // 4).bit_length(), _MAX_RECENT), np.uint64)
            while len(hashes):
                taken, found = _below(hashes, self._theta, self._recent, min(self._room, len(hashes)))
                self._wait(found)
                hashes = hashes[taken:]

    def merge(self, sketch: KmvSketch) -> None:
        hashes = sketch._hashes
        if sketch._theta <= self._theta:
            self._theta = sketch._theta
        else:
            hashes = hashes[: hashes.searchsorted(np.uint64(self._theta))]
        self._wait(hashes)

    def result(self, kinds: Kinds, total: int) -> KmvSketch:
        self._sort_in()
        return KmvSketch(self._kept, self._theta, self._spec._seed_hash, kinds, self._spec)

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._waiting, twin._recent = list(self._waiting), np.zeros(1, np.uint64)
        return twin

    @property
    def nbytes(self) -> int:
        waiting = max(len(self._kept), _MIN_WAITING) - self._room
        return self._kept.nbytes + self._recent.nbytes + 8 * waiting + 128 * len(self._waiting)

    def _wait(self, hashes: Words) -> None:
        if len(hashes):
            self._waiting.append(hashes)
            self._room -= len(hashes)
            # A waiting slice keeps the whole of its sketch alive, so their number is bounded too.
            if self._room <= 0 or len(self._waiting) * 64 > max(len(self._kept), _MIN_WAITING) + 8192:
                self._sort_in()

    def _sort_in(self) -> None:
        hashes = np.concatenate([self._kept, *self._waiting])
        hashes.sort()
        k = self._spec.k
        count = _drop_repeats(hashes, self._theta)
        if count > k:
            self._theta = int(hashes[k])
        self._kept = np.frombuffer(hashes[: min(count, k)].tobytes(), np.uint64)
        self._waiting, self._room = [], max(len(self._kept), _MIN_WAITING)


@kernel
def _below(hashes: Words, theta: Word, recent: OutWords, room: int) -> tuple[int, OutWords]:
    """Find values below theta until there are `room` or more. Returns the rows read and the values.

    Once a sketch is full, nearly every block has none, which one vector comparison shows.
    """
    found = np.empty(room + _BLOCK, np.uint64)
    limit, mask, count, done = theta << u64(1), u64(len(recent) - 1), u64(0), 0
    while done < len(hashes) and count < u64(room):
        block = hashes[done : done + _BLOCK]
        done += len(block)
        if len(block) == _BLOCK:
            least = limit
            for i in range(_BLOCK):
                least = min(least, block[i])
            if least == limit:
                continue
        first, last = count, count
        for i in range(len(block)):  # both loops always write, so they have no branch to mispredict
            found[last] = block[i]
            last += u64(block[i] < limit)
        for place in range(first, last):
            value = to_value(found[place])
            found[count] = value
            count += u64(recent[value & mask] != value)
            recent[value & mask] = value
    return done, found[:count].copy()


@kernel
def _drop_repeats(hashes: OutWords, theta: Word) -> int:
    """Move the distinct values below theta to the front of sorted hashes, and count them."""
    count, previous = 0, u64(0)
    for i in range(len(hashes)):
        value = hashes[i]
        hashes[u64(count)] = value
        count += (value != previous) & (value < theta)
        previous = value
    return count
