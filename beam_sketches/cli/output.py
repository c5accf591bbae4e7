"""Printing a report: a table for people, CSV and JSON Lines for programs."""

import csv
import json
import math
from collections.abc import Iterator
from typing import Any, TextIO

from rich.cells import cell_len

from beam_sketches.cli.report import Line, Report
from beam_sketches.cli.request import FIGURES
from beam_sketches.cli.text import inert, label, spelled


def write_json(report: Report, out: TextIO) -> None:
    names = _names(report)
    for line in report.lines:
        out.write(json.dumps(dict(zip(names, map(_for_json, _values(report, line)), strict=True))) + "\n")


def write_csv(report: Report, out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(inert, _names(report)))
    writer.writerows(map(_for_csv, _values(report, line)) for line in report.lines)


def write_table(report: Report, out: TextIO) -> None:
    """Aligned columns. Nothing is cut or wrapped to fit, and the text is the same in a terminal and in a file."""
    contents = report.contents
    columns = [(name, False) for name in report.key_names]
    columns += [(contents.period.every, False)] if contents.period else []
    columns += [(", ".join(contents.item) or "item", False)] if report.has_items else []
    for measure in (report.measure, "Jaccard") if report.command == "overlap" else (report.measure,):
        columns += [(measure, True), (report.interval, False)]
    rows = [[label(name) for name, _ in columns], *(list(_cells(report, line)) for line in report.lines)]
    widths = [max(map(cell_len, cells)) for cells in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    for row in rows:
        cells = zip(row, widths, columns, strict=True)
        out.write("  ".join(_padded(cell, width, right) for cell, width, (_, right) in cells).rstrip() + "\n")


WRITERS = {"table": write_table, "csv": write_csv, "json": write_json}


def _names(report: Report) -> list[str]:
    names = [*report.key_names, *["period"] * bool(report.contents.period), *["item"] * report.has_items, *FIGURES]
    return [*names, "jaccard", "jaccard_lower", "jaccard_upper"] if report.command == "overlap" else names


def _values(report: Report, line: Line) -> list[Any]:
    period = [line.period] if line.period else []
    return [*line.key, *period, *[line.item] * report.has_items, *line.figure, *(line.jaccard or ())]


def _for_json(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(map(_for_json, value))
    if value is None or isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return spelled(value)


def _for_csv(value: Any) -> str:
    if isinstance(value, tuple):
        return inert(json.dumps(_for_json(value), ensure_ascii=False))
    if value is None:
        return ""
    return inert(spelled(value)) if isinstance(value, str | bytes) else spelled(value)


def _cells(report: Report, line: Line) -> Iterator[str]:
    yield from map(label, line.key)
    if line.period:
        yield report.period_name(line.period)
    if report.has_items:
        yield label(line.item)
    for figure, style in ((line.figure, ","), (line.jaccard, ".3f")):
        if figure:
            value, lower, upper = figure
            yield format(value, style)
            yield "exact" if lower == upper else f"{lower:{style}} to {upper:{style}}"


def _padded(cell: str, width: int, right: bool) -> str:
    space = " " * (width - cell_len(cell))
    return space + cell if right else cell + space
