"""Matching and reading, on disk and on both stores."""

import gzip
import io
import time
import zipfile

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from apache_beam.testing.util import assert_that, equal_to

from beam_sketches.io import (
    InputError,
    ReadOptions,
    ReadTables,
    column_kinds,
    match_files,
    read_parts,
    select_files,
    split_file,
)
from tests.stores.gateway import PAGE

TREE = ["a.csv", "report [1].csv", "report 1.csv", "x/b.csv", "x/y/c.csv", "x/y/d.txt", "é +%20#/ü.csv", "_d=1/f.csv"]
HIDDEN = ["_SUCCESS", ".a.csv.crc", "x/_t/e.csv", "x/_t/_SUCCESS"]
MATCHES = {
    "d": TREE,
    "d/": TREE,
    "d/*": TREE,
    "d/**": TREE,
    "d/**/*.csv": [name for name in TREE if name.endswith(".csv")],
    "d/*.csv": ["a.csv", "report [1].csv", "report 1.csv"],
    "d/*/*.csv": ["x/b.csv", "é +%20#/ü.csv", "_d=1/f.csv"],
    "d/x": ["x/b.csv", "x/y/c.csv", "x/y/d.txt"],
    "d/x/_*/*": ["x/_t/e.csv"],
    "d/report [1].csv": ["report [1].csv"],
    "d/report [0-9].csv": ["report 1.csv"],
    "d/é +%20#": ["é +%20#/ü.csv"],
    "d/é*/?.csv": ["é +%20#/ü.csv"],
}


def read(patterns, column, part_bytes=1 << 28, **options):
    """The column's values, by the steps that `ReadTables` and the command take."""
    options = ReadOptions([column], **options)
    files = select_files(patterns, options)
    parts = [part for file in files for part in split_file(file, options, part_bytes)]
    tables = read_parts(parts, options, kinds=column_kinds(files, options))
    return [value for table in tables for value in table[column].to_pylist()]


def test_patterns_name_the_same_files_everywhere(place):
    for name in TREE + HIDDEN:
        place.put(f"d/{name}", f"name\n{name}\n")
    place.put("d2/a.csv", "name\nanother\n")
    found = {pattern: [file.name for file in match_files(place / pattern)] for pattern in MATCHES}
    assert found == {pattern: sorted(place / f"d/{name}" for name in names) for pattern, names in MATCHES.items()}
    assert read(place / "d/**/*.csv", "name") == sorted(MATCHES["d/**/*.csv"])
    assert len(match_files(place.root)) == len(TREE) + 1
    assert all(abs(file.modified / 1e6 - time.time()) < 600 for file in match_files([place / "d2", place / "d/a.csv"]))
    for pattern in ["d/a", "d/*.tsv", "e/"]:
        with pytest.raises(InputError, match="No file matches"):
            match_files(place / pattern)


def test_every_format_is_read_whole_and_in_parts(place):
    ids = [f"user {number}" for number in range(300)]
    lines = "".join(f"{id}\n" for id in ids)
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("a.csv", f"id\n{lines}")
    for path in [
        place.put_table("a.parquet", pa.table({"id": ids}), row_group_size=70),
        place.put("a.csv", f"id\n{lines}"),
        place.put("a.csv.gz", gzip.compress(f"id\n{lines}".encode())),
        place.put("a.zip", archive.getvalue()),
        place.put("a.jsonl", "".join(f'{{"id": "{id}"}}\n' for id in ids)),
        place.put("a.txt", lines),
    ]:
        assert read(path, "id") == read(path, "id", part_bytes=1000) == ids
    assert read([place.put("empty.csv", ""), place / "a.csv"], "id") == ids


def test_a_transform_that_is_made_before_its_pipeline_reads(place):
    transform = ReadTables(place.put("day=1/a.csv", "id\nann\n").removesuffix("/day=1/a.csv"), ["id", "day"])
    with beam.Pipeline(runner="FnApiRunner") as pipeline:
        assert_that(pipeline | transform | beam.FlatMap(pa.Table.to_pylist), equal_to([{"id": "ann", "day": "1"}]))


def test_a_listing_of_several_pages_is_whole_and_is_made_once(bucket):
    names = [bucket.put(f"d/day={day:02}/a.parquet", "x") for day in range(3 * PAGE + 1)]
    bucket.put("d/day=00/", "")  # A console's mark of a folder.
    assert [file.name for file in match_files(bucket / "d")] == names
    assert sum(request.is_listing and "prefix=d/&" in request.url for request in bucket.gateway.requests) == 4
    assert sum(request.is_listing for request in bucket.gateway.requests) == 4 + 3  # Three look for lake tables.


@pytest.mark.parametrize("rows_in_group", [100_000, 2_000_000])
def test_a_parquet_column_costs_little_more_than_its_size(bucket, rows_in_group):
    ids = np.random.default_rng(1).integers(0, 1 << 62, 2_000_000)
    table = pa.table({"before": ids >> 40, "id": ids, "after": ids >> 40})
    path = bucket.put_table("a.parquet", table, row_group_size=rows_in_group, use_dictionary=False)
    footer = pq.read_metadata(io.BytesIO(bucket.get("a.parquet")))
    size = sum(footer.row_group(index).column(1).total_compressed_size for index in range(footer.num_row_groups))
    bucket.gateway.reset()
    assert np.array_equal(read(path, "id", part_bytes=10 << 20), ids)
    assert size <= bucket.gateway.downloaded <= 1.2 * size
    assert len(bucket.gateway.requests) <= 2 * footer.num_row_groups + 25


def test_text_is_downloaded_once_in_growing_requests(bucket):
    path = bucket.put("a.txt", ("x" * 999 + "\n") * 30_000)
    bucket.gateway.reset()
    assert len(read(path, "line", format="text")) == 30_000
    assert bucket.gateway.downloaded <= 30e6 + (1 << 20)
    assert sum(request.downloaded > 0 for request in bucket.gateway.requests) <= 6


def test_skipped_partitions_and_row_groups_cost_nothing(bucket):
    for day in range(1, 4):
        bucket.put_table(f"lake/day={day}/a.parquet", pa.table({"id": np.arange(200_000)}), row_group_size=10_000)
    bucket.gateway.reset()
    assert read(bucket / "lake", "id", where="day = 2 AND id BETWEEN 5 AND 6") == [5, 6]
    assert not [request for request in bucket.gateway.requests if "day=1" in request.url or "day=3" in request.url]
    assert bucket.gateway.downloaded < len(bucket.get("lake/day=2/a.parquet")) / 3


def test_a_small_parquet_file_is_downloaded_once(bucket):
    for number in range(10):
        bucket.put_table(f"d/{number}.parquet", pa.table({"id": [number] * 2}), row_group_size=1)
    bucket.gateway.reset()
    assert read(bucket / "d", "id") == sorted([*range(10)] * 2)
    assert sum("5.parquet" in request.url and not request.is_listing for request in bucket.gateway.requests) == 2


def test_a_delta_table_is_read_at_its_current_version(place, tmp_path_factory):
    import deltalake

    if place.root.startswith("gs:"):
        pytest.skip("deltalake has a client of its own, which this suite points only at the server for S3")
    folder = tmp_path_factory.mktemp("delta")
    for ids in (["old"], ["new"]):
        deltalake.write_deltalake(folder, pa.table({"id": ids, "c": ["a b"]}), mode="overwrite", partition_by=["c"])
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        place.put(f"t/{path.relative_to(folder)}", path.read_bytes())
    assert read(place / "t", "id") == read(place / "t/*/*.parquet", "id") == ["new"]


def test_an_iceberg_table_is_refused_also_from_within(place):
    place.put("t/metadata/1.metadata.json", "{}")
    file = place.put_table("t/data/a.parquet", pa.table({"id": [1]}))
    for path in (place / "t", place / "t/data", file):
        with pytest.raises(InputError, match="Iceberg"):
            match_files(path)
