"""Seeded inputs."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def random():
    return np.random.default_rng(2024)


def integers(size):
    """Nearly all different."""
    return pa.array(random().integers(0, 2**40, size))


def skewed(size):
    return pa.array(random().zipf(1.1, size))


def as_text(numbers, prefix="u"):
    return pc.binary_join_element_wise(prefix, numbers.cast(pa.string()), "")


def short_strings(size):
    return as_text(pa.array(random().integers(0, 10**8, size)))


def mixed_strings(size, letter="x", longest=40):
    padding = pc.binary_repeat(letter, pa.array(random().integers(0, longest, size)))
    return pc.binary_join_element_wise(short_strings(size), padding, "")


def uuid_strings(size):
    letters = np.frombuffer(b"0123456789abcdef", np.uint8)[random().integers(0, 16, (size, 36), np.uint8)]
    letters[:, [8, 13, 18, 23]] = ord("-")
    return pa.Array.from_buffers(pa.binary(36), size, [None, pa.py_buffer(letters)]).cast(pa.binary()).cast(pa.string())


def distinct(column):
    return pc.count_distinct(column).as_py()


def heaviest(column):
    counts = pc.value_counts(column)
    top = counts[int(np.argmax(counts.field("counts")))]
    return top["values"].as_py(), top["counts"].as_py()
