"""Pair-multiply-shift: the pairwise-independent hash behind Count-Min's rows and `Kmv(pairwise=True)`.

For uniform 64-bit a, b and c, and a word with 32-bit halves x and y, the top 32 bits of
(a + x)(b + y) + c mod 2^64 are pairwise independent (Dietzfelbinger 1996; Thorup 2015).
"""

from beam_sketches.jit.kernels import Word, inline, u64

_MASK = 2**64 - 1


def split_mix(seed: int, count: int) -> tuple[int, ...]:
    """The first words of the SplitMix64 generator. Stored sketches rely on this rule: it never changes.

    >>> hex(split_mix(0, 1)[0])
    '0xe220a8397b1dcdaf'
    """
    words = []
    for step in range(1, count + 1):
        z = (seed + step * 0x9E3779B97F4A7C15) & _MASK
        z = ((z ^ (z >> 30)) * 0xBF58476D1CE4E5B9) & _MASK
        z = ((z ^ (z >> 27)) * 0x94D049BB133111EB) & _MASK
        words.append(z ^ (z >> 31))
    return tuple(words)


@inline
def multiply_shift(word: Word, a: Word, b: Word, c: Word) -> Word:
    return ((a + (word >> u64(32))) * (b + (word & u64(0xFFFFFFFF))) + c) >> u64(32)
