"""A histogram: an upright bar for each bin, with those of several groups or periods side by side."""

import numpy as np
from matplotlib.axes import Axes

from beam_sketches.cli.charts import parts
from beam_sketches.cli.report import Report

MOST_SERIES = 6
_MOST_TICKS = 25


def draw(axes: Axes, report: Report) -> str:
    figures, series = parts.figures(report), parts.groups_of(report, [*report.keys, *report.periods])
    shown, left_out = parts.largest(np.bincount(series, figures[0]), MOST_SERIES)
    width, handles, names = 0.8 / len(shown), [], []
    for number, rows in enumerate(np.flatnonzero(series == each) for each in shown):
        value, lower, upper = figures[:, rows]
        places, rough = np.arange(len(rows)) + (number + 0.5) * width - 0.4, lower < upper
        hatch = "//" * bool(parts.is_partial(report, rows).any())
        handles.append(axes.bar(places, value, width, alpha=0.75, hatch=hatch, edgecolor="white", linewidth=0))
        spans = np.abs([value - lower, upper - value])[:, rough]
        axes.errorbar(places[rough], value[rough], yerr=spans, fmt="none", ecolor="black", capsize=2, linewidth=1)
        periods = [report.period_name(parts.value_at(report, name, rows[0])) for name in report.periods]
        names.append(", ".join([parts.name_of(report, rows[0], report.keys)] * bool(report.keys) + periods))
    if report.keys or report.periods:
        axes.legend(handles, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    ticks = range(0, len(rows), -(-len(rows) // _MOST_TICKS))
    slant = {"rotation": 30, "ha": "right"} if len(rows) > 8 else {}
    axes.set_xticks(ticks, [_bin_name(report, rows[tick]) for tick in ticks], **slant)  # type: ignore[arg-type]
    drawn = np.flatnonzero(np.isin(series, shown))
    is_rough, is_partial = (figures[1, drawn] < figures[2, drawn]).any(), parts.is_partial(report, drawn).any()
    caption = parts.caption(report, "whiskers", is_rough, "hatched" * bool(is_partial))
    axes.set_xlabel(f"{parts.short(report.headings['at_least'].removesuffix(' at least'))} of each; {caption}")
    axes.grid(axis="y")
    parts.whole_numbers(axes.yaxis)
    parts.resize(axes, 9, 5)
    return left_out


def _bin_name(report: Report, row: int) -> str:
    start, end = (parts.value_at(report, name, row) for name in ("at_least", "below"))
    if isinstance(end, str):
        return f"{start:,} or more"
    if report.contents.spec.algorithm.weighing.decimals or not (isinstance(start, int) and isinstance(end, int)):
        return f"{start:,} to < {end:,}"
    return f"{start:,}" if end == start + 1 else f"{start:,} to {end - 1:,}"
