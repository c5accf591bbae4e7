"""Numbers hash by exact value, whatever their type.

A number is hashed as an int64 if it is one, else as a float64 if it is one, else in a domain of its own.
"""

from __future__ import annotations

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from beam_sketches.intrinsics import interleave, multiply256
from beam_sketches.items.murmur import hash_pair, hash_word
from beam_sketches.kernels import Floats, Ints, OutWords, Word, Words, inline, kernel, u64

_ZERO, _ONE, _FIVE = u64(0), u64(1), u64(5)
_INVERSE_OF_FIVE = u64(pow(5, -1, 2**64))


@inline
def _float_word(value: float) -> Word:
    is_int64 = (np.trunc(value) == value) & (value >= -(2.0**63)) & (value < 2.0**63)
    return u64(np.int64(value)) if is_int64 else np.float64(value).view(np.uint64)


@kernel
def hash_floats(values: Floats, seed: Word, out: OutWords) -> int:
    """Hash each float, and return how many are NaN."""
    missing = 0
    for i in range(len(out)):
        out[i] = hash_word(_float_word(values[i]), seed)
        missing += values[i] != values[i]
        interleave()
    return missing


@kernel
def hash_unsigned(values: Words, seed: Word, other_seed: Word, out: OutWords) -> None:
    """`hash_decimals` for whole numbers below 2^64, without its branches: half of random ids pass 2^63."""
    for i in range(len(out)):
        value = values[i]
        is_int64, is_float = value >> u64(63) == _ZERO, value & u64(2047) == _ZERO
        word = value if is_int64 else np.float64(value).view(np.uint64)
        out[i] = hash_word(word, seed) if is_int64 | is_float else hash_pair(value, _ZERO, other_seed)
        interleave()


@kernel
def hash_decimals(coefficients: Words, scales: Ints, seed: Word, other_seed: Word, out: OutWords) -> None:
    """Hash coefficient / 10^scale. A coefficient is two words of two's complement; no scale is negative."""
    for i in range(len(out)):
        low, high, scale = coefficients[2 * i], coefficients[2 * i + 1], scales[i]
        negative = high >> u64(63)
        if negative:
            low, high = _ZERO - low, ~high + u64(low == _ZERO)
        # Cancel the fives of the denominator. 2^64 leaves 1 when divided by 5.
        fives = scale
        while fives and (low % _FIVE + high % _FIVE) % _FIVE == _ZERO:
            low, high, fives = low * _INVERSE_OF_FIVE, high // _FIVE, fives - 1
        # Then its twos. What is left is the fraction in lowest terms: (low, high) / (2^twos * 5^fives).
        zeros = np.int64(trailing_zeros(low) if low else u64(64) + trailing_zeros(high))
        twos = max(scale - zeros, 0) if low | high else 0
        low, high = _shift_right(low, high, scale - twos)
        odd_low, odd_high = _shift_right(low, high, zeros - scale + twos)

        if fives == 0 and twos == 0 and high == _ZERO and low < u64(2**63) + negative:
            out[i] = hash_word(_ZERO - low if negative else low, seed)
        elif fives == 0 and odd_high == _ZERO and odd_low < u64(2**53):
            value = math.ldexp(float(odd_low), int(zeros - scale))
            out[i] = hash_word(np.float64(-value if negative else value).view(np.uint64), seed)
        else:
            out[i] = hash_pair(low, high, other_seed ^ (u64(twos << 32) | u64(fives << 1) | negative))


def without_common_zeros(words: NDArray[np.uint64], scale: int) -> tuple[Words, int] | None:
    """Divide coefficients of 2 or 4 words by the largest power of ten that all allow, for `hash_decimals`.

    Returns the new coefficients and scale, or None if one would still need over 128 bits.
    """
    out, zeros = np.empty(2 * len(words), np.uint64), min(scale, 54)
    while True:
        inverse = np.frombuffer(pow(5**zeros, -1, 2**256).to_bytes(32, "little"), np.uint64)
        row = _divide(words.ravel(), zeros, inverse, out)
        if row == len(words):
            return out, scale - zeros
        coefficient = int.from_bytes(words[row].tobytes(), "little", signed=True)
        if coefficient % 10**zeros == 0:
            return None
        while coefficient % 10**zeros:
            zeros -= 1


@kernel
def _divide(words: Words, zeros: int, inverse: Words, out: OutWords) -> int:
    """Divide by 10^zeros until a quotient is not a whole number of 128 bits, and return that row.

    Multiplying by the inverse of 5^zeros gives the quotient if there is one, and else a huge number.
    """
    width = 2 * len(words) // len(out)
    for row in range(len(out) // 2):
        a, b = words[width * row], words[width * row + 1]
        c, d = (words[width * row + 2], words[width * row + 3]) if width == 4 else (_sign(b), _sign(b))
        a, b, c, d = multiply256((a, b, c, d), (inverse[0], inverse[1], inverse[2], inverse[3]))
        low, high, above = _shift_right(a, b, zeros)[0], _shift_right(b, c, zeros)[0], _shift_right(c, d, zeros)[0]
        if a & ((_ONE << u64(zeros)) - _ONE) or above != _sign(high) or d != _sign(high):
            return row
        out[2 * row], out[2 * row + 1] = low, high
    return len(out) // 2


@inline
def _sign(word: Word) -> Word:
    return _ZERO - (word >> u64(63))


@inline
def _shift_right(low: Word, high: Word, bits: int) -> tuple[Word, Word]:
    if bits >= 64:
        return high >> u64(bits & 63), _ZERO
    return (low >> u64(bits)) | ((high << _ONE) << u64(63 - bits)), high >> u64(bits)
