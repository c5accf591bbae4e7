"""Delta, Iceberg and Hudi tables. Their folders keep old files beside the current ones, so a log says which count."""

import contextlib
import fnmatch
import glob
import os
import re
from urllib.parse import unquote

import pyarrow as pa

from beam_sketches.errors import InputError
from beam_sketches.files import storage
from beam_sketches.files.file import File
from beam_sketches.files.storage import is_local
from beam_sketches.files.stores import store_of

# The folder that marks a table of each format, and a glob for a file in it. A Delta table may be an Iceberg one too.
_MARKERS = {"Delta": ("_delta_log", "*"), "Iceberg": ("metadata", "*.metadata.json*"), "Hudi": (".hoodie", "*")}
_MARKED = re.compile(r"(.*)/(?:(?P<Delta>_delta_log/)|(?P<Iceberg>metadata/[^/]*\.metadata\.json)|(?P<Hudi>\.hoodie/))")
# Features that leave each file's rows and columns as they are stored, or that are looked at more closely below.
_HARMLESS = {"columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "v2Checkpoint", "vacuumProtocolCheck"}


class LakeTables:
    """Finds the tables that matched files lie in, and looks at each folder and each log once."""

    def __init__(self) -> None:
        self._roots: dict[str, str | None] = {}
        self._listed: list[str] = []
        self._marked: set[tuple[str, str]] = set()
        self._versions: dict[str, dict[str, File]] = {}

    def note_listing(self, prefix: str, paths: list[str]) -> None:
        """Take the marks from a listing of all that starts with `prefix`, to spare a request for each folder."""
        if any(path.startswith(prefix) for path in paths):
            self._listed.append(prefix)
        self._marked |= {(match[1], str(match.lastgroup)) for match in map(_MARKED.match, paths) if match}

    def current(self, files: list[File], pattern: str) -> list[File]:
        """The files that a pattern matched, less those that a Delta table has replaced. Other tables are refused."""
        kept, whole_tables = [], {}
        start = os.path.join(os.path.realpath(pattern), "") if is_local(pattern) else pattern.rstrip("/") + "/"
        for file in files:
            root = self._root_of(_parent(file.path)) if file.format == "parquet" else None
            if root is None:
                kept.append(file)
            elif (os.path.join(root, "") if is_local(root) else f"{root}/").startswith(start):
                whole_tables[root] = self._version(root)
            elif logged := self._version(root).get(file.path):
                kept.append(file._replace(partition=logged.partition))
        # A whole table is taken from its log, so that a file which has been lost is an error and not a gap.
        for version in whole_tables.values():
            for file in version.values():
                is_inside = file.path.startswith(start)
                kept.append(file._replace(name=os.path.join(pattern, file.path[len(start) :])) if is_inside else file)
        return kept

    def _root_of(self, folder: str) -> str | None:
        """The Delta table that a folder lies in."""
        if folder not in self._roots:
            format = next((format for format in _MARKERS if self._is_marked(folder, format)), None)
            if format not in (None, "Delta"):
                raise InputError(
                    f"{folder!r} is an Apache {format} table, whose files include rows that were deleted or replaced. "
                    "It cannot be read: export its current rows to Parquet first."
                )
            parent = _parent(folder)
            self._roots[folder] = folder if format else None if parent == folder else self._root_of(parent)
        return self._roots[folder]

    def _is_marked(self, folder: str, format: str) -> bool:
        name, files = _MARKERS[format]
        if is_local(folder):
            marker = os.path.join(folder, name)
            return os.path.isdir(marker) and (files == "*" or bool(glob.glob(files, root_dir=marker)))
        if any(f"{folder}/{name}/".startswith(prefix) for prefix in self._listed):
            return (folder, format) in self._marked
        # A reader may have no right to list the folders above the one that it was given.
        with contextlib.suppress(OSError):
            listed = storage.list_remote(f"{folder}/{name}/", 1 if files == "*" else None)
            return any(fnmatch.fnmatchcase(entry.path.rpartition("/")[2], files) for entry in listed)
        return False

    def _version(self, root: str) -> dict[str, File]:
        if root not in self._versions:
            self._versions[root] = {file.path: file for file in _delta_files(root)}
        return self._versions[root]


def _parent(path: str) -> str:
    return storage.split(path)[0]


def _delta_files(root: str) -> list[File]:
    """The files of the current version, with the values of their partitions as text."""
    try:
        import deltalake
    except ImportError:
        raise InputError(f"{root!r} is a Delta table. To read it: pip install 'beam-sketches[delta]'") from None
    try:
        table = deltalake.DeltaTable(root, storage_options=None if is_local(root) else store_of(root).delta_options)
        features = set(table.protocol().reader_features or ())
        unread = sorted(features - _HARMLESS)
        if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
            unread.append("column mapping")
        if "deletionVectors" in features and any(batch.num_rows for batch in table.deletion_vectors()):
            unread.append("deletion vectors")
        if unread:
            raise InputError(
                f"The Delta table {root!r} uses {' and '.join(unread)}, so its files do not hold its rows as they are. "
                "It cannot be read: export its current rows to Parquet first."
            )
        added = pa.table(table.get_add_actions(flatten=True))
        names = table.metadata().partition_columns
    except (deltalake.exceptions.DeltaError, OSError) as error:
        raise InputError(f"Cannot read the Delta table {root!r}: {' '.join(str(error).split())}") from error
    values = [added[f"partition.{name}"].cast(pa.string()).to_pylist() for name in names] if added.num_rows else []
    files = []
    for row, entry in enumerate(added.select(["path", "size_bytes", "modification_time"]).to_pylist()):
        path = unquote(entry["path"])
        if is_local(path) and not path.startswith("file:"):
            path = os.path.normpath(os.path.join(root, path)) if is_local(root) else f"{root}/{path}"
        path = re.sub("^file:(?://)?", "", path)
        partition = tuple((name, column[row] or None) for name, column in zip(names, values, strict=True))
        files.append(File(path, path, entry["size_bytes"], entry["modification_time"] * 1000, partition))
    return files
