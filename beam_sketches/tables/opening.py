"""Opening sketch tables: which files count, and whether they may be merged."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from beam_sketches.errors import InputError, SketchError
from beam_sketches.files import File, reading
from beam_sketches.items.arrow import kind_of
from beam_sketches.readers import parquet_format
from beam_sketches.tables import format as table_format
from beam_sketches.tables.contents import Contents
from beam_sketches.tables.format import Shard

T = TypeVar("T")


class TableFile(NamedTuple):
    """One file of a sketch table, by its footer."""

    file: File
    contents: Contents
    shard: Shard
    schema: pa.Schema
    row_groups: int


def is_sketch_table(file: File) -> bool:
    return _footer(file) is not None


def shard_of(file: File) -> Shard:
    return _decoded(file, table_format.decode_shard)[0]


def open_tables(files: Sequence[File], family: Any = None) -> list[TableFile]:
    """The files of whole tables. What an interrupted replacement left behind is passed over."""
    with ThreadPoolExecutor(16) as threads:
        found = list(threads.map(partial(_open, family=family), files))
    writes: dict[str, list[TableFile]] = defaultdict(list)
    for table in found:
        writes[table.shard.write].append(table)
    lacking = {
        write: set(range(shards[0].shard.of)) - {table.shard.number for table in shards}
        for write, shards in writes.items()
    }
    whole = {write for write in writes if not lacking[write]}
    replaced = {old for write in whole for old in writes[write][0].shard.replaces}
    for write in sorted(set(writes) - whole - replaced):
        first = writes[write][0]
        if not whole.intersection(first.shard.replaces):
            raise InputError(
                f"{first.file.name!r} is one of the {first.shard.of} files of a sketch table, but "
                f"{len(lacking[write])} of them cannot be found. Give the whole folder, or write the table again."
            )
    current = whole - replaced
    return [table for table in found if table.shard.write in current]


def require_one_kind(name: str, columns: Sequence[tuple[File, pa.DataType]]) -> None:
    """Refuses a key column whose groups would split, as 7 and "7" do."""
    found = {kind_of(type): file.name for file, type in columns if type != pa.null()}
    if len(found) > 1:
        (kind, file), (other_kind, other_file), *_ = found.items()
        raise InputError(
            f"The key column {name!r} holds {kind} values in {file!r} but {other_kind} values in {other_file!r}, so "
            "one group could be two. If all are whole numbers, read the text again with integers=."
        )


def _footer(file: File) -> pq.FileMetaData | None:
    """The file's footer, if it is a sketch table's. Its name does not matter."""
    with reading(file), file.open() as stored:
        if stored.read(4) != b"PAR1" or file.format not in (None, "parquet"):
            return None
        footer = parquet_format.read_footer(file)
    return footer if parquet_format.METADATA_KEY in (footer.metadata or {}) else None


def _decoded(file: File, decode: Callable[[bytes], T]) -> tuple[T, pq.FileMetaData]:
    footer = _footer(file)
    if footer is None:
        raise InputError(
            f"{file.name!r} is not a sketch table, and cannot be read together with one. "
            "Save its sketches first, and then give both tables."
        )
    try:
        return decode(footer.metadata[parquet_format.METADATA_KEY]), footer
    except SketchError as error:
        raise InputError(f"Cannot read the sketch table {file.name!r}: {error}") from error
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"The sketch table {file.name!r} has damaged metadata ({error!r}). Write it again.") from error


def _open(file: File, family: Any) -> TableFile:
    (contents, shard), footer = _decoded(
        file, lambda data: (table_format.decode_contents(data, family), table_format.decode_shard(data))
    )
    return TableFile(file, contents, shard, footer.schema.to_arrow_schema(), footer.num_row_groups)
