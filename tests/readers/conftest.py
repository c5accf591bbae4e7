import pytest

from beam_sketches.io import ReadOptions, column_kinds, match_files, read_parts, split_file
from beam_sketches.readers import blocks


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes exactly as given, and returns the name."""

    def write(name, content):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def read():
    """Reads as `ReadTables` does, without a pipeline: a list of values for one column, else of tuples."""

    def read(patterns, columns, part_bytes=1 << 30, **options):
        options, files = ReadOptions(columns, **options), match_files(patterns)
        parts = [part for file in files for part in split_file(file, options, part_bytes)]
        tables = read_parts(parts, options, kinds=column_kinds(files, options))
        rows = [tuple(row.values()) for table in tables for row in table.to_pylist()]
        return [row[0] if len(row) == 1 else row for row in rows]

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a small file cross as many block boundaries as a huge one."""
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 101)
