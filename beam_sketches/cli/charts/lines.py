"""A line over the periods for each group or item, with its interval as a band."""

import datetime
from typing import Any

import matplotlib.dates
import numpy as np
from matplotlib.axes import Axes

from beam_sketches.cli.charts import parts
from beam_sketches.cli.report import Report
from beam_sketches.jit.kernels import Floats, Ints
from beam_sketches.periods.period import Period

MOST_LINES = 10


def draw(axes: Axes, report: Report) -> str:
    period, periods = report.contents.period, report.columns["period"]
    assert period is not None
    figures, names = parts.figures(report), parts.series_columns(report)
    starts, series = report.starts(), parts.groups_of(report, names)
    shown, left_out = parts.largest(np.bincount(series, np.abs(figures[0])), MOST_LINES)
    lines = [np.flatnonzero(series == number) for number in shown]
    handles = [_line(axes, starts[rows], figures[:, rows], period, report.partial) for rows in lines]
    if names:
        labels = [parts.name_of(report, rows[0], names) for rows in lines]
        axes.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    if len(periods.values) <= 12:
        ticks = np.array([start.astimezone(datetime.UTC) for start in periods.values])
        axes.set_xticks(ticks, list(map(report.period_name, periods.values)), rotation=30, ha="right")
    else:
        locator = matplotlib.dates.AutoDateLocator(tz=period.timezone)  # type: ignore[no-untyped-call]
        formatter = matplotlib.dates.ConciseDateFormatter(locator, tz=period.timezone)  # type: ignore[no-untyped-call]
        axes.xaxis.set(major_locator=locator, major_formatter=formatter)
    _, lower, upper = figures[:, np.concatenate(lines)]
    caption = parts.caption(report, "bands", (lower < upper).any(), "hollow" * bool(report.partial))
    axes.set_xlabel(f"{period}; {caption}")
    axes.set_ylim(1.05 * min(0, lower.min()), 1.05 * max(1, upper.max()))
    axes.grid(axis="y")
    parts.whole_numbers(axes.yaxis)
    parts.resize(axes, 10, 5)
    return left_out


def _line(axes: Axes, starts: Ints, figures: Floats, period: Period, partial: list[int]) -> Any:
    # NaN after a period whose next has no result keeps a line from being drawn over that.
    ends = np.array([period.span(start)[1] for start in starts.tolist()])
    gaps = np.flatnonzero(ends[:-1] < starts[1:])
    times = np.insert(starts, gaps + 1, ends[gaps]).astype("datetime64[us]")
    value, lower, upper = np.insert(figures, gaps + 1, np.nan, axis=1)
    is_partial = np.insert(np.isin(starts, partial), gaps + 1, False)
    whole = np.where(is_partial, np.nan, value)
    [handle] = axes.plot(times, whole, marker="o", markersize=3 if len(times) < 100 else 1, linewidth=1.2)
    for point in np.flatnonzero(is_partial):
        near, color = slice(max(point - 1, 0), point + 2), handle.get_color()
        axes.plot(times[near], value[near], ":", color=color, linewidth=1)
        axes.plot(times[point], value[point], "o", color=color, markerfacecolor="white", markersize=5)
    axes.fill_between(times, lower, upper, ~is_partial, color=handle.get_color(), alpha=0.2, linewidth=0)
    if len(times) < 100:  # A point with no neighbour has no band.
        axes.vlines(times, lower, upper, color=handle.get_color(), alpha=0.4)
    return handle
