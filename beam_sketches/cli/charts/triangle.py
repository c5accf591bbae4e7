"""Retention: a row for each cohort, a column for each number of periods since, and the share that came back."""

from typing import Any

import matplotlib
import matplotlib.ticker
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from beam_sketches.cli.charts import parts
from beam_sketches.cli.report import Report
from beam_sketches.jit.kernels import Ints

MOST_GROUPS, MOST_PERIODS = 4, 120
_MOST_LABELLED = 20  # periods, past which a cell is too small for its number


def draw(axes: Axes, report: Report) -> str:
    starts, firsts, later = np.unique(report.starts("later"), return_index=True, return_inverse=True)
    skipped = max(len(starts) - MOST_PERIODS, 0)
    cohorts, size = starts.searchsorted(report.starts()), len(starts) - skipped
    names = [report.period_name(parts.value_at(report, "later", row)) for row in firsts[skipped:]]
    groups, ages = parts.groups_of(report, report.keys), later - cohorts
    shown, left_out = parts.largest(np.bincount(groups, parts.figures(report)[0] * (ages == 0)), MOST_GROUPS)
    is_shown = np.isin(groups, shown) & (cohorts >= skipped)
    shares = parts.figures(report, 1)
    top = max(shares[0, is_shown & (ages > 0)].max(initial=0), 0.01)  # A cohort's own period is always 100%.

    figure, side = axes.figure, 2 + 0.5 * size if size <= _MOST_LABELLED else 7
    across, down = min(len(shown), 2), -(-len(shown) // 2)
    parts.resize(axes, 1 + across * (side + 1.2), 0.6 + down * (0.7 * side + 0.6))
    axes.remove()
    for place, group in enumerate(shown):
        rows, panel = np.flatnonzero(is_shown & (groups == group)), figure.add_subplot(down, across, place + 1)
        image = _panel(panel, report[rows], cohorts[rows] - skipped, ages[rows], names, top)
        if report.keys:
            panel.set_title(parts.name_of(report, int((groups == group).argmax()), report.keys), size=10)
    percent = matplotlib.ticker.PercentFormatter(1)
    figure.colorbar(image, ax=figure.axes, label=report.measures[1].heading, shrink=0.6, format=percent)
    caption = parts.caption(
        report, "±", (shares[1, is_shown] < shares[2, is_shown]).any(), "hatched" * bool(report.partial)
    )
    if size > _MOST_LABELLED:
        caption = "hatched: partial period" * bool(report.partial)
    figure.supxlabel(caption, size=10)
    return ", and ".join(filter(None, [left_out, f"the last {size} periods of {len(starts):,}" * bool(skipped)]))


def _panel(axes: Axes, report: Report, cohorts: Ints, ages: Ints, names: list[str], top: float) -> Any:
    counts, (share, lower, upper), size = parts.figures(report), parts.figures(report, 1), len(names)
    cells = np.full((size, size), np.nan)
    cells[cohorts, ages] = np.where(ages > 0, share, -1)
    colors = matplotlib.colormaps["Blues"].with_extremes(under="0.92", bad="white")
    image = axes.imshow(cells, cmap=colors, vmin=0, vmax=top, aspect="auto")
    for row in np.flatnonzero(parts.is_partial(report, np.arange(len(report)))).tolist():
        corner = (ages[row] - 0.5, cohorts[row] - 0.5)
        axes.add_patch(Rectangle(corner, 1, 1, fill=False, hatch="//", edgecolor="0.65", linewidth=0))
    for row in range(len(report)) if size <= _MOST_LABELLED else ():
        error = max(upper[row] - share[row], share[row] - lower[row])
        text = f"{share[row]:.0%}" + f"\n± {error:.1%}" * bool(error)
        if not ages[row]:
            text = f"{'≈' * bool(counts[1, row] < counts[2, row])}{counts[0, row]:,.0f}"
        color = "white" if ages[row] and share[row] > 0.6 * top else "black"
        axes.text(ages[row], cohorts[row], text, ha="center", va="center", size=7, color=color)
    ticks = range(0, size, -(-size // _MOST_LABELLED))
    axes.set_xticks(ticks, [str(age or "size") for age in ticks])
    axes.set_yticks(ticks, [names[cohort] for cohort in ticks])
    axes.set_xlabel(f"{report.headings['period']}s later")
    return image
