"""The few operations that we need of a file system. Beam is imported only for a path that is remote."""

import os
import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

_SCHEME = re.compile(r"[a-zA-Z][-a-zA-Z0-9+.]*://")
_AS_STORED = "uncompressed"  # Beam would otherwise decompress a file by its name


def is_local(path: str) -> bool:
    return not _SCHEME.match(path.strip())


def remote() -> Any:
    """Beam's `FileSystems`."""
    from apache_beam.io.filesystems import FileSystems

    return FileSystems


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
