"""Finding the files that paths, folders and globs name."""

import glob
import os
import re
from collections.abc import Iterable, Iterator

from beam_sketches.errors import InputError
from beam_sketches.files import storage
from beam_sketches.files.file import File
from beam_sketches.files.storage import is_local

Pattern = str | os.PathLike[str]

_WILDCARD = re.compile(r"[*?[]")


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
        except (OSError, ValueError) as error:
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
        status = os.stat(name)
        yield File(name, os.path.realpath(name), status.st_size, status.st_mtime_ns // 1000)
    else:
        raise OSError(f"{name!r} is a pipe, a device or a broken link. Save the data in a file.")


def _match_remote(pattern: str) -> list[File]:
    def match(pattern: str) -> list[File]:
        fixed = len(_fixed_folder(pattern))
        return [
            File(found.path, found.path, found.size_in_bytes, round((found.last_updated_in_seconds or 0) * 1e6))
            for found in storage.remote().match([pattern])[0].metadata_list
            if not found.path.endswith("/") and (is_hidden(pattern[fixed:]) or not is_hidden(found.path[fixed:]))
        ]

    as_folder = pattern.rstrip("/") + "/**"
    return match(as_folder) if pattern.endswith("/") else match(pattern) or match(as_folder)
