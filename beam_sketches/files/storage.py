"""The few operations that we need of a file system. Beam is imported only for a path that is remote.

A path is never taken for a glob here, and a failure is an `OSError` on every file system.
"""

import contextlib
import os
import re
import sys
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from beam_sketches.files.stores import Entry, store_of
from beam_sketches.files.transfers import Upload

_SCHEME = re.compile(r"[a-zA-Z][-a-zA-Z0-9+.]*://")


def is_local(path: str) -> bool:
    return not _SCHEME.match(path.strip())


def remote_file(path: str) -> Entry | None:
    """The file at exactly this path, if there is one."""
    if not path.endswith("/") and path.count("/") > 2:
        with contextlib.suppress(FileNotFoundError), (store := store_of(path)).requesting():
            return store.entry(path)
    return None


def list_remote(prefix: str, limit: int | None = None) -> list[Entry]:
    """All whose paths start in this way. That includes the marks that consoles leave for folders, which end in "/"."""
    with contextlib.suppress(FileNotFoundError), (store := store_of(prefix)).requesting():
        return store.entries(prefix, limit)
    return []


def open_file(path: str, ahead_to: int = sys.maxsize) -> Any:
    """A seekable Arrow file. Arrow reads a local one without the GIL.

    Up to the byte `ahead_to`, a store is asked for more than is read, which saves requests if reading goes on in order.
    """
    if is_local(path):
        return pa.OSFile(path)
    with (store := store_of(path)).requesting():
        file = store.open(path, ahead_to)
    return pa.PythonFile(file, "r")


def create(path: str) -> Any:
    """A new file, open for writing, in folders that are made as needed."""
    if not is_local(path):
        with (store := store_of(path)).requesting():
            return Upload(store.create(path), store.requesting)
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    return pa.OSFile(path, "w")


def exists(path: str) -> bool:
    return os.path.exists(path) if is_local(path) else remote_file(path) is not None


def replace(source: str, destination: str) -> None:
    """Rename a file, over any that has the new name."""
    if is_local(source):
        os.replace(source, destination)
        return
    with (store := store_of(source)).requesting():
        store.rename(source, destination)


def delete(paths: Sequence[str]) -> None:
    """Delete files, which are all on one file system."""
    if paths and not is_local(paths[0]):
        with (store := store_of(paths[0])).requesting():
            store.delete(paths)
        return
    for path in paths:
        os.remove(path)


def join(folder: str, name: str) -> str:
    return os.path.join(folder, name) if is_local(folder) else f"{folder.rstrip('/')}/{name}"


def split(path: str) -> tuple[str, str]:
    """The folder and the name."""
    if is_local(path):
        return os.path.split(path)
    folder, _, name = path.rpartition("/")
    return (folder, name) if path.count("/") > 2 else (path, "")
