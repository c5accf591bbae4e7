"""The transform that reads files as Arrow tables."""

import json
import threading
import uuid
import weakref
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam
import pyarrow as pa
from apache_beam.metrics import Metrics

from beam_sketches.files import File, Pattern, match_files
from beam_sketches.io import table_coder
from beam_sketches.readers.options import ReadOptions
from beam_sketches.readers.parts import Part
from beam_sketches.readers.reading import PART_BYTES, Kind, column_kinds, named_format, read_parts, split_file
from beam_sketches.transforms.staging import ship_to_workers

_MOST_FILES_TOGETHER = 500

# Beam pickles a DoFn even to run it in this process, so it finds its transform again by a token.
_BY_TOKEN: "weakref.WeakValueDictionary[str, ReadTables]" = weakref.WeakValueDictionary()
_PROGRESS_LOCK = threading.Lock()


class ReadTables(beam.PTransform):
    """Reads Parquet, CSV, TSV, JSON Lines and text files as Arrow tables of exactly the named columns.

    Files are matched and the first rows checked when the transform is made, so a wrong path or column
    raises `InputError` before anything runs. Workers raise it for what they find further on.

    Args:
        patterns: Paths, folders or globs, on any of Beam's file systems.
        columns: The columns to read; a dotted name reaches a nested field.
        part_bytes: About how much of the files a worker takes at a time.
        **options: The other fields of `ReadOptions`.

    Attributes:
        files: The matched files.
        kinds: The kind of item in each column that has any value.
        total_bytes: The stored size of the files.
        bytes_done: How much of that workers in this process have read. Any thread may poll it.
    """

    def __init__(
        self,
        patterns: Pattern | Iterable[Pattern],
        columns: Sequence[str],
        *,
        part_bytes: int = PART_BYTES,
        **options: Any,
    ) -> None:
        super().__init__()
        if part_bytes < 1:
            raise ValueError(f"part_bytes must be 1 or more, not {part_bytes}.")
        self.options = ReadOptions(columns, **options)
        self.files = match_files(patterns)
        for file in self.files:
            named_format(file, self.options)
        self.kinds = column_kinds(self.files, self.options)
        self.total_bytes = sum(file.size for file in self.files)
        self.bytes_done = 0
        self._part_bytes = part_bytes
        self._token = uuid.uuid4().hex
        _BY_TOKEN[self._token] = self

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        ship_to_workers(begin.pipeline)
        table_coder.use_for_tables()
        groups = list(_groups(self.files, self._part_bytes))
        # The list travels in the job, which Dataflow limits to 10 MB, so it is packed and passed once.
        packed = zlib.compress(json.dumps(groups).encode())
        work = begin | beam.Impulse() | "List" >> beam.FlatMap(_unpack, packed)
        if sum(file.size > self._part_bytes for file in self.files) > 1:  # splitting a file means opening it
            work |= "SpreadFiles" >> beam.Reshuffle()
        work |= "Split" >> beam.FlatMap(_split, self.options, self._part_bytes)
        if self.total_bytes > self._part_bytes or len(groups) > 1:
            work |= "Spread" >> beam.Reshuffle()
        return work | "Read" >> beam.ParDo(_ReadParts(self.options, self.kinds, self._token))

    def display_data(self) -> dict[str, Any]:
        return {
            "columns": ", ".join(self.options.columns),
            "files": len(self.files),
            "first": self.files[0].name,
        }


def _groups(files: list[File], part_bytes: int) -> Iterator[list[File]]:
    """Small files together, so that their rows can share tables, and each large file alone."""
    group: list[File] = []
    size = 0
    for file in files:
        if group and (size + file.size > part_bytes or len(group) == _MOST_FILES_TOGETHER):
            yield group
            group, size = [], 0
        group.append(file)
        size += file.size
    yield group


def _unpack(_: bytes, packed: bytes) -> Iterator[list[File]]:
    for group in json.loads(zlib.decompress(packed)):
        yield [File(*fields) for fields in group]


def _split(files: list[File], options: ReadOptions, part_bytes: int) -> list[list[Part]]:
    if len(files) > 1:
        return [[Part.whole(file) for file in files]]
    return [[part] for part in split_file(files[0], options, part_bytes)]


class _ReadParts(beam.DoFn):
    def __init__(self, options: ReadOptions, kinds: dict[str, Kind], token: str) -> None:
        self._options, self._kinds, self._token = options, kinds, token
        self._rows = Metrics.counter("beam_sketches", "rows_read")
        self._bytes = Metrics.counter("beam_sketches", "bytes_read")

    def process(self, parts: list[Part]) -> Iterator[pa.Table]:
        for table in read_parts(parts, self._options, kinds=self._kinds, on_progress=self._advance):
            self._rows.inc(table.num_rows)
            yield table

    def _advance(self, size: int) -> None:
        self._bytes.inc(size)
        if (transform := _BY_TOKEN.get(self._token)) is not None:
            with _PROGRESS_LOCK:
                transform.bytes_done += size
