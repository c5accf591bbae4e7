"""The few operations that we need of a file system. Beam is imported only for a path that is remote."""

import glob
import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa

_SCHEME = re.compile(r"[a-zA-Z][-a-zA-Z0-9+.]*://")
_AS_STORED = "uncompressed"  # Beam would otherwise decompress a file by its name


class Entry(NamedTuple):
    """A remote file. `modified` is in microseconds since 1970."""

    path: str
    size: int
    modified: int


def is_local(path: str) -> bool:
    return not _SCHEME.match(path.strip())


def remote() -> Any:
    """Beam's `FileSystems`."""
    from apache_beam.io.filesystems import FileSystems

    return FileSystems


def remote_file(path: str) -> list[Entry]:
    """The file at exactly this path, if there is one."""
    return _match(glob.escape(path))


def list_remote(prefix: str) -> list[Entry]:
    """All the files whose paths start in this way, at any depth."""
    entries = [entry for entry in _match(glob.escape(prefix) + "**") if not entry.path.endswith("/")]
    if remote().get_filesystem(prefix).has_dirs():
        # Beam lists one level of HDFS, and shows a folder as an empty file.
        for entry in entries:
            if not entry.size and not entry.path.rpartition("/")[2].startswith((".", "_")):
                raise OSError(f"{entry.path!r} is empty or a folder, which Beam cannot look into here. Name the files.")
    return entries


def has_remote(folder: str, pattern: str) -> bool:
    """Whether a folder holds a name that matches a glob."""
    return bool(_match(glob.escape(folder) + pattern, limit=1))


def _match(pattern: str, limit: int | None = None) -> list[Entry]:
    found = remote().match([pattern], [limit])[0].metadata_list
    return [Entry(file.path, file.size_in_bytes, round((file.last_updated_in_seconds or 0) * 1e6)) for file in found]


def open_file(path: str) -> Any:
    """A seekable Arrow file. Arrow reads a local one without the GIL."""
    return pa.OSFile(path) if is_local(path) else pa.PythonFile(remote().open(path, compression_type=_AS_STORED), "r")


def create(path: str) -> Any:
    """A new file, open for writing, in folders that are made as needed."""
    if not is_local(path):
        return remote().create(path, compression_type=_AS_STORED)
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    return pa.OSFile(path, "w")


def exists(path: str) -> bool:
    return os.path.exists(path) if is_local(path) else bool(remote().exists(path))


def replace(source: str, destination: str) -> None:
    """Rename a file, over any that has the new name."""
    if is_local(source):
        os.replace(source, destination)
    else:
        remote().rename([source], [destination])


def delete(paths: Sequence[str]) -> None:
    """Delete files, which are all on one file system."""
    if paths and not is_local(paths[0]):
        remote().delete(paths)
        return
    for path in paths:
        os.remove(path)


def join(folder: str, name: str) -> str:
    return os.path.join(folder, name) if is_local(folder) else str(remote().join(folder, name))


def split(path: str) -> tuple[str, str]:
    """The folder and the name."""
    folder, name = os.path.split(path) if is_local(path) else remote().split(path)
    return folder, name
