"""A bar for each row, with its interval."""

import numpy as np
from matplotlib.axes import Axes

from beam_sketches.cli.charts import parts
from beam_sketches.cli.report import Report

MOST_BARS = 40


def draw(axes: Axes, report: Report) -> str:
    figures, names = parts.figures(report), parts.series_columns(report)
    rows, left_out = parts.largest(np.abs(figures[0]), MOST_BARS)
    value, lower, upper = figures[:, rows]
    groups = parts.groups_of(report, report.keys if "item" in names[len(report.keys) :] else [])[rows]
    places, rough = np.arange(len(rows)), lower < upper
    colors, partial = [f"C{i}" for i in np.unique(groups, return_inverse=True)[1]], parts.is_partial(report, rows)
    axes.barh(places, value, color=colors, alpha=0.75, hatch=["//" * bool(each) for each in partial], edgecolor="white")
    spans = np.abs([value - lower, upper - value])[:, rough]
    axes.errorbar(value[rough], places[rough], xerr=spans, fmt="none", ecolor="black", capsize=3)
    for place, row in enumerate(rows):
        text = f"{'≈ ' * bool(rough[place])}{parts.value_at(report, 'estimate', row):,.{report.measures[0].places}f}"
        axes.annotate(text, (max(upper[place], 0), place), (5, 0), textcoords="offset points", va="center", size=9)
    axes.set_yticks(places, [parts.name_of(report, row, names) for row in rows])
    left, right = min(lower.min(), 0), max(upper.max(), 1)
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlim=(1.05 * left, right + 0.18 * (right - left)))
    axes.set_xlabel(parts.caption(report, "whiskers", rough.any(), "hatched" * bool(partial.any())))
    axes.grid(axis="x")
    parts.whole_numbers(axes.xaxis)
    parts.resize(axes, 9, 1.4 + 0.3 * len(rows))
    return left_out
