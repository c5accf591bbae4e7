"""The rises and falls of the last whole period, as bars. The items differ by period, so lines would not do."""

import numpy as np
from matplotlib.axes import Axes

from beam_sketches.cli.charts import bars, parts
from beam_sketches.cli.report import Report


def draw(axes: Axes, report: Report) -> str:
    starts = report.starts()
    whole = starts[~np.isin(starts, report.partial)]
    last = report[np.flatnonzero(starts == (whole if len(whole) else starts).max())]
    left_out = bars.draw(axes, last)
    axes.axvline(0, color="black", linewidth=0.8)
    period = f"{report.headings['period']} {report.period_name(parts.value_at(last, 'period', 0))}"
    axes.set_title(f"The {period} against the one before", size=10)
    return ", and ".join(filter(None, [f"only the {period}" * (len(last) < len(report)), left_out]))
