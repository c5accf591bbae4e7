"""Writing the files of a sketch table."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from beam_sketches.errors import InputError, reason_of
from beam_sketches.files import storage
from beam_sketches.jit.threads import Threads
from beam_sketches.readers.parquet_format import METADATA_KEY, SKETCH
from beam_sketches.tables import format as table_format
from beam_sketches.tables.contents import Contents
from beam_sketches.tables.rows import SketchRows
from beam_sketches.tables.target import Target

ROW_GROUP_BYTES = 8 << 20


def write_table(target: Target, contents: Contents, rows: SketchRows) -> None:
    """Write all the shards from this process, and put them in place."""
    schema, written = next(rows[:0].stored(contents.key, 1)).schema, []

    def write(number: int) -> None:
        own = rows[len(rows) * number // target.shards : len(rows) * (number + 1) // target.shards]
        written.append(
            (number, write_shard(target, number, contents, schema, own.stored(contents.key, ROW_GROUP_BYTES)))
        )

    try:
        Threads(min(pa.cpu_count(), target.shards)).map(write, range(target.shards))
        target.commit(sorted(written))
    finally:
        storage.delete([hidden for _, hidden in written if storage.exists(hidden)])


def write_shard(target: Target, number: int, contents: Contents, schema: pa.Schema, tables: Iterable[pa.Table]) -> str:
    """Write one file under a hidden name, which is returned. The tables come from `SketchRows.stored`."""
    schema = schema.with_metadata({METADATA_KEY: table_format.encode(contents, target.shard(number))})
    hidden, plain = target.hidden_path(number), [name for name in schema.names if name != SKETCH]
    try:
        with (
            storage.create(hidden) as file,
            pq.ParquetWriter(
                file, schema, use_dictionary=plain, write_statistics=plain, write_page_checksum=True
            ) as writer,
        ):
            for group in _row_groups(table.cast(schema) for table in tables if len(table)):
                writer.write_table(group)
    except BaseException as error:
        if storage.exists(hidden):
            storage.delete([hidden])
        if isinstance(error, OSError):
            raise InputError(f"Cannot write {target.path!r}: {reason_of(error)}. Choose another path.") from error
        raise
    return hidden


def _row_groups(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    held, size = [], 0
    for table in tables:
        held.append(table)
        if (size := size + table.nbytes) >= ROW_GROUP_BYTES // 2:
            yield pa.concat_tables(held)
            held, size = [], 0
    if held:
        yield pa.concat_tables(held)
