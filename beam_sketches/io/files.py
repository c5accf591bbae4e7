"""Finding files, opening them, and what their names say."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import pyarrow as pa
from apache_beam.io.filesystem import BeamIOError, CompressionTypes
from apache_beam.io.filesystems import FileSystems

from beam_sketches.io.errors import InputError, reason_of

Pattern = str | os.PathLike[str]

_COMPRESSIONS = {"gz": "gzip", "gzip": "gzip", "zst": "zstd", "zstd": "zstd", "bz2": "bz2", "zip": "zip"}
_FORMATS = {
    **dict.fromkeys(["parquet", "parq", "pq"], "parquet"),
    **dict.fromkeys(["tsv", "tab"], "tsv"),
    **dict.fromkeys(["jsonl", "ndjson", "json"], "jsonl"),
    **dict.fromkeys(["txt", "text", "log"], "text"),
    "csv": "csv",
}
_WILDCARD = re.compile(r"[*?[]")


class File(NamedTuple):
    """A matched file: `name` as the pattern spelled it, `path` as any worker can open it, and its bytes."""

    name: str
    path: str
    size: int

    @property
    def compression(self) -> str | None:
        """The compression that the file's name ends in: "zip", or Arrow's name for it."""
        return _COMPRESSIONS.get(self.name.lower().rpartition(".")[2])

    @property
    def format(self) -> str | None:
        """The format that the file's name ends in, compression aside."""
        name = self.name.lower()
        if self.compression:
            name = name.rpartition(".")[0]
        return _FORMATS.get(name.rpartition(".")[2])

    def open(self) -> Any:
        """The stored bytes, as a seekable Arrow file. Arrow reads a local one without the GIL."""
        if is_local(self.path):
            return pa.OSFile(self.path)
        return pa.PythonFile(FileSystems.open(self.path, compression_type=CompressionTypes.UNCOMPRESSED), "r")


def match_files(patterns: Pattern | Iterable[Pattern]) -> list[File]:
    """The files that the paths, folders and globs name: each once, in the patterns' order, then by name.

    Folders and wildcards pass over names that start with "." or "_", such as `_SUCCESS`.
    A pattern that matches nothing is an error.
    """
    listed = [patterns] if isinstance(patterns, str | os.PathLike) else list(patterns)
    if not listed:
        raise InputError("No files were given. Give a path, a folder or a glob.")
    files: dict[str, File] = {}
    for pattern in [os.fspath(pattern) for pattern in listed]:
        try:
            matched = sorted(_match_local(pattern) if is_local(pattern) else _match_remote(pattern))
        except (OSError, ValueError, BeamIOError) as error:
            raise InputError(f"Cannot list {pattern!r}: {' '.join(str(error).split())}") from error
        if not matched:
            raise InputError(f"No file matches {pattern!r}. Check the path.")
        for file in matched:
            files.setdefault(file.path, file)
    return list(files.values())


def existing_files(path: str) -> list[File]:
    """The file at exactly this path, or the files in that folder. There may be none."""
    if not is_local(path):
        return _match_remote(path)
    return list(_files_at(path)) if os.path.exists(path) else []


@contextmanager
def reading(file: File) -> Iterator[None]:
    """Turns what the system says about a file into an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {file.name!r}: {reason_of(error)}. Check the file and run again.") from error


def is_local(path: str) -> bool:
    return FileSystems.get_scheme(path) is None


def is_hidden(relative_path: str) -> bool:
    return any(name.startswith((".", "_")) for name in re.split(r"[/\\]", relative_path))


def _fixed_folder(pattern: str) -> str:
    """The start of a pattern, up to the name that holds its first wildcard."""
    return re.sub(r"[^/\\]*$", "", _WILDCARD.split(pattern)[0])


def _match_local(pattern: str) -> Iterator[File]:
    # Beam's own matching walks the whole tree below a glob, and takes "report [1].csv" for one.
    pattern = os.path.expanduser(pattern)
    if os.path.exists(pattern):
        yield from _files_at(pattern)
        return
    fixed = len(_fixed_folder(pattern))
    for name in glob.iglob(pattern, recursive=True):
        if is_hidden(pattern[fixed:]) or not is_hidden(name[fixed:]):
            yield from _files_at(name)


def _files_at(name: str) -> Iterator[File]:
    if os.path.isdir(name):
        for child in os.listdir(name):
            if not is_hidden(child):
                yield from _files_at(os.path.join(name, child))
    elif os.path.isfile(name):
        yield File(name, os.path.realpath(name), os.path.getsize(name))
    else:
        raise OSError(f"{name!r} is a pipe, a device or a broken link. Save the data in a file.")


def _match_remote(pattern: str) -> list[File]:
    def match(pattern: str) -> list[File]:
        fixed = len(_fixed_folder(pattern))
        return [
            File(found.path, found.path, found.size_in_bytes)
            for found in FileSystems.match([pattern])[0].metadata_list
            if not found.path.endswith("/") and (is_hidden(pattern[fixed:]) or not is_hidden(found.path[fixed:]))
        ]

    as_folder = pattern.rstrip("/") + "/**"
    return match(as_folder) if pattern.endswith("/") else match(pattern) or match(as_folder)
