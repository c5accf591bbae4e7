"""Finding a requested column among those that a file has."""

import unicodedata
from collections.abc import Mapping, Sequence

from beam_sketches.errors import InputError, shown
from beam_sketches.files import File


def positions_of(name: str, present: Sequence[str]) -> list[int]:
    """Where `name` is: exactly, or else in another case or with spaces around it.

    >>> positions_of("user", ["page", " User"]), positions_of("id", ["ID", "id"])
    ([1], [1])
    """
    exact = [i for i, other in enumerate(present) if other == name]
    return exact or [i for i, other in enumerate(present) if loose(other) == loose(name)]


def position_of(name: str, present: Sequence[str], file: File) -> int:
    """Where `name` is. It is an error if no column, or more than one, has it."""
    found = positions_of(name, present)
    if not found:
        choice = f"Choose from {shown(list(present))}." if present else "It has none to choose from."
        raise InputError(f"{file.name!r} has no column {name!r}. {choice}")
    if len(found) > 1:
        raise InputError(
            f"{file.name!r} has {len(found)} columns that could be {name!r}: "
            f"{shown([present[i] for i in found])}. Spell one exactly, or rename the others."
        )
    return found[0]


def renamed(names: Sequence[str], rename: Mapping[str, str]) -> list[str]:
    """The names, with new ones for those that `rename` lists. The fields of a struct go with it.

    >>> renamed(["Customer_ID", "geo.city", "page"], {"customer_id": "user", "geo": "place"})
    ['user', 'place.city', 'page']
    """
    result = list(names)
    for old, new in sorted(rename.items(), key=lambda pair: len(pair[0])):
        depth = old.count(".") + 1
        for i in positions_of(old, [".".join(name.split(".")[:depth]) for name in names]):
            result[i] = ".".join([new, *names[i].split(".")[depth:]])
    return result


def same_names(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    """Whether two lists name the same columns, whatever the case."""
    return list(map(loose, ours)) == list(map(loose, theirs))


def loose(name: str) -> str:
    """A name without what does not tell it from another: its case, and the spaces around it."""
    return unicodedata.normalize("NFC", name.strip()).casefold()
