"""Our hashes against the mmh3 package."""

import random
import string
import struct
import subprocess
import sys
import textwrap
from decimal import Decimal
from fractions import Fraction

import mmh3
import numba
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_sketches import Kmv
from beam_sketches.items.columns import hash_column
from beam_sketches.items.values import hash_one
from beam_sketches.jit.intrinsics import interleave


def murmur(data, seed=9001):
    return mmh3.hash64(data, seed, signed=False)[0]


def hash_of_fraction(number, seed=9001):
    """The definition, for a numerator below 2^127. Seeds of a domain have 64 bits, which mmh3 does not take."""
    if number.denominator == 1 and -(2**63) <= number < 2**63:
        return murmur(struct.pack("<q", int(number)), seed)
    if float(number) == number:
        return murmur(struct.pack("<d", number), seed)
    twos, fives = (next(n for n in range(999) if number.denominator % prime ** (n + 1)) for prime in (2, 5))
    domain = int.from_bytes(b"bsk-deci", "little") ^ seed ^ (twos << 32 | fives << 1 | (number < 0))
    return ours([abs(number.numerator).to_bytes(16, "little")], domain)[0]


def ours(column, seed=9001):
    return hash_column(column, seed).hashes.tolist()


@pytest.mark.parametrize("seed", [0, 9001, 2**32 - 1])
@pytest.mark.parametrize("rows", [1, 3, 300])
def test_every_length_up_to_64_bytes_hashes_as_murmur(seed, rows):
    for length in range(65):
        values = [random.Random(length + row).randbytes(length) for row in range(rows)]
        assert ours(pa.array(values), seed) == ours(values, seed) == [murmur(value, seed) for value in values]


@pytest.mark.parametrize("longest", [20, 70, 5000])
def test_rows_of_very_different_lengths_hash_as_murmur(longest):
    choose = random.Random(longest)
    values = [choose.randbytes(int(longest * choose.random() ** choose.choice([1, 8]))) for _ in range(2000)]
    assert ours(pa.array(values)) == list(map(murmur, values))


@given(st.lists(st.text(st.characters(exclude_categories=())), min_size=1))
def test_text_hashes_as_its_utf8(values):
    assert ours(values) == [murmur(value.encode("utf-8", "surrogatepass")) for value in values]


@given(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1))
def test_an_int64_hashes_as_its_eight_bytes(values):
    assert ours(values) == [murmur(struct.pack("<q", value)) for value in values]


@pytest.mark.parametrize("value", [0.5, -1e-300, 5e-324, 2.0**63, 1e300, float("inf")])
def test_a_float_that_is_no_int64_hashes_as_its_bits(value):
    assert ours([value]) == [murmur(struct.pack("<d", value))]


def test_columns_of_every_length_hash_alike_in_the_vector_loops_and_in_their_remainders():
    edges = [0.0, -0.0, 0.5, -3.0, 2.0**52 + 1, 2.0**52 - 0.5, 2.0**63, -(2.0**63), 2.0**63 - 1024, -1e300, np.inf]
    floats = np.resize(edges, 100)
    words = [struct.pack("<q", int(v)) if -(2**63) <= v < 2**63 and v % 1 == 0 else v.tobytes() for v in floats]
    integers, expected = np.frombuffer(b"".join(words), np.int64), list(map(murmur, words))
    for rows in range(1, 101):
        assert ours(floats[:rows]) == ours(integers[:rows]) == ours(words[:rows]) == expected[:rows]


@pytest.mark.parametrize("scale", [0, 1, 2, 7, 8, 9, 16, 18, 27, 38, 54, 70])
def test_a_decimal_hashes_as_its_fraction_in_lowest_terms(scale):
    choose = random.Random(scale)
    coefficients = [0, -(2**127), 2**127 - 1]
    while len(coefficients) < 1500:
        odd = choose.choice(
            [1, 3, 2**53 - 1, 2**53 + 1, 2**63 - 1, 2**64 + 1, choose.getrandbits(choose.randrange(128))]
        )
        twos, fives = (choose.choice([0, scale, scale + 63, choose.randrange(75)]) for _ in range(2))
        if (coefficient := odd * 2**twos * 5**fives) < 2**127:
            coefficients.append(choose.choice([1, -1]) * coefficient)
    expected = [hash_of_fraction(Fraction(coefficient, 10**scale)) for coefficient in coefficients]
    words = pa.py_buffer(b"".join(coefficient.to_bytes(16, "little", signed=True) for coefficient in coefficients))
    column = pa.Array.from_buffers(pa.decimal128(38, scale), len(coefficients), [None, words])
    assert ours(column) == ours([Decimal(f"{coefficient}e-{scale}") for coefficient in coefficients]) == expected


def test_unsigned_integers_hash_by_their_value():
    values = [0, 1, 2048, 2**63 - 1, 2**63, 2**63 + 1024, 2**63 + 2048, 2**64 - 2048, 2**64 - 1] * 9
    assert ours(np.array(values, np.uint64)) == [hash_of_fraction(Fraction(value)) for value in values]


def test_the_hint_to_interleave_reaches_llvm():
    @numba.njit("(int64[::1],)")
    def chase(links):  # cannot be vectorised, which would use the hint up
        for i in range(len(links)):
            links[i] = links[links[i]]
            interleave()

    assert "llvm.loop.interleave.count" in chase.inspect_llvm(chase.signatures[0])


@pytest.mark.parametrize("seed", [0, 9001, 2**32 - 1])
def test_one_item_hashes_as_murmur_or_is_left_to_the_columns(seed):
    for number in (0, 1, -1, 2**63 - 1, -(2**63)):
        assert hash_one(number, seed) == (murmur(struct.pack("<q", number), seed), {"number"})
    letters = "".join(random.Random(seed).choices("abcdefgh\0é€\ud800", k=70))
    for text in (source[:size] for source in (letters, string.ascii_letters) for size in range(70)):
        assert hash_one(text, seed) == (murmur(text.encode("utf-8", "surrogatepass"), seed), {"text"})
    for other in (2**63, -(2**63) - 1, True, 1.0, None, b"a", np.int64(1), np.str_("a")):
        assert hash_one(other, seed) is None


@pytest.mark.parametrize("letters", ["ab", "a" * 30 + "é", "a\x7f\x80\u0100\u0800😀\ud800", "a" * 30 + "\0"], ids=ascii)
@pytest.mark.parametrize("longest", [1, 15, 16, 17, 70])
def test_numpy_strings_and_lists_of_strings_hash_as_their_utf8(letters, longest):
    choose = random.Random(longest)
    values = ["".join(choose.choices(letters, k=choose.randint(0, longest))).rstrip("\0") for _ in range(300)]
    assert ours(np.array(values)) == ours(values) == [murmur(v.encode("utf-8", "surrogatepass")) for v in values]


def test_views_into_many_buffers_in_any_order_hash_as_murmur():
    choose = random.Random(5)
    buffers = [choose.randbytes(size) for size in (100, 13, 500, 40)]
    values, views = [], []
    for _ in range(1000):
        number = choose.choice([0, 1, 3])
        start, end = sorted(choose.choices(range(len(buffers[number]) + 1), k=2))
        value = buffers[number][start:end]
        is_short = len(value) <= 12
        views.append(
            struct.pack("<i12s", len(value), value if is_short else struct.pack("<4sii", value, number, start))
        )
        values.append(value)
    array = pa.Array.from_buffers(pa.binary_view(), 1000, [None, *map(pa.py_buffer, [b"".join(views), *buffers])])
    array.validate(full=True)
    assert ours(array) == list(map(murmur, values))
    assert ours(array[333:]) == list(map(murmur, values[333:]))


def test_kept_hashes_are_the_published_ones():
    assert Kmv().build([1]).hashes.tolist() == [405753591161026837]
    assert Kmv().build(["a"]).hashes.tolist() == [8863373810831573271]


@pytest.mark.skipif(sys.platform != "linux", reason="uses mprotect")
def test_text_between_two_guard_pages_is_read_without_touching_them():
    script = """
        import ctypes, mmap, random, struct
        import mmh3, numpy as np, pyarrow as pa
        from beam_sketches.items import joined, murmur
        from beam_sketches.items.columns import hash_column

        page = mmap.PAGESIZE
        memory = np.frombuffer(mmap.mmap(-1, 3 * page), np.uint8)
        memory[page : 2 * page] = list(random.Random(1).randbytes(page))
        for guard in (0, 2 * page):
            assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + guard), page, 0) == 0
        for size in [*range(1, 70), page]:
            for data in (memory[page : page + size], memory[2 * page - size : 2 * page]):
                for cuts in ([], [0], [size], [size // 2], [max(size - 1, 0)], list(range(0, size, 17)), [0] * 9):
                    offsets = pa.py_buffer(np.array([0, *cuts, size], np.int32))
                    array = pa.Array.from_buffers(pa.binary(), len(cuts) + 1, [None, offsets, pa.py_buffer(data)])
                    expected = [mmh3.hash64(value, 9001, signed=False)[0] for value in array.to_pylist()]
                    assert hash_column(array, 9001).hashes.tolist() == expected

        def against_each_guard(content):
            for place in (page, 2 * page - len(content)):
                memory[place : place + len(content)] = list(content)
                yield memory[place : place + len(content)]

        def check(column, values):
            assert hash_column(column, 9001).hashes.tolist() == [mmh3.hash64(v, 9001, signed=False)[0] for v in values]

        for size in range(1, 140):
            text = b"x" * size
            for data in against_each_guard(text):
                assert murmur.hash_one_span(data, 9001) == mmh3.hash64(text, 9001, signed=False)[0]
                starts, ends = np.empty((2, 1), np.int64)
                assert joined._split_at_nuls(data, starts, ends) and ends[0] == size
                if size > 12:
                    views = pa.py_buffer(struct.pack("<i4sii", size, text, 0, 0))
                    check(pa.Array.from_buffers(pa.binary_view(), 1, [None, views, pa.py_buffer(data)]), [text])
            if size <= 12:
                for views in against_each_guard(struct.pack("<i12s", size, text) * 2):
                    for unused in ([], [pa.py_buffer(b"unused")]):
                        buffers = [None, pa.py_buffer(views), *unused]
                        check(pa.Array.from_buffers(pa.binary_view(), 2, buffers), [text] * 2)
            for points in against_each_guard(np.array([text.decode()] * 3).tobytes()):
                check(points.view(f"U{size}"), [text] * 3)
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], check=True)


def test_a_long_array_is_hashed_whole_across_its_batches():
    values = np.arange(200_000)
    expected = sorted(murmur(value.tobytes()) >> 1 for value in values)
    assert Kmv(k=len(values)).build(values).hashes.tolist() == expected
