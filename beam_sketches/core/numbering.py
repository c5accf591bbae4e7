"""Numbers for the distinct values of a column, from 0 up: a hash table that several threads may use at once."""

from __future__ import annotations

import threading

import numpy as np

from beam_sketches.core.spans import Spans
from beam_sketches.core.tally import SCATTER
from beam_sketches.errors import SketchError
from beam_sketches.jit.intrinsics import prefetch, word_at
from beam_sketches.jit.kernels import Codes, Ints, OutCodes, OutInts, OutWords, Word, Words, inline, kernel, u64
from beam_sketches.jit.memory import array_at, empty

MAX_NUMBERS = 2**31 - 1
ABSENT = 2**32 - 1
_NO_ROWS: Ints = np.empty(0, np.int64)
_NO_TEXT = Spans(_NO_ROWS, _NO_ROWS, ())
_AHEAD = 24  # rows between asking for a slot and reading it


class Numbering:
    """Numbers either 64-bit words or byte strings. Byte strings are compared whole, not by a hash.

    Looking up takes no lock. It trusts only the numbers that were given out before it began, whose slots are
    complete and never change. Only the rows that it does not find are then added, under the lock.

    >>> numbering = Numbering()
    >>> numbering.of_text(Spans.of_bytes([b"b", b"a", b"b"])).tolist(), list(numbering.texts())
    ([0, 1, 0], [b'b', b'a'])
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._count = 0
        self.missing: int | None = None  # the number of the missing value, which has no slot
        self._slots: Codes = np.full(2, ABSENT, np.uint32)
        self._words: Words = np.zeros(1, np.uint64)  # by number; for a byte string, its hash
        self._addresses, self._sizes = np.zeros((2, 1), np.int64)  # of our own copies of byte strings
        self._copies: list[object] = []
        self._text_bytes = 0

    def __len__(self) -> int:
        return self._count

    @property
    def nbytes(self) -> int:
        return self._slots.nbytes + self._words.nbytes + 2 * self._sizes.nbytes + self._text_bytes

    def words(self) -> Words:
        """The word of each number."""
        return self._words[: self._count]

    def texts(self) -> Spans:
        """The byte string of each number."""
        return Spans(self._addresses[: self._count], self._sizes[: self._count], tuple(self._copies))

    def of_missing(self) -> int:
        with self._lock:
            if self.missing is None:
                self._reserve(self._count + 1, is_text=len(self._sizes) > 1)
                self.missing, self._count = self._count, self._count + 1
            return self.missing

    def of_words(self, words: Words) -> Codes:
        return self.with_new_rows(words)[0]

    def of_text(self, text: Spans) -> Codes:
        hashes = empty(len(text), np.uint64)
        _hash_text(text.addresses, text.sizes, SCATTER, hashes)
        return self.with_new_rows(hashes, text)[0]

    def find(self, words: Words, text: Spans = _NO_TEXT) -> tuple[Codes, Ints]:
        """The number of each row, and the rows that have none yet."""
        with self._lock:
            table = self._slots, self._words, self._addresses, self._sizes, self._count
        numbers, misses = empty(len(words), np.uint32), empty(len(words) + 1, np.int64)
        return numbers, misses[: _find(words, text.addresses, text.sizes, SCATTER, *table, numbers, misses)]

    def with_new_rows(self, words: Words, text: Spans = _NO_TEXT) -> tuple[Codes, Ints]:
        """The number of each row, and a row for each number that is new, in the order of these."""
        numbers, misses = self.find(words, text)
        if not len(misses):
            return numbers, misses
        with self._lock:
            before = self._count
            self._reserve(before + len(misses), len(text) > 0)
            table = self._slots, self._words, self._addresses, self._sizes
            self._count = _insert(words, text.addresses, text.sizes, SCATTER, *table, before, numbers, misses)
            if len(text) and self._count > before:  # until now they lay in the caller's memory
                new = slice(before, self._count)
                copies = Spans.join([Spans(self._addresses[new], self._sizes[new], ())])
                self._addresses[new] = copies.addresses
                self._copies.append(copies.owners)
                self._text_bytes += copies.nbytes
            return numbers, misses[: self._count - before]

    def _reserve(self, count: int, is_text: bool) -> None:
        """Make room for this many numbers. Arrays are replaced, not changed, since a reader may hold them."""
        if count <= len(self._words) and count <= len(self._slots) // 2 and (not is_text or count <= len(self._sizes)):
            return
        if count > MAX_NUMBERS:
            raise SketchError(f"There are more than {MAX_NUMBERS:,} groups. Run the job on a cluster, with Beam.")
        room = 1 << count.bit_length()

        def grown(array: Words | Ints) -> Words:
            larger = np.zeros(room, array.dtype)
            larger[: min(self._count, len(array))] = array[: self._count]
            return larger

        self._words = grown(self._words)
        if is_text:
            self._addresses, self._sizes = grown(self._addresses), grown(self._sizes)
        self._slots = np.full(room * (4 if room <= 1 << 22 else 2), ABSENT, np.uint32)
        _refill(self.words(), -1 if self.missing is None else self.missing, SCATTER, self._slots)


@inline
def _home(word: Word, secret: Word, slots: Codes) -> Word:
    word *= secret
    word = (word ^ (word >> u64(32))) * u64(0x9E3779B97F4A7C15)
    return (word >> u64(32)) & u64(len(slots) - 1)


@inline
def _last_word(address: int, size: int) -> Word:
    """The last 8 bytes of a byte string, or all of a shorter one. It reads nothing outside the string."""
    if size >= 8:
        return word_at(u64(address + size - 8))
    data, word = array_at(address, size, np.uint8), u64(0)
    if size >= 4:
        for i in range(4):
            word |= (u64(data[u64(i)]) << u64(8 * i)) | (u64(data[u64(size - 4 + i)]) << u64(32 + 8 * i))
    elif size:
        word = u64(data[0]) | (u64(data[u64(size // 2)]) << u64(8)) | (u64(data[u64(size - 1)]) << u64(16))
    return word


@inline
def _is_same_text(ours: int, our_size: int, theirs: int, their_size: int) -> bool:
    if our_size != their_size:
        return False
    difference = _last_word(ours, our_size) ^ _last_word(theirs, our_size)
    offset = 0
    while offset + 8 < our_size and not difference:
        difference = word_at(u64(ours + offset)) ^ word_at(u64(theirs + offset))
        offset += 8
    return not difference


@kernel
def _hash_text(addresses: Ints, sizes: Ints, secret: Word, out: OutWords) -> None:
    """A hash that only has to spread keys over the table, so it is cheaper than that of items."""
    for i in range(len(out)):
        state, offset = secret * u64(sizes[i] + 1), 0
        while offset + 8 < sizes[i]:
            state = (state ^ word_at(u64(addresses[i] + offset))) * secret
            state = (state ^ (state >> u64(32))) * secret
            offset += 8
        out[i] = (state ^ (state >> u64(29))) + _last_word(addresses[i], sizes[i])


@kernel
def _find(
    words: Words, addresses: Ints, sizes: Ints, secret: Word,
    slots: Codes, known: Words, known_addresses: Ints, known_sizes: Ints, count: Word,
    numbers: OutCodes, misses: OutInts,
) -> int:  # fmt: skip
    """Each pass makes one load for each row and does not branch on it, so the CPU overlaps the cache misses."""
    for i in range(len(words)):
        numbers[i] = _home(words[i], secret, slots)
    for i in range(len(words)):
        numbers[i] = slots[u64(numbers[i])]
    doubts, last = u64(0), u64(len(known) - 1)
    for i in range(len(words)):
        number = u64(numbers[i])
        misses[doubts] = i
        doubts += u64((known[min(number, last)] != words[i]) | (number >= count))
    for doubt in range(doubts):
        i = u64(misses[doubt])
        slot = _home(words[i], secret, slots)
        while slots[slot] < count and known[u64(slots[slot])] != words[i]:
            slot = (slot + u64(1)) & u64(len(slots) - 1)
        number = u64(slots[slot])
        numbers[i] = number if number < count and known[number] == words[i] else ABSENT
    for i in range(len(sizes)):
        if i + _AHEAD < len(sizes):
            prefetch(u64(known_addresses[min(u64(numbers[i + _AHEAD]), u64(len(known_sizes) - 1))]))
        number = u64(numbers[i])
        if number < count and not _is_same_text(addresses[i], sizes[i], known_addresses[number], known_sizes[number]):
            numbers[i] = ABSENT  # two texts share a hash, which `_insert` sorts out
    missed = u64(0)
    for i in range(len(words) if doubts or len(sizes) else 0):
        if numbers[i] == ABSENT:
            misses[missed] = i
            missed += u64(1)
    return np.int64(missed)  # type: ignore[return-value]


@kernel
def _insert(
    words: Words, addresses: Ints, sizes: Ints, secret: Word,
    slots: OutCodes, known: OutWords, known_addresses: OutInts, known_sizes: OutInts, count: int,
    numbers: OutCodes, misses: OutInts,
) -> int:  # fmt: skip
    """Number the rows in `misses`, and move those that bring a new number to its front. Returns the new count."""
    before = count
    for miss in range(len(misses)):
        if miss + _AHEAD < len(misses):
            prefetch(u64(slots.ctypes.data) + u64(4) * _home(words[u64(misses[miss + _AHEAD])], secret, slots))
        i = u64(misses[miss])
        slot = _home(words[i], secret, slots)
        while slots[slot] != ABSENT:
            number = u64(slots[slot])
            if known[number] == words[i]:
                if len(sizes) == 0:
                    break
                if _is_same_text(addresses[i], sizes[i], known_addresses[number], known_sizes[number]):
                    break
            slot = (slot + u64(1)) & u64(len(slots) - 1)
        if slots[slot] == ABSENT:
            known[count], slots[slot], misses[count - before] = words[i], count, i
            if len(sizes):
                known_addresses[count], known_sizes[count] = addresses[i], sizes[i]
            count += 1
        numbers[i] = slots[slot]
    return count


@kernel
def _refill(words: Words, missing: int, secret: Word, slots: OutCodes) -> None:
    for number in range(len(words)):
        if number + _AHEAD < len(words):
            prefetch(u64(slots.ctypes.data) + u64(4) * _home(words[number + _AHEAD], secret, slots))
        slot = _home(words[number], secret, slots)
        while slots[slot] != ABSENT:
            slot = (slot + u64(1)) & u64(len(slots) - 1)
        slots[slot] = ABSENT if number == missing else number
