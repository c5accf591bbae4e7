"""The types of sketch, by the names and numbers that stand for them in stored data.

A type's code is imported when it is first asked for, so this module imports none of it.
"""

import functools
import pkgutil
from typing import Any, NamedTuple

from beam_sketches.errors import CorruptSketch, SketchError


class SketchType(NamedTuple):
    """One type of sketch. Its name, number and magic are stored, so they never change.

    Attributes:
        name: Stands for it in sketch tables. Its spec and its sketch have this as their `type_name`.
        number: Stands for it in pickles and shuffles. Numbers from 128 to 255 are for types outside this package.
        magic: The first bytes of each of its stored sketches.
        algorithm: Where its `Algorithm` class is, as "module:Class".
        datasketches_family: The third byte of the sketches of DataSketches that it also reads.
    """

    name: str
    number: int
    magic: bytes
    algorithm: str
    datasketches_family: int | None = None


# Theta bytes have no magic, so bytes that no other type claims are read as those.
_THETA = SketchType("kmv", 0, b"", "beam_sketches.kmv.algorithm:KmvAlgorithm")
_BUILT_IN = (
    _THETA,
    SketchType("count_min", 1, b"BSCM", "beam_sketches.count_min.algorithm:CountMinAlgorithm"),
    SketchType("top_items", 2, b"BSTI", "beam_sketches.top_items.algorithm:TopItemsAlgorithm"),
    SketchType("kmv_sum", 3, b"BSKS", "beam_sketches.kmv_sum.algorithm:KmvSumAlgorithm", datasketches_family=9),
)
_BY_NAME: dict[str, SketchType] = {}
_BY_NUMBER: dict[int, SketchType] = {}
_BY_MAGIC: dict[bytes, SketchType] = {}
_BY_FAMILY: dict[bytes, SketchType] = {}
_resolve = functools.cache(pkgutil.resolve_name)


def register(new: SketchType) -> None:
    """Make a type of sketch known to transforms, sketch tables and `from_bytes`."""
    if not 0 <= new.number < 256 or (len(new.magic) != 4 and new is not _THETA):
        raise SketchError(f"A type of sketch needs a number from 0 to 255 and a magic of 4 bytes, unlike {new}.")
    for known in (_BY_NAME.get(new.name), _BY_NUMBER.get(new.number), _BY_MAGIC.get(new.magic)):
        if known not in (None, new):
            raise SketchError(f"{new} has the name, number or magic of {known}. Give it its own.")
    _BY_NAME[new.name] = _BY_NUMBER[new.number] = _BY_MAGIC[new.magic] = new
    if new.datasketches_family is not None:
        _BY_FAMILY[bytes([new.datasketches_family])] = new


def number_of(name: str) -> int:
    return _BY_NAME[name].number


def algorithm_named(name: str) -> Any:
    return _algorithm(_BY_NAME.get(name), repr(name))


def algorithm_numbered(number: int) -> Any:
    return _algorithm(_BY_NUMBER.get(number), number)


def algorithm_of(data: bytes) -> Any:
    """The algorithm that reads these stored bytes."""
    if len(data) < 4 and any(magic.startswith(data) for magic in _BY_MAGIC):
        raise CorruptSketch(f"truncated sketch: only {len(data)} bytes")
    return _resolve((_BY_MAGIC.get(data[:4]) or _BY_FAMILY.get(data[2:3], _THETA)).algorithm)


def _algorithm(found: SketchType | None, wanted: object) -> Any:
    if found is None:
        raise CorruptSketch(
            f"the sketch type {wanted} is newer than this version. Upgrade beam-sketches, or import the "
            "module that registers that type"
        )
    return _resolve(found.algorithm)


for _built_in in _BUILT_IN:
    register(_built_in)
