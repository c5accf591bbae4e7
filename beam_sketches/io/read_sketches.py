"""The transforms that read sketch tables, as they are or rolled up."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam import typehints
from apache_beam.transforms.window import GlobalWindows
from apache_beam.utils.timestamp import Timestamp

from beam_sketches.core.spec import Spec
from beam_sketches.count_min.families import Family
from beam_sketches.files import Pattern
from beam_sketches.items.values import nanoseconds
from beam_sketches.periods.period import Period
from beam_sketches.tables.stored import StoredTables
from beam_sketches.tables.table import SketchTable
from beam_sketches.transforms import MergeSketches, ship_to_workers
from beam_sketches.transforms.calendar import windows_of


class ReadSketches(beam.PTransform):
    """Sketch tables -> `(key, sketch)` for each stored row, stamped with its period's start.

    The tables are opened when the transform is made, and `InputError` says if they must not be merged.

    Args:
        patterns: Paths, folders or globs. A table that is matched twice, or with a copy of it, is read once.
        key: The key columns to keep; by default all. One name gives plain keys, and a sequence gives tuples.
        family: The hash family, for Count-Min tables made with one of the caller's own.
        path_column: A name that stands in `key` for the file that a row is from.

    Attributes:
        contents: The `spec`, `key`, `item`, `weight`, `period` and `kinds` of what comes out.
        key_types: The Arrow type of each key column, from which `ToRows` takes its schema.
    """

    def __init__(
        self,
        patterns: Pattern | Iterable[Pattern],
        *,
        key: str | Sequence[str] | None = None,
        family: Family | None = None,
        path_column: str | None = None,
    ) -> None:
        super().__init__()
        self._stored = StoredTables(patterns, key=key, family=family, path_column=path_column, **self._roll_up)
        self.contents = self._stored.contents
        self.key_types = self._stored.key_types
        self._is_plain = isinstance(key, str) or (key is None and len(self.contents.key) == 1)

    def expand(self, begin: beam.pvalue.PBegin) -> Any:
        ship_to_workers(begin.pipeline)
        pairs = typehints.KV[Any, self.contents.spec.algorithm.sketch_type]
        return (
            begin
            | beam.Impulse()
            | "List" >> beam.FlatMap(_row_groups, self._stored)
            | "Spread" >> beam.Reshuffle()
            | "Read" >> beam.FlatMap(_read_group, self._stored, self._is_plain).with_output_types(pairs)
        )

    def display_data(self) -> dict[str, Any]:
        files = self._stored.files
        return {"first": files[0].name, "files": len(files), "spec": repr(self.contents.spec)}

    _roll_up: dict[str, Any] = {}  # noqa: RUF012


class RollUpSketches(ReadSketches):
    """Sketch tables -> one `(key, sketch)` for each key and each hour, day, week or month, in that window.

    Without `every`, all periods are merged. `timezone` is the tables' own by default. A roll-up that the stored
    periods cannot give, such as weeks to months, is refused. The other arguments are those of `ReadSketches`.
    """

    def __init__(
        self,
        patterns: Pattern | Iterable[Pattern],
        *,
        every: str | None = None,
        timezone: str | None = None,
        **options: Any,
    ) -> None:
        self._roll_up = {"roll_up": True, "every": every, "timezone": timezone}
        super().__init__(patterns, **options)

    def expand(self, begin: beam.pvalue.PBegin) -> Any:
        period = self.contents.period
        return merge_in_periods(super().expand(begin), self.contents.spec, period)


def merge_in_periods(pairs: Any, spec: Spec[Any], period: Period | None) -> Any:
    """`MergeSketches.PerKey` in each period, or over all if there is none."""
    if period:
        pairs |= "Window" >> beam.WindowInto(windows_of(period))
    return pairs | "Merge" >> MergeSketches.PerKey(spec)


def _row_groups(_: bytes, stored: StoredTables) -> list[tuple[int, int]]:
    return stored.row_groups()


def _read_group(place: Any, stored: StoredTables, is_plain: bool) -> Iterator[Any]:
    for key, start, sketch in SketchTable(stored.contents, stored.read(*place)):
        pair = key[0] if is_plain else key, sketch
        yield (
            pair if start is None else GlobalWindows.windowed_value(pair, Timestamp(micros=nanoseconds(start) // 1000))
        )
