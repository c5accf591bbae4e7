"""The workers' answers as the rows that are printed and drawn, in an order that never varies."""

import datetime
import itertools
import math
import numbers
import zoneinfo
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from beam_sketches import wire
from beam_sketches.cli.answers import Answer, rounded
from beam_sketches.cli.request import Request
from beam_sketches.cli.text import spelled
from beam_sketches.errors import SketchError
from beam_sketches.io import match_files
from beam_sketches.items.values import UTC_EPOCH
from beam_sketches.tables.contents import Contents

MOST_PAIRS = 1_000_000


class Line(NamedTuple):
    """One result. For an overlap, `key` is the two groups' keys in turn. A figure is (estimate, lower, upper)."""

    key: tuple[Any, ...]
    period: datetime.datetime | None
    item: Any
    figure: tuple[int, int, int]
    jaccard: tuple[float, float, float] | None = None


class Report(NamedTuple):
    command: str
    contents: Contents
    confidence: float
    lines: list[Line]
    notes: list[str]

    @property
    def key_names(self) -> list[str]:
        sides = ("_a", "_b") if self.command == "overlap" else ("",)
        return [name + side for side in sides for name in self.contents.key]

    @property
    def has_items(self) -> bool:
        return self.command in ("top", "count")

    @property
    def measure(self) -> str:
        """What the figures are, in a word or two."""
        if self.has_items:
            return self.contents.weight or "count"
        return f"{'shared' if self.command == 'overlap' else 'distinct'} {', '.join(self.contents.item) or 'items'}"

    @property
    def interval(self) -> str:
        return "certain range" if self.command == "top" else f"{self.confidence * 100:g}% interval"

    def period_name(self, start: datetime.datetime) -> str:
        assert self.contents.period is not None
        if self.contents.period.every == "hour":
            return start.isoformat(" ", "minutes")
        return start.date().isoformat()[: 7 if self.contents.period.every == "month" else None]


def make_report(request: Request, contents: Contents, answers: list[Answer]) -> Report:
    answers = sorted(answers, key=lambda answer: (_order(answer.key), answer.start))
    notes = []
    if request.command == "overlap":
        lines = list(_pairs(request, contents, answers))
    elif request.command == "distinct":
        lines = [Line(key, _period(start, contents), None, figure) for key, start, figure in answers]
    else:
        if request.command == "top":
            notes = _doubts([answer.content for answer in answers], request.n)
            answers = [answer._replace(content=sorted(answer.content[0], key=_heaviest_first)) for answer in answers]
        lines = [Line(key, _period(start, contents), *found) for key, start, items in answers for found in items]
    return Report(request.command, contents, request.confidence, lines, notes)


def _order(value: Any) -> tuple[Any, ...]:
    """Numbers by value, also where they are text, so that month 10 follows month 9. Missing values go last."""
    if isinstance(value, tuple):
        return 2, tuple(map(_order, value))
    if isinstance(value, numbers.Real | Decimal):
        return 0, value, ""
    if isinstance(value, str) and value.isdecimal() and len(value) < 40:
        return 0, int(value), value
    return (3,) if value is None else (1, spelled(value))


def _heaviest_first(found: Any) -> Any:
    return -found[1][0], _order(found[0])


def _period(start: int | None, contents: Contents) -> datetime.datetime | None:
    if start is None or contents.period is None:
        return None
    local = (UTC_EPOCH + datetime.timedelta(microseconds=start)).astimezone(zoneinfo.ZoneInfo(contents.period.timezone))
    # With a plain offset, since Python takes the two hours that a zone repeats for equal.
    return local.astimezone(datetime.timezone(local.utcoffset() or datetime.timedelta()))


def _doubts(tops: list[Any], n: int) -> list[str]:
    unsure = [limit for items, limit in tops if limit and (len(items) < n or limit > min(f[1] for _, f in items))]
    if not unsure:
        return []
    return [f"Items that weigh up to {max(unsure):,} may be missing from this list. A larger --capacity lowers that."]


def _pairs(request: Request, contents: Contents, answers: list[Answer]) -> Iterator[Line]:
    """Each pair of groups in each period. A group without rows in a period is empty there."""
    parts: dict[Any, dict[Any, list[Any]]] = {answer.start: {} for answer in answers}
    groups = {key: [key] for key, _, _ in answers} if request.by else _files_of_arguments(request.files)
    if (pairs := math.comb(len(groups), 2) * len(parts)) > MOST_PAIRS:
        raise SketchError(f"The {len(groups):,} groups make {pairs:,} pairs to compare. Use a --by with fewer values.")
    for key, start, packed in answers:
        parts[start].setdefault(key, []).append(wire.unpack(packed))
    sketches = {
        (group, start): contents.spec.merge([sketch for key in keys for sketch in found.get(key, [])])
        for start, found in parts.items()
        for group, keys in groups.items()
    }
    for (a, b), start in itertools.product(itertools.combinations(groups, 2), sorted(parts)):
        ours, theirs = sketches[a, start], sketches[b, start]
        if not (ours.is_empty and theirs.is_empty):
            shared = rounded((ours & theirs).estimate(request.confidence))
            yield Line((*a, *b), _period(start, contents), None, shared, ours.jaccard(theirs, request.confidence))


def _files_of_arguments(patterns: list[str]) -> dict[Any, list[Any]]:
    names = {file.path: file.name for file in match_files(patterns)}
    return {
        (pattern,): [(names[file.path],) for file in match_files(pattern) if file.path in names] for pattern in patterns
    }
