"""An answer as it is printed and drawn: its columns, their headings, and figures in whole numbers."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import decimal
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from beam_sketches.cli.answers import numbers_of
from beam_sketches.cli.cells import Coded
from beam_sketches.core.numbering import Numbering
from beam_sketches.items import arrow
from beam_sketches.tables.contents import Contents
from beam_sketches.tables.questions import FIGURES


class Measure(NamedTuple):
    """A figure with its interval: its heading, and the names of its three columns."""

    heading: str
    columns: Sequence[str]
    is_share: bool = False


@dataclasses.dataclass(frozen=True)
class Report:
    """The results of a command.

    Attributes:
        contents: What the table held.
        columns: All the columns, as Arrow arrays or `Coded`, under the names that JSON and CSV give them.
        headings: The heading of each column that says whose figures a row has.
        keys: Those of them that name a group.
        periods: Those of them that hold the start of a period.
        measures: The other columns.
        interval: The heading of an interval.
        notes: Lines for standard error.
    """

    contents: Contents
    columns: dict[str, Any]
    headings: dict[str, str]
    keys: Sequence[str]
    periods: Sequence[str]
    measures: Sequence[Measure]
    interval: str
    notes: list[str] = dataclasses.field(default_factory=list)

    @classmethod
    def of(
        cls, contents: Contents, rows: pa.Table, measure: str, interval: str, item: str | None = None, share: str = ""
    ) -> Report:
        """The report of an answer. `measure`, `item` and `share` are the headings of its figures, items and shares."""
        names, period = rows.column_names, contents.period
        first = names.index(FIGURES[0])
        labels, shares = names[:first], names[first + len(FIGURES) :]
        keys = [name for name in labels if name in contents.key or name[:-2] in contents.key]
        periods = [name for name in labels if name not in keys and name != "item" and _holds_times(rows[name])]
        columns = {name: arrow.flat(rows[name]) for name in names}
        columns |= {name: _shortest_numbers(columns[name]) for name in keys}
        columns |= {name: _local_times(columns[name], contents) for name in periods}
        columns |= dict(zip(FIGURES, _whole_numbers([columns[name] for name in FIGURES]), strict=True))
        headings = {name: name for name in labels}
        headings |= ({"period": period.every} if period else {}) | ({"item": item} if item else {})
        measures = [Measure(measure, FIGURES), *[Measure(share, shares, is_share=True)] * bool(shares)]
        return cls(contents, columns, headings, keys, periods, measures, interval)

    def __len__(self) -> int:
        return len(self.columns[FIGURES[0]])

    def with_values(self, name: str, values: Sequence[Any]) -> Report:
        """The same report, with these values in place of the numbers in a column."""
        return dataclasses.replace(self, columns=self.columns | {name: Coded(values, numbers_of(self.columns[name]))})

    def period_name(self, start: datetime.datetime) -> str:
        """A period as people write it."""
        assert self.contents.period is not None
        day = start.date().isoformat()
        names = {"month": day[:7], "quarter": f"{day[:4]}-Q{(start.month + 2) // 3}", "year": day[:4]}
        return (names | {"hour": start.isoformat(" ", "minutes")}).get(self.contents.period.every, day)


def _holds_times(column: Any) -> bool:
    return bool(pa.types.is_timestamp(column.type))


def _shortest_numbers(key: Any) -> Any:
    """A group is named by its value, whatever the column's type: 2.0 is 2, and the decimal 1.50 is 1.5."""
    if not (pa.types.is_floating(key.type) or pa.types.is_decimal(key.type)):
        return key
    with contextlib.suppress(pa.ArrowInvalid):
        return key.cast(pa.int64())
    coded = Coded.of(key)
    return Coded(list(map(_shortest, coded.values)), coded.codes)


def _shortest(number: Any) -> Any:
    if number is None or not math.isfinite(number):
        return number
    if number == int(number):
        return int(number)
    return number.normalize(decimal.Context(prec=decimal.MAX_PREC)) if isinstance(number, decimal.Decimal) else number


def _local_times(column: Any, contents: Contents) -> Coded:
    assert contents.period is not None
    numbering = Numbering()
    codes = numbering.of_words(numbers_of(column).view(np.uint64))
    return Coded(list(map(contents.period.local, numbering.words().view(np.int64).tolist())), codes)


def _whole_numbers(figure: list[Any]) -> list[Any]:
    """Estimated counts, rounded. The interval only widens, so an estimate never comes to look exact."""
    if not pa.types.is_floating(figure[0].type):
        return figure
    rounded = (how(numbers_of(column)) for how, column in zip((np.rint, np.floor, np.ceil), figure, strict=True))
    return [arrow.from_numpy(column.astype(np.int64)) for column in rounded]
