"""Printing a report: a table for people, CSV and JSON Lines for programs."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from beam_sketches.cli.arranging import numbers_of
from beam_sketches.cli.cells import CSV, JSON, TABLE, Coded, Style, cells_of, integers
from beam_sketches.cli.report import Measure, Report
from beam_sketches.cli.text import label
from beam_sketches.core.spans import Spans, join_as
from beam_sketches.jit.kernels import Ints
from beam_sketches.jit.threads import Threads, run_ahead

ROWS_AT_A_TIME = 1 << 15
_BYTES_AT_A_TIME = 4 << 20


def json_text(report: Report) -> Iterator[str]:
    starts = [f"{', ' if i else '{'}{JSON.write(name)}: " for i, name in enumerate(report.columns)]
    return _records(report, JSON, starts, "}\n")


def csv_text(report: Report) -> Iterator[str]:
    yield ",".join(map(CSV.write, report.columns)) + "\n"
    yield from _records(report, CSV, ["," * bool(i) for i in range(len(report.columns))], "\n")


def table_text(report: Report) -> Iterator[str]:
    """Aligned columns. Nothing is cut or wrapped to fit, and the text is the same in a terminal and in a file."""
    jobs = [functools.partial(_label_column, report, name) for name in report.headings]
    for measure in report.measures:
        jobs += [functools.partial(column, report, measure) for column in (_figure_column, _interval_column)]
    columns = Threads(pa.cpu_count()).map(lambda job: job(), jobs)
    widest = [int(column.widths.max()) for column in columns]
    spaces = b" " * (max(widest) + 2)

    def lines(rows: slice) -> str:
        parts: list[Spans | str] = []
        for column, width in zip(columns, widest, strict=True):
            cells = column.cells[rows]
            space = Spans.repeated(spaces, len(cells)).part(0, width - column.widths[rows] + 2 * (not column.is_right))
            parts += [space, cells, "  "] if column.is_right else [cells, space]
        return _joined([*parts[:-1], "\n"], len(cells))

    yield lines(slice(0, 1))
    yield "  ".join("-" * width for width in widest) + "\n"
    yield from _in_parts(lines, 1, len(report) + 1, min(ROWS_AT_A_TIME, _BYTES_AT_A_TIME // sum(widest) + 1))


FORMATS = {"table": table_text, "csv": csv_text, "json": json_text}


def _records(report: Report, style: Style, starts: Sequence[str], end: str) -> Iterator[str]:
    """A line for each row, in which each cell follows its start."""
    coded = {name: cells_of(column, style) for name, column in report.columns.items() if isinstance(column, Coded)}

    def lines(rows: slice) -> str:
        cells = [coded[n][rows] if n in coded else cells_of(c[rows], style) for n, c in report.columns.items()]
        return _joined([*(part for pair in zip(starts, cells, strict=True) for part in pair), end], len(cells[0]))

    size = sum(coded.get(name, column).nbytes for name, column in report.columns.items())
    return _in_parts(lines, 0, len(report), min(ROWS_AT_A_TIME, _BYTES_AT_A_TIME * len(report) // (size + 1) + 1))


def _in_parts(lines: Callable[[slice], str], start: int, stop: int, step: int) -> Iterator[str]:
    jobs = (functools.partial(lines, slice(first, first + step)) for first in range(start, stop, step))
    return run_ahead(jobs, pa.cpu_count())


def _joined(parts: Sequence[Spans | str], rows: int) -> str:
    spans = [Spans.repeated(part.encode(), rows) if isinstance(part, str) else part for part in parts if part]
    return str(join_as(spans, np.uint8)[0].data, "utf-8")


class _Column(NamedTuple):
    """A column of the table for people. Its first cell is the heading."""

    cells: Spans
    widths: Ints
    is_right: bool


def _column(heading: str, cells: Spans, is_right: bool = False) -> _Column:
    cells = Spans.concat([Spans.of_bytes([label(heading).encode()]), cells])
    data, bounds = cells.packed(np.uint8)
    widths = cells.sizes.copy()
    if data.max() > 127:
        from rich.cells import cell_len

        rows = np.flatnonzero(np.maximum.reduceat(data, bounds[:-1]) > 127)  # No cell is empty.
        widths[rows] = [cell_len(cell.decode()) for cell in cells[rows]]
    return _Column(cells, widths, is_right)


def _label_column(report: Report, name: str) -> _Column:
    style = TABLE._replace(write=report.period_name) if name in report.periods else TABLE
    cells = cells_of(report.columns[name], style)
    if name in report.stand_ins:
        text, rows = report.stand_ins[name]
        cells = cells.with_rows(rows, Spans.repeated(text.encode(), int(rows.sum())))
    return _column(report.headings[name], cells)


def _figure_column(report: Report, measure: Measure) -> _Column:
    return _column(measure.heading, _figures(report.columns[measure.columns[0]], measure), is_right=True)


def _interval_column(report: Report, measure: Measure) -> _Column:
    lower, upper = (report.columns[name] for name in measure.columns[1:])
    rough = np.flatnonzero(numbers_of(lower) != numbers_of(upper))
    ranges = [_figures(lower, measure)[rough], Spans.repeated(b" to ", len(rough)), _figures(upper, measure)[rough]]
    return _column(report.interval, Spans.repeated(b"exact", len(report)).with_rows(rough, Spans.join(ranges)))


def _figures(column: Any, measure: Measure) -> Spans:
    if pa.types.is_int64(column.type):
        return integers(numbers_of(column), with_commas=True)
    return Coded.of(column).written(lambda figure: f"{figure:,.{measure.places}f}")
