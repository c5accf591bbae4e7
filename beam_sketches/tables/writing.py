"""Writing the files of a sketch table."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from beam_sketches.files import storage
from beam_sketches.jit.kernels import Ints
from beam_sketches.jit.threads import Threads
from beam_sketches.readers.parquet_format import METADATA_KEY, SKETCH
from beam_sketches.tables import format as table_format
from beam_sketches.tables import time_ranges
from beam_sketches.tables.contents import Contents
from beam_sketches.tables.losses import Holdings
from beam_sketches.tables.origin import Origin
from beam_sketches.tables.rows import SketchRows
from beam_sketches.tables.target import Target, delete_any

ROW_GROUP_BYTES = 8 << 20


def prepared(target: Target, contents: Contents, starts: Ints | None) -> tuple[Target, Contents]:
    """The target and the contents for a table whose rows have these periods. Raises if stored ones would be lost."""
    if not contents.origin.sources:
        contents = dataclasses.replace(contents, origin=Origin.of_files())
    times = time_ranges.of_periods(contents.period, starts) if contents.period and starts is not None else ()
    contents = contents.made_from(contents.origin, starts)
    return target.holding(Holdings(contents.period, times, contents.origin)), contents


def write_table(target: Target, contents: Contents, rows: SketchRows) -> None:
    """Write all the shards from this process, and put them in place."""
    target, contents = prepared(target, contents, rows.starts)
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
        delete_any(hidden for _, hidden in written)


def write_shard(target: Target, number: int, contents: Contents, schema: pa.Schema, tables: Iterable[pa.Table]) -> str:
    """Write one file under a hidden name, which is returned. The tables come from `SketchRows.stored`."""
    schema = schema.with_metadata({METADATA_KEY: table_format.encode(contents, target.shard(number))})
    plain = [name for name in schema.names if name != SKETCH]
    options = {"use_dictionary": plain, "write_statistics": plain, "write_page_checksum": True}
    with hidden_file(target, number) as (hidden, file), pq.ParquetWriter(file, schema, **options) as writer:
        for group in _row_groups(table.cast(schema) for table in tables if len(table)):
            writer.write_table(group)
        if number == 0:  # Arrow would store the metadata of a schema twice.
            writer.add_key_value_metadata({table_format.ORIGIN_KEY: table_format.encode_origin(contents.origin)})
    return hidden


@contextlib.contextmanager
def hidden_file(target: Target, number: int) -> Iterator[tuple[str, Any]]:
    """The name of a new hidden file beside this shard, and the open file. It is deleted if writing fails."""
    hidden = target.hidden_path(number)
    try:
        with target.writing(), storage.create(hidden) as file:
            yield hidden, file
    except BaseException:
        delete_any([hidden])
        raise


def _row_groups(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    held, size = [], 0
    for table in tables:
        held.append(table)
        if (size := size + table.nbytes) >= ROW_GROUP_BYTES // 2:
            yield pa.concat_tables(held)
            held, size = [], 0
    if held:
        yield pa.concat_tables(held)
