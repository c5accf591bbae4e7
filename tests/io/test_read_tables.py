import os
import pickle
import random
import uuid

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from apache_beam.testing.util import assert_that, equal_to

from beam_sketches import errors
from beam_sketches.io import File, InputError, ReadTables, match_files, read_tables
from beam_sketches.readers.reading import Kind


@pytest.fixture
def mixed(write):
    pq.write_table(pa.table({"id": range(100)}), "b.parquet", row_group_size=10)
    return [write("a.csv", "ID,x\n1,a\n2,b\n"), "b.parquet"]


@pytest.mark.parametrize("part_bytes", [500, 1 << 20])
def test_a_pipeline_gets_every_row_once_with_its_file(mixed, part_bytes):
    read = ReadTables(mixed, "id", integers="id", path_column="file", part_bytes=part_bytes)
    expected = [{"id": i, "file": "a.csv"} for i in (1, 2)] + [{"id": i, "file": "b.parquet"} for i in range(100)]
    with beam.Pipeline(runner="FnApiRunner") as pipeline:
        assert_that(pipeline | read | beam.FlatMap(lambda table: table.to_pylist()), equal_to(expected))
    assert read.bytes_done == read.total_bytes > 0


def test_mixed_kinds_end_in_one_plain_message(mixed):
    with pytest.raises(Exception) as failure, beam.Pipeline(runner="FnApiRunner") as pipeline:
        pipeline | ReadTables(mixed, "id", part_bytes=1 << 20) | beam.Map(len)
    error = pickle.loads(pickle.dumps(InputError.within(failure.value)))
    assert isinstance(error, errors.SketchError)
    assert str(error) == (
        "'b.parquet', row 1, column 'id': it holds number values here but text values in 'a.csv', so one id "
        "could count twice. If all are whole numbers, name the column in integers=."
    )


def test_files_that_no_worker_sees_together_must_still_agree(mixed):
    with pytest.raises(Exception, match="count twice"), beam.Pipeline(runner="FnApiRunner") as pipeline:
        pipeline | ReadTables(mixed, "id", part_bytes=10)


def test_the_error_is_found_in_a_portable_runners_text():
    text = "Job failed:\n  ...\nbeam_sketches.errors.InputError: 'a', line 2: x [while running 'R']\n"
    assert str(InputError.within(RuntimeError(text))) == "'a', line 2: x"
    assert InputError.within(RuntimeError("out of memory")) is None


def test_missing_values_have_no_kind(read, write):
    pq.write_table(pa.table({"id": [float("nan")]}), "a.parquet")
    files = ["a.parquet", write("b.jsonl", '{"id": null}\n'), write("c.csv", "id\nx\n")]
    assert ReadTables(files, "id").kinds == {"id": Kind("text", "c.csv", type=pa.string())}
    assert read(files, "id") == [None, None, "x"]


def test_a_wrong_column_is_refused_before_anything_runs(mixed):
    with pytest.raises(InputError, match="no column 'user'"):
        ReadTables(mixed, "user")


def test_the_job_stays_small_for_many_files(mixed, monkeypatch):
    rng = random.Random(1)
    paths = [f"gs://bucket/logs/part-{i:05}-{uuid.UUID(int=rng.getrandbits(128))}.csv" for i in range(10_000)]
    files = match_files("a.csv") + [File(path, path, rng.getrandbits(24)) for path in paths]
    monkeypatch.setattr(read_tables, "select_files", lambda patterns, options: files)
    pipeline = beam.Pipeline(runner="FnApiRunner")
    pipeline | ReadTables("gs://bucket/logs", "id")
    assert pipeline.to_runner_api().ByteSize() < 60 * len(files)


def test_tables_survive_a_shuffle_and_are_sized_without_being_encoded(tmp_path):
    (tmp_path / "ids.csv").write_text("id\na\nb\n")
    with beam.Pipeline(runner="FnApiRunner") as pipeline:
        tables = pipeline | ReadTables(str(tmp_path / "ids.csv"), ["id"])
        assert_that(tables | beam.Reshuffle() | beam.FlatMap(lambda t: t["id"].to_pylist()), equal_to(["a", "b"]))
    coder = beam.coders.registry.get_coder(tables.element_type)
    assert coder.get_impl().estimate_size(pa.table({"id": range(1000)})) == 8000


def test_a_list_too_long_for_the_job_is_matched_again_without_later_files(write, tmp_path, monkeypatch):
    monkeypatch.setattr(read_tables, "_MOST_PACKED_BYTES", 0)
    os.utime(write("d/n=1/a.csv", "id\na\n"), (1, 1))
    read, again = (ReadTables(tmp_path / "d", ["id", "n"]) for _ in range(2))
    write("d/n=2/later.csv", "id\nb\n")
    with beam.Pipeline(runner="FnApiRunner") as pipeline:
        assert_that(pipeline | read | beam.FlatMap(pa.Table.to_pylist), equal_to([{"id": "a", "n": "1"}]))
    os.remove("d/n=1/a.csv")
    with pytest.raises(Exception, match="changed since they were"), beam.Pipeline(runner="FnApiRunner") as pipeline:
        pipeline | again


@pytest.mark.parametrize(("where", "ids"), [("n = 1", ["a"]), ("n = 2", []), ("id = 'b'", [])])
def test_a_condition_that_keeps_no_row_says_so(write, caplog, where, ids):
    with beam.Pipeline(runner="FnApiRunner") as pipeline:
        tables = pipeline | ReadTables(write("n=1/a.csv", "id\na\n"), "id", where=where)
        assert_that(tables | beam.FlatMap(lambda table: table["id"].to_pylist()), equal_to(ids))
    assert ("No row meets the condition" in caplog.text) == (not ids)
