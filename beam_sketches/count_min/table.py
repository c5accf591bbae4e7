"""The table of counters: adding to it and reading it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from beam_sketches.kernels import Codes, Ints, OutInts, Words, kernel

if TYPE_CHECKING:
    from beam_sketches.count_min.spec import CountMin


def new_table(spec: CountMin, hashes: Words, weights: Ints) -> Ints:
    table = np.zeros((spec.depth, spec.width), np.int64)
    add(spec, table, hashes, weights)
    return table


def add(spec: CountMin, table: Ints, hashes: Words, weights: Ints) -> None:
    """Add each weight (1 if there are none) to its counter in each row. A row at a time stays in the cache."""
    if len(hashes):
        for row, columns in zip(table, spec.columns(hashes), strict=True):
            _add_at(row, columns, weights)


def minimum(spec: CountMin, table: Ints, hashes: Words) -> Ints:
    """The smallest of each item's counters."""
    least = np.full(len(hashes), 2**63 - 1)
    if len(hashes):
        for row, columns in zip(table, spec.columns(hashes), strict=True):
            _lower_to(row, columns, least)
    return least


@kernel
def _add_at(row: OutInts, columns: Codes, weights: Ints) -> None:
    if len(weights):
        for i in range(len(columns)):
            row[columns[i]] += weights[i]
    else:
        for i in range(len(columns)):
            row[columns[i]] += 1


@kernel
def _lower_to(row: Ints, columns: Codes, least: OutInts) -> None:
    for i in range(len(columns)):
        least[i] = min(least[i], row[columns[i]])


@kernel
def look_up(keys: Words, weights: Ints, hashes: Words) -> OutInts:
    """The weight of each hash in the exact form, whose sorted `keys` are not empty.

    A tile of binary searches goes in step, so that their loads overlap and none branches.
    """
    found = np.zeros(len(hashes), np.int64)
    for first in range(0, len(hashes), 256):
        wanted, places = hashes[first : first + 256], found[first:]
        size = len(keys)
        while size > 1:
            half = size // 2
            for i in range(len(wanted)):
                places[i] += half * (keys[np.uint64(places[i] + half)] <= wanted[i])
            size -= half
        for i in range(len(wanted)):
            place = np.uint64(places[i])
            places[i] = weights[place] * (keys[place] == wanted[i])
    return found
