"""What the charts have in common."""

from collections.abc import Sequence
from typing import Any

import matplotlib.ticker
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from beam_sketches.cli.arranging import numbers_of
from beam_sketches.cli.cells import JSON, Coded, cells_of
from beam_sketches.cli.report import Report
from beam_sketches.cli.text import label
from beam_sketches.core.numbering import Numbering
from beam_sketches.core.spans import Spans
from beam_sketches.jit.kernels import Floats, Ints, Mask
from beam_sketches.tables.questions.subtotals import LEVEL

_LONGEST_LABEL = 40


def figures(report: Report, measure: int = 0) -> Floats:
    """Three rows: the estimates, and the lower and upper ends of their intervals."""
    return np.array([numbers_of(report.columns[name]) for name in report.measures[measure].columns], float)


def value_at(report: Report, name: str, row: int) -> Any:
    if name in report.stand_ins and report.stand_ins[name][1][row]:
        return report.stand_ins[name][0]
    cell = Coded.of(report.columns[name][row : row + 1])
    return cell.values[cell.codes[0]]


def groups_of(report: Report, *sides: Sequence[str]) -> Ints:
    """A number for each distinct row of some columns, in order of appearance. Further sides follow the first."""
    gap, texts = Spans.repeated(b",", len(report)), []
    for names in sides:
        texts.append(Spans.join([gap, *(x for name in names for x in (cells_of(report.columns[name], JSON), gap))]))
    _, firsts, numbers = np.unique(Numbering().of_text(Spans.concat(texts)), return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[numbers]


def series_columns(report: Report) -> list[str]:
    """The columns that tell one line or bar from another."""
    return [name for name in report.headings if name not in report.periods]


def is_partial(report: Report, rows: Ints) -> Mask:
    """Which of these rows are about a period that the data covers only in part."""
    found = np.zeros(len(rows), np.bool_)
    for name in report.periods:
        found |= np.isin(report.starts(name)[rows], report.partial)
    return found


def name_of(report: Report, row: int, names: Sequence[str]) -> str:
    """A row's values in these columns, for an axis or a legend."""
    if len(names) == 2 * len(report.contents.key) > 0 and list(names) == list(report.keys):  # a pair of groups
        return " & ".join(name_of(report, row, side) for side in sides_of(report))
    names = [name for name in names if name != LEVEL or name in report.keys]
    return short(tuple(value_at(report, name, row) for name in names) or report.measures[0].heading)


def sides_of(report: Report) -> tuple[Sequence[str], Sequence[str]]:
    """The key columns of the two groups of a pair."""
    return report.keys[: len(report.keys) // 2], report.keys[len(report.keys) // 2 :]


def short(value: Any) -> str:
    text, half = label(value), _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"


def largest(sizes: NDArray[Any], most: int) -> tuple[Ints, str]:
    """The places of the largest sizes, in their own order, and what to say if those are not all."""
    kept = np.sort(np.argsort(-sizes, kind="stable")[:most])
    return kept, f"the {most} largest of {len(sizes):,}" if most < len(sizes) else ""


def whole_numbers(axis: Any) -> None:
    axis.set_major_locator(matplotlib.ticker.MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axis.set_major_formatter("{x:,.0f}")


def caption(report: Report, marks: str, is_rough: Any, partial: str = "") -> str:
    """What the marks for intervals stand for, and how partial periods are drawn if any is."""
    return (f"{marks}: {report.interval}" if is_rough else "all exact") + f"; {partial}: partial period" * bool(partial)


def resize(axes: Axes, width: float, height: float) -> None:
    assert isinstance(axes.figure, Figure)
    axes.figure.set_size_inches(width, height)
