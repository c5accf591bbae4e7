"""What all questions share: going through a table's rows, and the form of an answer."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from beam_sketches.core.spans import Spans
from beam_sketches.errors import SketchError
from beam_sketches.items import arrow
from beam_sketches.jit.threads import Threads
from beam_sketches.readers.parquet_format import PERIOD
from beam_sketches.tables.building import Watcher
from beam_sketches.tables.contents import Contents
from beam_sketches.tables.pieces import Piece, joined
from beam_sketches.tables.rows import SketchRows

FIGURES = ("estimate", "lower", "upper")


class Table(Protocol):
    """A `SketchTable`. A question asks for its rows last, so that one which it cannot answer needs no reading."""

    contents: Contents

    def rows(self, watch: Watcher | None = None) -> SketchRows: ...

    def pieces(self, whole_keys: bool = False) -> Sequence[Piece]: ...


def in_parts(parts: Sequence[Any], work: Callable[[Any], Sequence[Any]]) -> list[Any]:
    """Each column that `work` gives, joined over all the parts. There is at least one part."""
    columns = zip(*Threads(pa.cpu_count()).map(work, parts), strict=True)
    joins: dict[type, Any] = {Spans: Spans.concat, SketchRows: joined}
    return [joins.get(type(column[0]), np.concatenate)(column) for column in columns]


def in_pieces(pieces: Sequence[Piece], work: Callable[[SketchRows], Sequence[Any]]) -> list[Any]:
    """All the rows without their sketches, and then each column that `work` gives for them."""

    def with_labels(piece: Piece) -> tuple[Any, ...]:
        rows = piece()
        return dataclasses.replace(rows, sketches=Spans.repeated(b"", len(rows))), *work(rows)

    return in_parts(pieces, with_labels)


def periods(table: Table) -> Any:
    """The start of each row's period."""
    return in_pieces(table.pieces(), lambda rows: ())[0].starts


def with_an_empty_row(contents: Contents, sketches: Spans) -> Spans:
    """The sketches, and after them an empty one that stands for each key and period without a row."""
    return Spans.concat([sketches, Spans.of_bytes([contents.spec.merge([]).to_bytes()])])


def named(figures: Sequence[Any], names: Sequence[str] = FIGURES) -> dict[str, Any]:
    return dict(zip(names, figures, strict=True))


def times(contents: Contents, starts: Any) -> Any:
    """Starts of periods, in NumPy or in Arrow, as times in the table's zone."""
    assert contents.period
    return _as_arrow(starts).view(pa.timestamp("us", contents.period.timezone))


def answer(contents: Contents, labels: Mapping[str, Any], figures: Mapping[str, Any]) -> pa.Table:
    """The columns that say whose answer a row is, with the period in the table's zone, and then the figures."""
    require_own_names(labels, figures)
    columns = {name: _as_arrow(column) for name, column in {**labels, **figures}.items()}
    if contents.period and PERIOD in columns:
        columns[PERIOD] = times(contents, columns[PERIOD])
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def require_own_names(key: Iterable[str], added: Iterable[str]) -> None:
    if clash := set(key).intersection(added):
        raise SketchError(
            f"The key column {min(clash)!r} has the name of a column of the answer. "
            "Give it another, or read it with rename=."
        )


def _as_arrow(column: Any) -> Any:
    return arrow.from_numpy(column) if isinstance(column, np.ndarray) else column
