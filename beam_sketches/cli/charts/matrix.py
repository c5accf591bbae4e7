"""What each pair of groups shares, coloured by their Jaccard index."""

import matplotlib
import numpy as np
from matplotlib.axes import Axes

from beam_sketches.cli.charts import parts
from beam_sketches.cli.report import Report

MOST_GROUPS = 12


def draw(axes: Axes, report: Report) -> str:
    figures, jaccard, sides = parts.figures(report), parts.figures(report, 1)[0], parts.sides_of(report)
    groups = parts.groups_of(report, *sides)
    shown, left_out = parts.largest(np.bincount(groups, np.tile(figures[0], 2)), MOST_GROUPS)
    rows = np.flatnonzero(np.isin(groups, shown).reshape(2, -1).all(axis=0))
    a, b = shown.searchsorted(groups.reshape(2, -1)[:, rows])
    shares = np.full((len(shown), len(shown)), np.nan)
    shares[a, b] = shares[b, a] = jaccard[rows]
    top = max(np.nanmax(shares, initial=0), 0.01)
    image = axes.imshow(shares, cmap=matplotlib.colormaps["Blues"].with_extremes(bad="0.9"), vmin=0, vmax=top)
    for i, j, row in zip((*a, *b), (*b, *a), (*rows, *rows), strict=True):
        value, lower, upper = figures[:, row]
        text = f"{value:,.0f}" if lower == upper else f"≈ {value:,.0f}\n± {max(upper - value, value - lower):,.0f}"
        axes.text(j, i, text, ha="center", va="center", size=8, color="white" if shares[i, j] > 0.6 * top else "black")
    firsts = (divmod(int((groups == group).argmax()), len(report)) for group in shown)
    names = [parts.name_of(report, row, sides[side]) for side, row in firsts]
    axes.set_xticks(range(len(shown)), names, rotation=30, ha="right")
    axes.set_yticks(range(len(shown)), names)
    axes.set_xlabel(parts.caption(report, "±", (figures[1, rows] < figures[2, rows]).any()))
    axes.figure.colorbar(image, ax=axes, label=report.measures[1].heading, shrink=0.7)
    margin = 0.07 * max(map(len, names))
    parts.resize(axes, 3.5 + margin + 0.8 * len(shown), 2.2 + margin / 2 + 0.8 * len(shown))
    return left_out
