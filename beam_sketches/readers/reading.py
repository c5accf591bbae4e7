"""From files to tables without a pipeline: split a file, read parts, and learn the columns' kinds."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby, islice, pairwise
from typing import NamedTuple

import pyarrow as pa

from beam_sketches.errors import InputError, shown
from beam_sketches.files import File, is_local, reading
from beam_sketches.jit.threads import run_ahead
from beam_sketches.readers import archives, csv_format, jsonl_format, parquet_format, text_format
from beam_sketches.readers.blocks import line_starts
from beam_sketches.readers.conversion import Rows, rows_of, table_of
from beam_sketches.readers.kinds import Kind, first_value, in_known_kinds, lines_among_tables, note_kinds
from beam_sketches.readers.layout import required_columns
from beam_sketches.readers.options import FORMATS, ReadOptions
from beam_sketches.readers.parts import Part, Piece, decode_all
from beam_sketches.readers.skipping import select_files, skips_partition

__all__ = [
    "PART_BYTES",
    "Kind",
    "column_kinds",
    "first_rows",
    "named_format",
    "read_parts",
    "select_files",
    "split_file",
    "warn_of_no_rows",
]

PART_BYTES = 256 << 20
TABLE_ROWS = 1 << 18
TABLE_BYTES = 32 << 20
_MOST_THREADS = 8
_SMALL_TEXT_BYTES = 64 << 10
_SMALL_REMOTE_BYTES = 4 << 20
_MOST_FILES_TOGETHER = 128

_PIECES: dict[str, Callable[[Part, ReadOptions], Iterator[Piece]]] = {
    "parquet": parquet_format.pieces,
    "csv": csv_format.pieces,
    "tsv": partial(csv_format.pieces, separator="\t"),
    "jsonl": jsonl_format.pieces,
    "text": text_format.pieces,
}
_log = logging.getLogger(__name__)


class _Task(NamedTuple):
    """A piece to decode, with its file, that file's format, and the stored bytes that it stands for."""

    piece: Piece
    file: File
    format: str
    size: int

    @property
    def is_small_text(self) -> bool:
        """Whether its file is text that is small once it is decoded, which shows only if it is not compressed."""
        return self.file.size < _SMALL_TEXT_BYTES and self.format != "parquet" and not self.file.compression


class _Decoded(NamedTuple):
    """A task's rows before the condition and the conversions, and after."""

    task: _Task
    rows: Rows
    table: pa.Table


def named_format(file: File, options: ReadOptions) -> str:
    """The format that the options give, or else the file's name."""
    format = options.format or file.format
    if format is None and file.compression == "zip":
        with reading(file):
            format = archives.member_format(file)
    if format is None:
        raise InputError(
            f"The name {file.name!r} does not tell its format. Rename it, unpack it if it is an archive, "
            f"or give the format with format=: {', '.join(FORMATS)}."
        )
    return format


def split_file(file: File, options: ReadOptions, part_bytes: int = PART_BYTES) -> list[Part]:
    """Parts of about `part_bytes` that together hold each row once.

    A compressed text file stays whole. So does CSV: only its start tells whether a line is inside quotes.
    """
    starts = []
    if file.size > part_bytes and _is_read(file, options):
        with reading(file):
            format = _format(file, options)
            if format == "parquet":
                starts = parquet_format.row_group_starts(file)
            elif format in ("jsonl", "text"):
                starts = line_starts(file, options.encoding, part_bytes)
    bounds = [0]
    for start in starts:
        if start // part_bytes > bounds[-1] // part_bytes and start < file.size:
            bounds.append(start)
    return [Part(file, start, stop) for start, stop in pairwise([*bounds, file.size])]


def column_kinds(files: Sequence[File], options: ReadOptions) -> dict[str, Kind]:
    """The kind of each column that has a value, from reading until all have one: mostly one block.

    This raises what `read_parts` would for those rows, for files that do not go together, and for a JSON field that no
    line has. It warns if the files have no rows, or none has an optional column.
    """
    wanted = [file for file in files if _is_read(file, options)]
    _require_one_sort(wanted, options)
    kinds: dict[str, Kind] = {}
    unseen, lacked, has_rows = set(options.needed), set(options.needed), False
    for file in wanted:
        for task in _tasks(Part.whole(file, glance=True), options):
            rows = _decode([task], options)[0].rows
            note_kinds(rows, task.format == "text", kinds, options)
            absent = {name for name, column in rows.columns.items() if column.type == pa.null()}
            unseen -= {name for name in unseen if first_value(rows.columns[name]) >= 0}
            lacked, has_rows = lacked & absent, has_rows or rows.length > 0
            if task.format != "jsonl":
                unseen &= set(options.columns)  # Other formats say at once whether the condition's columns exist.
            if not unseen or (task.format != "jsonl" and unseen <= absent):
                break
        if not unseen:
            break
    for file in [file for file in wanted if unseen and named_format(file, options) == "jsonl"][:1]:
        for name in required_columns(file, options):
            if name in unseen and (problem := jsonl_format.lacks_field(name, file, options)):
                raise InputError(f"{problem} Choose from those.")
    if not has_rows and any(not skips_partition(file.partition, options) for file in files):
        _log.warning("There are no rows in %s.", repr(files[0].name) if len(files) == 1 else "any of the files")
    for name in filter(options.is_optional, sorted(lacked & unseen) if has_rows else ()):
        _log.warning("No file has a value in the optional column %r. Check its name.", name)
    return {name: kinds[name] for name in options.columns if name in kinds}


def first_rows(file: File, options: ReadOptions) -> pa.Table | None:
    """The rows of a file's first block that meet the condition, or None if it has no block to read."""
    return next((_decode([task], options)[0].table for task in _tasks(Part.whole(file, glance=True), options)), None)


def read_parts(
    parts: Iterable[Part],
    options: ReadOptions,
    *,
    kinds: dict[str, Kind] | None = None,
    on_progress: Callable[[int], None] = lambda size: None,
) -> Iterator[pa.Table]:
    """The parts' rows in order, decoded on several threads, as tables that are never empty.

    A column must keep one kind: that in `kinds`, or else the first that it shows.
    `on_progress` is given stored bytes as they are done or skipped, which add up to the parts' sizes.
    """
    known = dict(kinds or {})
    unread = 0  # Headers, footers and skipped files, which belong to no piece.

    def tasks() -> Iterator[_Task]:
        nonlocal unread
        for part, its_tasks in _begun(parts, options):
            unread += part.size
            for task in its_tasks:
                unread -= task.size
                yield task

    def tables() -> Iterator[tuple[pa.Table, int]]:
        decoded = chain.from_iterable(run_ahead(_jobs(tasks(), options), min(pa.cpu_count(), _MOST_THREADS)))
        for (file, format), results in groupby(decoded, key=lambda result: (result.task.file, result.task.format)):
            unseen = required_columns(file, options) if format == "jsonl" else ()
            for task, rows, table in results:
                unseen = tuple(name for name in unseen if rows.columns[name].null_count == rows.length)
                note_kinds(rows, format == "text", known, options)
                if table.num_rows:
                    # Small files share their buffers, which must not count for each of them.
                    yield table, task.size if task.is_small_text else table.get_total_buffer_size()
                on_progress(task.size)
            _warn_of_absent_fields(unseen, file, options)
        on_progress(unread)

    return (in_known_kinds(table, known) for table in _gathered(tables()))


def warn_of_no_rows(options: ReadOptions) -> None:
    """For whoever has read all the parts and found no row: say so, if a condition may be why."""
    if options.condition is not None:
        _log.warning("No row meets the condition %s.", shown(options.condition.sql)[1:-1].replace("\\'", "'"))


def _is_read(file: File, options: ReadOptions) -> bool:
    return file.size > 0 and not skips_partition(file.partition, options)


def _require_one_sort(files: Sequence[File], options: ReadOptions) -> None:
    """Refuse at once what the files' names show. Text that is saved as a table shows only when it is read."""
    formats = [named_format(file, options) for file in files]
    if "text" in formats and len(set(formats)) > 1:
        table = next(file for file, format in zip(files, formats, strict=True) if format != "text")
        text = files[formats.index("text")]
        with reading(text):
            if not _is_table(text, options):
                raise lines_among_tables(text.name, table.name)


def _warn_of_absent_fields(names: Sequence[str], file: File, options: ReadOptions) -> None:
    """A JSON field may be rare, so a file without it is no error. But it may also have been renamed."""
    for name in names:
        if problem := jsonl_format.lacks_field(name, file, options):
            _log.warning("%s Its lines count as having no value there.", problem)


def _format(file: File, options: ReadOptions) -> str:
    format = named_format(file, options)
    return "tsv" if format == "text" and _is_table(file, options) else format


def _is_table(file: File, options: ReadOptions) -> bool:
    """Whether a file that is named as text is a table. Spreadsheets save those as .txt."""
    return options.format is None and bool(options.delimiter or options.names or csv_format.has_header(file, options))


def _tasks(part: Part, options: ReadOptions) -> Iterator[_Task]:
    if not _is_read(part.file, options):
        return
    with reading(part.file):
        format, done = _format(part.file, options), part.start
        for piece in _PIECES[format](part, options):
            position = min(max(piece.position, done), part.stop)
            yield _Task(piece, part.file, format, position - done)
            done = position


def _begun(parts: Iterable[Part], options: ReadOptions) -> Iterator[tuple[Part, Iterator[_Task]]]:
    """Each part and its tasks. A small remote file is mostly a wait for its first bytes, so several wait at once."""

    def begin(part: Part) -> tuple[Part, Iterator[_Task]]:
        tasks = _tasks(part, options)
        return part, chain(list(islice(tasks, 1)), tasks)

    for waits, run in groupby(parts, key=lambda part: part.size < _SMALL_REMOTE_BYTES and not is_local(part.file.path)):
        if waits:
            yield from run_ahead((partial(begin, part) for part in run), _MOST_THREADS)
        else:
            yield from ((part, _tasks(part, options)) for part in run)


def _jobs(tasks: Iterator[_Task], options: ReadOptions) -> Iterator[Callable[[], list[_Decoded]]]:
    """The decoding for the threads. Small files are decoded here: for them, threads only fight over the GIL."""
    for is_small, run in groupby(tasks, key=lambda task: task.is_small_text or task.piece.is_small):
        while together := list(islice(run, _MOST_FILES_TOGETHER if is_small else 1)):
            yield partial(list, _decode(together, options)) if is_small else partial(_decode, together, options)


def _decode(tasks: list[_Task], options: ReadOptions) -> list[_Decoded]:
    decoded, all_cells = [], decode_all([task.piece for task in tasks])
    for task in tasks:
        with reading(task.file):
            rows = rows_of(next(all_cells), task.file, task.piece, options)
            decoded.append(_Decoded(task, rows, table_of(rows, options)))
    return decoded


def _gathered(tables: Iterator[tuple[pa.Table, int]]) -> Iterator[pa.Table]:
    """The rows of tables of these sizes, with small tables joined, since Beam's cost is for each element."""
    held: list[pa.Table] = []
    rows = size = 0
    for table, its_size in tables:
        if held and table.schema != held[0].schema:
            yield _joined(held)
            held, rows, size = [], 0, 0
        held.append(table)
        rows, size = rows + table.num_rows, size + its_size
        if rows >= TABLE_ROWS or size >= TABLE_BYTES:
            yield _joined(held)
            held, rows, size = [], 0, 0
    if held:
        yield _joined(held)


def _joined(tables: list[pa.Table]) -> pa.Table:
    table = pa.concat_tables(tables)
    # A chunk has a cost of its own downstream, but copying large ones would cost more.
    return table.combine_chunks() if table.num_rows < 10_000 * len(tables) else table
