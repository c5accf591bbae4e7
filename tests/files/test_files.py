import gzip
import io
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from beam_sketches.io import InputError, match_files
from tests.files.bucket import BUCKET, Bucket


def names(patterns):
    return [file.name for file in match_files(patterns)]


def test_folders_and_globs_pass_over_markers_and_hidden_files(write):
    for name in ["b.csv", "day/a.csv", "_SUCCESS", ".b.csv.crc", "_temporary/c.csv"]:
        write(f"logs/{name}", "")
    for pattern in ["logs", "logs/", "logs/*", "logs/**/*.csv"]:
        assert names(pattern) == ["logs/b.csv", "logs/day/a.csv"]
    assert names("logs/_t*/*.csv") == ["logs/_temporary/c.csv"]


def test_a_file_matched_twice_is_read_once(write, tmp_path):
    os.symlink(write("a [1].csv", ""), "link.csv")
    assert names(["a [1].csv", "*.csv", tmp_path]) == ["a [1].csv"]


def test_every_pattern_must_match(write):
    with pytest.raises(InputError, match=r"No file matches '\*\.tsv'"):
        match_files([write("a.csv", ""), "*.tsv"])


def test_a_pipe_is_refused():
    os.mkfifo("a.csv")
    with pytest.raises(InputError, match="pipe"):
        match_files("a.csv")


def test_an_unknown_name_needs_a_format(read, write):
    assert read(write("a.dat", "a,b\n1,2\n"), "b", format="csv") == ["2"]
    with pytest.raises(InputError, match=r"'a\.dat' does not tell its format"):
        read("a.dat", "b")


def test_any_beam_file_system_will_do(read):
    pq.write_table(pa.table({"id": ["p", "q"]}), parquet := io.BytesIO(), row_group_size=1)
    BUCKET["bucket://b/logs/1.parquet"] = parquet.getvalue()
    BUCKET["bucket://b/logs/2/a.csv.gz"] = gzip.compress(b"id\nc\n")
    BUCKET["bucket://b/logs/3.jsonl"] = b'{"id": "j"}\n' * 3
    BUCKET["bucket://b/logs/_SUCCESS"] = b""
    assert read("bucket://b/logs", "id", part_bytes=16) == ["p", "q", "c", "j", "j", "j"]
    assert read("bucket://b/logs/*.jsonl", "id") == ["j", "j", "j"]


TREE = ["a.csv", "report [1].csv", "report 1.csv", "x/b.csv", "x/y/c.csv", "x/y/d.txt", "x/_t/e.csv", "_d=1/f.csv"]


@pytest.mark.parametrize(
    "pattern",
    [
        "d",
        "d/",
        "d/*",
        "d/*/",
        "d/**",
        "d/**/*.csv",
        "d/*/*.csv",
        "d/x/_*/*",
        "d/report [1].csv",
        "d/r*[0-9].csv",
        "d/?",
    ],
)
def test_a_pattern_names_the_same_files_on_disk_and_in_a_bucket(write, pattern):
    for name in TREE:
        BUCKET[f"bucket://same/{write(f'd/{name}', 'x')}"] = b"x"
    BUCKET["bucket://same/d2/a.csv"] = b"x"
    assert [name.removeprefix("bucket://same/") for name in names(f"bucket://same/{pattern}")] == names(pattern)


def test_a_file_has_its_time_of_change_and_its_folders_values(write):
    os.utime(write("_day=1/page=a%3Db/x=y.csv", ""), (5, 7.5))
    [file] = match_files(".")
    assert (file.modified, file.partition) == (7_500_000, (("_day", "1"), ("page", "a=b")))


class Folders(Bucket):
    """As Beam shows HDFS: one level at a time, with a folder as an empty file."""

    @classmethod
    def scheme(cls):
        return "folders"

    def has_dirs(self):
        return True

    def _list(self, folder):
        return [self.metadata(path) for path in BUCKET if path.rpartition("/")[0] == folder.rstrip("/")]


def test_a_remote_folder_is_never_taken_for_an_empty_file():
    BUCKET.update({"folders://h/d": b"", "folders://h/d/day": b"", "folders://h/d/day/a.csv": b"x"})
    assert names("folders://h/d/day") == ["folders://h/d/day/a.csv"]
    with pytest.raises(InputError, match="'folders://h/d/day' is empty or a folder"):
        match_files("folders://h/d")
    BUCKET.update({"folders://h/e[1]": b"", "folders://h/e[1]/a.csv": b"x", "folders://h/f/_day=1": b""})
    for folder in ("folders://h/e[1]", "folders://h/f"):
        with pytest.raises(InputError, match="is empty or a folder"):
            match_files(folder)
