"""Drawing a report. Each kind of chart is a module with a function `draw`, which a command names."""

import importlib
import warnings
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from beam_sketches.cli.report import Report
from beam_sketches.cli.text import label
from beam_sketches.errors import SketchError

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


def draw(report: Report, kind: str, path: str) -> list[str]:
    """Writes the image, and returns a note for whatever it could not show."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        figure = Figure(layout="constrained")
        axes = figure.add_subplot()
        left_out = importlib.import_module(f"{__name__}.{kind}").draw(axes, report) if len(report) else ""
        contents = report.contents
        by = f" by {', '.join(contents.key)}" if contents.key else ""
        items = f" of {', '.join(contents.item)}" if _has_items(report) and contents.item else ""
        part = f" ({left_out})" if left_out else "" if len(report) else " (no results)"
        figure.suptitle(label(f"{report.measures[0].heading}{items}{by}{part}"), x=0.01, ha="left", weight="bold")
        try:
            figure.savefig(path)
        except OSError as error:
            raise SketchError(f"Cannot write {path!r}: {error.strerror}. Choose another path.") from error
    notes = [f"The chart shows {left_out}."] if left_out else []
    if any("missing from" in str(warning.message) for warning in warned):
        notes.append("The chart's font lacks some characters. A .svg image shows them, in the viewer's fonts.")
    return notes


def _has_items(report: Report) -> bool:
    return "item" in report.headings and "item" not in report.keys
