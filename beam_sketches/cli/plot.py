"""Drawing a report: bars with intervals, lines over periods, or the overlap matrix."""

import warnings
from collections import defaultdict
from typing import Any

import matplotlib
import matplotlib.dates
import matplotlib.ticker
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from beam_sketches.cli.report import Line, Report
from beam_sketches.cli.text import label
from beam_sketches.errors import SketchError
from beam_sketches.periods.period import Period

MOST_BARS, MOST_LINES, MOST_GROUPS = 40, 10, 12
_LONGEST_LABEL = 40
_STYLE: Any = {
    "text.parse_math": False,  # so that an item `$a$` stays text
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "grid.color": "0.9",
    "savefig.dpi": 130,
    "svg.fonttype": "none",
}


def draw(report: Report, path: str) -> list[str]:
    """Writes the image, and returns a note for whatever it could not show."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        figure = Figure(layout="constrained")
        axes = figure.add_subplot()
        kind = _lines if report.contents.period else _matrix if report.command == "overlap" else _bars
        shown, of = kind(axes, report) if report.lines else (0, 0)
        by = f" by {', '.join(report.contents.key)}" if report.contents.key else ""
        items = f" of {', '.join(report.contents.item)}" if report.has_items and report.contents.item else ""
        part = f" (the {shown} largest of {of:,})" if shown < of else "" if of else " (no results)"
        figure.suptitle(label(f"{report.measure}{items}{by}{part}"), x=0.01, ha="left", weight="bold")
        try:
            figure.savefig(path)
        except OSError as error:
            raise SketchError(f"Cannot write {path!r}: {error.strerror}. Choose another path.") from error
    notes = [f"The chart shows the {shown} largest of {of:,}."] if shown < of else []
    if any("missing from" in str(warning.message) for warning in warned):
        notes.append("The chart's font lacks some characters. A .svg image shows them, in the viewer's fonts.")
    return notes


def _name(report: Report, line: Line) -> str:
    if report.command == "overlap":
        return " & ".join(map(_short, _sides(line)))
    return _short((*line.key, *[line.item] * report.has_items) or report.measure)


def _short(value: Any) -> str:
    text, half = label(value), _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"


def _sides(line: Line) -> tuple[Any, Any]:
    return line.key[: len(line.key) // 2], line.key[len(line.key) // 2 :]


def _largest(sizes: dict[Any, int], most: int) -> list[Any]:
    """The keys with the largest sizes, in their own order."""
    kept = set(sorted(sizes, key=lambda key: -sizes[key])[:most])
    return [key for key in sizes if key in kept]


def _whole_numbers(axis: Any) -> None:
    axis.set_major_locator(matplotlib.ticker.MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axis.set_major_formatter("{x:,.0f}")


def _bars(axes: Axes, report: Report) -> tuple[int, int]:
    lines = [report.lines[i] for i in _largest({i: x.figure[0] for i, x in enumerate(report.lines)}, MOST_BARS)]
    value, lower, upper = np.array([line.figure for line in lines], float).T
    groups = list(dict.fromkeys(line.key for line in lines))
    colors = [f"C{groups.index(line.key) if report.has_items else 0}" for line in lines]
    rows, rough = np.arange(len(lines)), lower < upper
    axes.barh(rows, value, color=colors, alpha=0.75)
    spans = np.abs([value - lower, upper - value])[:, rough]
    axes.errorbar(value[rough], rows[rough], xerr=spans, fmt="none", ecolor="black", capsize=3)
    for row, line in enumerate(lines):
        text = f"{'≈ ' * bool(rough[row])}{line.figure[0]:,}"
        axes.annotate(text, (upper[row], row), xytext=(5, 0), textcoords="offset points", va="center", size=9)
    axes.set_yticks(rows, [_name(report, line) for line in lines])
    axes.set(ylim=(len(lines) - 0.4, -0.6), xlim=(0, 1.18 * max(upper.max(), 1)))
    axes.set_xlabel(f"whiskers: {report.interval}" if rough.any() else "all exact")
    axes.grid(axis="x")
    _whole_numbers(axes.xaxis)
    _resize(axes, 9, 1.4 + 0.3 * len(lines))
    return len(lines), len(report.lines)


def _lines(axes: Axes, report: Report) -> tuple[int, int]:
    series: dict[Any, list[Line]] = defaultdict(list)
    for line in report.lines:
        series[line.key, line.item].append(line)
    shown = _largest({name: sum(line.figure[0] for line in lines) for name, lines in series.items()}, MOST_LINES)
    period = report.contents.period
    assert period is not None
    periods, handles = period, []
    for name in shown:
        times, (value, lower, upper) = _with_gaps(series[name], periods)
        [handle] = axes.plot(times, value, marker="o", markersize=3 if len(times) < 100 else 1, linewidth=1.2)
        axes.fill_between(times, lower, upper, color=handle.get_color(), alpha=0.2, linewidth=0)
        if len(times) < 100:  # A point with no neighbour has no band.
            axes.vlines(times, lower, upper, color=handle.get_color(), alpha=0.4)
        handles.append(handle)
    if report.contents.key or report.has_items:
        names = [_name(report, series[name][0]) for name in shown]
        axes.legend(handles, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    starts = sorted({line.period for line in report.lines if line.period})
    if len(starts) <= 12:
        axes.set_xticks(np.array(starts), list(map(report.period_name, starts)), rotation=30, ha="right")
    else:
        locator = matplotlib.dates.AutoDateLocator(tz=period.timezone)  # type: ignore[no-untyped-call]
        formatter = matplotlib.dates.ConciseDateFormatter(locator, tz=period.timezone)  # type: ignore[no-untyped-call]
        axes.xaxis.set(major_locator=locator, major_formatter=formatter)
    is_rough = any(line.figure[1] < line.figure[2] for name in shown for line in series[name])
    axes.set_xlabel(f"{period}; {f'bands: {report.interval}' if is_rough else 'all exact'}")
    axes.set_ylim(0, 1.05 * max(1, *(line.figure[2] for name in shown for line in series[name])))
    axes.grid(axis="y")
    _whole_numbers(axes.yaxis)
    _resize(axes, 10, 5)
    return len(shown), len(series)


def _with_gaps(lines: list[Line], periods: Period) -> tuple[Any, Any]:
    """Times and figures, with NaN after a period whose next has no result, so that no line is drawn over it."""
    figures: list[Any] = []
    times, end = [], None
    for line in lines:
        assert line.period is not None
        start = round(line.period.timestamp()) * 10**6
        if end is not None and end < start:
            times.append(end)
            figures.append([np.nan] * 3)
        times.append(start)
        figures.append(line.figure)
        end = periods.span(start)[1]
    return np.array(times, "datetime64[us]"), np.array(figures, float).T


def _matrix(axes: Axes, report: Report) -> tuple[int, int]:
    pairs, sizes = {}, defaultdict[Any, int](int)
    for line in report.lines:
        a, b = _sides(line)
        pairs[a, b] = pairs[b, a] = line
        sizes[a] += line.figure[0]
        sizes[b] += line.figure[0]
    groups = _largest(sizes, MOST_GROUPS)
    shares = np.full((len(groups), len(groups)), np.nan)
    cells = {(i, j): pairs[a, b] for i, a in enumerate(groups) for j, b in enumerate(groups) if (a, b) in pairs}
    for cell, line in cells.items():
        shares[cell] = (line.jaccard or [np.nan])[0]
    top = max(np.nanmax(shares, initial=0), 0.01)
    image = axes.imshow(shares, cmap=matplotlib.colormaps["Blues"].with_extremes(bad="0.9"), vmin=0, vmax=top)
    for (i, j), line in cells.items():
        value, lower, upper = line.figure
        text = f"{value:,}" if lower == upper else f"≈ {value:,}\n± {max(upper - value, value - lower):,}"
        axes.text(j, i, text, ha="center", va="center", size=8, color="white" if shares[i, j] > 0.6 * top else "black")
    names = list(map(_short, groups))
    axes.set_xticks(range(len(groups)), names, rotation=30, ha="right")
    axes.set_yticks(range(len(groups)), names)
    is_rough = any(line.figure[1] < line.figure[2] for line in cells.values())
    axes.set_xlabel(f"±: {report.interval}" if is_rough else "all exact")
    axes.figure.colorbar(image, ax=axes, label="Jaccard", shrink=0.7)
    margin = 0.07 * max(map(len, names))
    _resize(axes, 3.5 + margin + 0.8 * len(groups), 2.2 + margin / 2 + 0.8 * len(groups))
    return len(groups), len(sizes)


def _resize(axes: Axes, width: float, height: float) -> None:
    assert isinstance(axes.figure, Figure)
    axes.figure.set_size_inches(width, height)
