"""Numbers for keys, from 0 up in order of arrival."""

from __future__ import annotations

import collections
import itertools
import struct
from collections.abc import Hashable, Iterable

import numpy as np

from beam_sketches.items.values import pack_integers
from beam_sketches.jit.kernels import Ints, OutInts, Word, inline, kernel, u64

_KEY_BYTES = 128
_WORTH_CACHING = 1024  # keys in one call
_MAX_SLOTS = 1 << 20
_GOLDEN = u64(0x9E3779B97F4A7C15)


class Numbering:
    """A dict decides which keys are equal. Integers pass a cache first, where a kernel can overlap its loads.

    >>> numbering = Numbering()
    >>> numbering.of(["b", "a", "b"]).tolist(), list(numbering.numbers)
    ([0, 1, 0], ['b', 'a'])
    """

    def __init__(self) -> None:
        self.numbers: dict[Hashable, int] = collections.defaultdict(itertools.count().__next__)
        self._cache: Ints = np.empty(0, np.int64)  # a key and its number in each slot; -1 for none

    @property
    def nbytes(self) -> int:
        return _KEY_BYTES * len(self.numbers) + self._cache.nbytes

    def of(self, keys: Iterable[Hashable]) -> Ints:
        if not (isinstance(keys, list) and len(keys) >= _WORTH_CACHING and type(keys[0]) is int):
            return self._look_up(keys)
        try:
            integers = pack_integers(keys)
        except (struct.error, OverflowError, TypeError):
            return self._look_up(keys)
        if len(self._cache) < min(4 * len(self.numbers) + 1, 2 * _MAX_SLOTS):
            self._grow()
        numbers = _recall(integers, self._cache)
        misses = (numbers < 0).nonzero()[0]
        if len(misses):
            numbers[misses] = found = self._look_up(map(keys.__getitem__, misses.tolist()))
            _remember(integers[misses], found, self._cache)
        return numbers

    def _look_up(self, keys: Iterable[Hashable]) -> Ints:
        return pack_integers(list(map(self.numbers.__getitem__, keys)))

    def _grow(self) -> None:
        integers, numbers = self._cache[0::2], self._cache[1::2]
        slots = min(1 << (4 * len(self.numbers) + _WORTH_CACHING).bit_length(), _MAX_SLOTS)
        self._cache = np.full(2 * slots, -1)
        _remember(integers[numbers >= 0], numbers[numbers >= 0], self._cache)


@inline
def _slot(integer: int, cache: Ints) -> Word:
    return u64(2) * ((((u64(integer) * _GOLDEN) >> u64(32)) * u64(len(cache) // 2)) >> u64(32))


@kernel
def _recall(integers: Ints, cache: Ints) -> OutInts:
    numbers = np.empty(len(integers), np.int64)
    for i in range(len(integers)):
        slot = _slot(integers[i], cache)
        numbers[i] = cache[slot + u64(1)] | -np.int64(cache[slot] != integers[i])
    return numbers


@kernel
def _remember(integers: Ints, numbers: Ints, cache: OutInts) -> None:
    for i in range(len(integers)):
        slot = _slot(integers[i], cache)
        cache[slot], cache[slot + u64(1)] = integers[i], numbers[i]
