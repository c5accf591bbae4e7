"""Reading `--of` as the kind of item that the sketches hold."""

import contextlib
import csv
import datetime
import decimal
import itertools
import os
import re
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np

from beam_sketches.errors import SketchError
from beam_sketches.items import kinds
from beam_sketches.tables.contents import Contents


def readings(text: str, contents: Contents) -> list[Any]:
    """The items that this text can mean, the likeliest first.

    There are several only for a fraction, since a column may hold 0.1 as a decimal or as either size of float, and
    for sketches of mixed kinds.
    """
    labels = [label.rpartition(" ") for label in contents.kinds]
    size = next((int(count) for count, _, word in labels if word == "parts" and count.isdigit()), 0)
    size = size or (len(contents.item) if len(contents.item) > 1 else 0)
    if not size:
        return _readings(text, contents.kinds)
    parts = next(csv.reader([text]))
    if len(parts) != size:
        raise SketchError(f"--of {text!r} has {len(parts)} parts, but an item has {size}. Put commas between them.")
    choices = [
        _readings(part, {kind for place, _, kind in labels if place == f"{i + 1}/{size}"}) if part else [None]
        for i, part in enumerate(parts)
    ]
    return list(itertools.product(*choices))


def _readings(text: str, held: set[str] | kinds.Kinds) -> list[Any]:
    known = [kind for kind in _READERS if kind in held] or [kinds.TEXT]
    found = []
    for kind in known:
        with contextlib.suppress(ValueError, ArithmeticError):
            found += _READERS[kind][0](text)
    if not found:
        raise SketchError(
            f"--of {text!r} is not a {known[0]}, as the items are. Write it as in {_READERS[known[0]][1]}."
        )
    return found


def _text(text: str) -> list[Any]:
    return [text if text.isprintable() else os.fsencode(text)]


def _number(text: str) -> list[Any]:
    if text.lower() in ("true", "false"):
        return [text.lower() == "true"]
    with contextlib.suppress(ValueError):
        return [int(text)]
    exact = decimal.Decimal(text)
    if exact.is_nan():
        raise ValueError(text)
    with np.errstate(over="raise"), contextlib.suppress(FloatingPointError):
        return [float(text), exact, float(np.float32(text))]
    return [float(text), exact]


def _time(text: str, has_zone: bool) -> list[Any]:
    time = datetime.datetime.fromisoformat(text)
    return [time] if (time.tzinfo is not None) == has_zone else []


def _time_of_day(text: str) -> list[Any]:
    time = datetime.time.fromisoformat(text)
    return [] if time.tzinfo else [time]


def _duration(text: str) -> list[Any]:
    if not (parts := re.fullmatch(r"(-?)(\d+):(\d\d):(\d\d(?:\.\d{1,6})?)", text)):
        return []
    length = datetime.timedelta(hours=int(parts[2]), minutes=int(parts[3]), seconds=float(parts[4]))
    return [-length if parts[1] else length]


_READERS: dict[str, tuple[Callable[[str], list[Any]], str]] = {
    kinds.NUMBER: (_number, "42"),
    kinds.DATE: (lambda text: [datetime.date.fromisoformat(text)], "2024-03-01"),
    kinds.DATETIME: (lambda text: _time(text, has_zone=False), "2024-03-01T10:00:00"),
    kinds.INSTANT: (lambda text: _time(text, has_zone=True), "2024-03-01T10:00:00Z"),
    kinds.TIME: (_time_of_day, "10:00:00"),
    kinds.DURATION: (_duration, "36:00:00"),
    kinds.UUID: (lambda text: [uuid.UUID(text)], str(uuid.UUID(int=1))),
    kinds.TEXT: (_text, "any text"),
}
