"""Finding two tables that hold the same rows of data, by what they were made from."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from beam_sketches.errors import IncompatibleSketches
from beam_sketches.jit.kernels import Words
from beam_sketches.tables import time_ranges
from beam_sketches.tables.exclusion import excludes
from beam_sketches.tables.origin import MOST_FILES, VERSION_BITS, Origin, Source, mark_of


class _Held(NamedTuple):
    """A source, and the number of the table that holds it."""

    table: int
    source: Source


def require_no_repeats(tables: Sequence[tuple[str, Origin]]) -> None:
    """Raise if two of these named tables may hold the same rows. What one table repeats was allowed before."""
    if len(tables) < 2:
        return
    held = [_Held(number, source) for number, (_, origin) in enumerate(tables) for source in origin.sources]
    for a, b, cause in itertools.chain(_unchanged(held), _changed(held), _forgotten(held)):
        if not excludes(a.source.filters, b.source.filters):
            first, second = (tables[number][0] for number in sorted([a.table, b.table]))
            raise IncompatibleSketches(
                f"Rows would count twice: {first} and {second} {cause}. Leave one out or, if "
                "their rows do differ, pass allow_repeats=True."
            )


def _unchanged(held: list[_Held]) -> Iterator[tuple[_Held, _Held, str]]:
    """The pairs that have one run or one unchanged file in common."""
    marks = [np.append(source.files, np.uint64(mark_of(source.id))) for _, source in held]
    for holders in _sharing(held, marks):
        for a, b in _pairs(holders, by_time=len({source.clock for _, source in holders}) == 1):
            if _may_share_unchanged(a.source, b.source):
                yield a, b, f"were made from the same data{_example(a.source, b.source)}"


def _changed(held: list[_Held]) -> Iterator[tuple[_Held, _Held, str]]:
    """The pairs that have a path and a period in common, as when a file has grown or has been restated."""
    dated = [each for each in held if each.source.times]
    for holders in _sharing(dated, [source.files >> VERSION_BITS for _, source in dated]):
        for a, b in _pairs(holders, by_time=True):
            if _share_a_period(a.source, b.source):
                yield a, b, f"hold one period from two versions of one file{_example(a.source, b.source)}"


def _forgotten(held: list[_Held]) -> Iterator[tuple[_Held, _Held, str]]:
    """The pairs that might be among those above, if one of the tables still remembered its files."""
    cause = f"may have been made from the same data (a table remembers only its last {MOST_FILES:,} files)"
    for a, b in itertools.product([each for each in held if each.source.marks is None], held):
        if a.table != b.table and (_share_a_period(a.source, b.source) or _may_share_unchanged(a.source, b.source)):
            yield a, b, cause


def _share_a_period(a: Source, b: Source) -> bool:
    return bool(a.times and b.times and time_ranges.shared(a.times, b.times))


def _may_share_unchanged(a: Source, b: Source) -> bool:
    are_apart = a.times and b.times and a.clock == b.clock and not _share_a_period(a, b)
    return not are_apart and bool(time_ranges.shared((a.changed,), (b.changed,)))


def _sharing(held: list[_Held], marks: list[Words]) -> Iterator[list[_Held]]:
    """Each set of sources that have a mark in common. A set comes once, however many marks it has."""
    every = np.concatenate([np.empty(0, np.uint64), *marks])
    order = every.argsort()
    every, owners = every[order], np.repeat(np.arange(len(held)), [len(own) for own in marks])[order]
    bounds = np.flatnonzero(np.concatenate([[True], every[1:] != every[:-1], [True]]))
    if len(shared := np.flatnonzero(np.diff(bounds) > 1)):
        # The sum of a random word for each owner tells sets apart without any Python for a file.
        words = np.random.default_rng(0).integers(0, 2**64, len(held), np.uint64)
        sums = np.add.reduceat(words[owners], bounds[:-1])[shared]
        for run in shared[np.unique(sums, return_index=True)[1]].tolist():
            yield [held[owner] for owner in sorted(owners[bounds[run] : bounds[run + 1]].tolist())]


def _pairs(holders: list[_Held], by_time: bool) -> Iterator[tuple[_Held, _Held]]:
    """The pairs from different tables; with `by_time`, less those where one ends before the other starts."""
    spans = [(each.source.times if by_time else None) or time_ranges.ALWAYS for each in holders]
    running: list[tuple[int, _Held]] = []
    for times, each in sorted(zip(spans, holders, strict=True), key=lambda pair: pair[0][0]):
        running = [(end, other) for end, other in running if end > times[0][0]]
        yield from ((other, each) for _, other in running if other.table != each.table)
        running.append((times[-1][1], each))


def _example(a: Source, b: Source) -> str:
    """The name of a file that both have, if one is known."""
    names = [source.name for source in (a, b) if source.name and (len(source.files) == 1 or a.name == b.name)]
    return f" ({names[0]!r})" if names else ""
