"""Finding the files that paths, folders and globs name, in the same way on every file system."""

import fnmatch
import glob
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence

from beam_sketches.errors import InputError, reason_of
from beam_sketches.files import storage
from beam_sketches.files.file import File, Partition, partition_of
from beam_sketches.files.lake_tables import LakeTables
from beam_sketches.files.storage import is_local
from beam_sketches.files.stores import Entry, store_of

Pattern = str | os.PathLike[str]

_WILDCARD = re.compile(r"[*?[]")
_HIDDEN = re.compile(r"(?:^|[/\\])(?:\.|_(?![^/\\]*=))")


def match_files(
    patterns: Pattern | Iterable[Pattern], *, skip: Callable[[Partition], bool] = lambda partition: False
) -> list[File]:
    """The files that the paths, folders and globs name: each once, in the patterns' order, then by name.

    Folders and wildcards pass over names that start with "." or "_", such as `_SUCCESS`. Of a Delta table, only the
    files of its current version match. A pattern that matches nothing is an error, unless that is because of `skip`,
    which says whether to leave out the folders and files of a partition.
    """
    listed = listed_patterns(patterns)
    if not listed:
        raise InputError("No files were given. Give a path, a folder or a glob.")
    files: dict[str, File] = {}
    tables, skipped = LakeTables(), []

    def is_skipped(partition: Partition) -> bool:
        if result := bool(partition) and skip(partition):
            skipped.append(partition)
        return result

    for pattern in listed:
        before = len(skipped)
        try:
            if is_local(pattern):
                pattern = os.path.expanduser(pattern)
                matched = list(_match_local(pattern, is_skipped))
            else:
                matched = _match_remote(pattern, tables)
            current = tables.current(matched, pattern)
        except InputError:
            raise
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot list {pattern!r}: {' '.join(str(error).split())}") from error
        if not matched and len(skipped) == before:
            raise InputError(f"No file matches {pattern!r}. Check the path.")
        for file in sorted(current, key=lambda file: file.name):
            if not is_skipped(file.partition):
                files.setdefault(file.path, file)
    if not files and not skipped:
        raise InputError(f"{pattern!r} has no file that is in the current version of its Delta table. Check the path.")
    return list(files.values())


def listed_patterns(patterns: Pattern | Iterable[Pattern]) -> list[str]:
    return [os.fspath(one) for one in ([patterns] if isinstance(patterns, str | os.PathLike) else patterns)]


def existing_files(path: str) -> list[File]:
    """The file at exactly this path, or the files in that folder. There may be none."""
    if not is_local(path):
        try:
            return _visible_at(path, _list_at(path))
        except OSError as error:
            raise InputError(f"Cannot list {path!r}: {reason_of(error)}") from error
    return list(_files_at(path, lambda partition: False)) if os.path.exists(path) else []


def is_hidden(relative_path: str) -> bool:
    """Whether a name in the path starts with "." or "_". As in Spark, a partition such as `_day=1` is not hidden."""
    return _HIDDEN.search(relative_path) is not None


def _fixed_folder(pattern: str) -> str:
    """The start of a pattern, up to the name that holds its first wildcard."""
    return re.sub(r"[^/\\]*$", "", _WILDCARD.split(pattern)[0])


def _match_local(pattern: str, skip: Callable[[Partition], bool]) -> Iterator[File]:
    # Beam's own matching walks the whole tree below a glob, and takes "report [1].csv" for one.
    if os.path.exists(pattern):
        yield from _files_at(pattern, skip)
        return
    fixed, real_folders = len(_fixed_folder(pattern)), dict[str, str]()
    globs = _names_in(pattern[fixed:])
    # A final "**" would give each file again for every folder above it.
    for name in glob.iglob(re.sub(r"(?<![^/\\])\*\*$", "*", pattern), recursive=True):
        if not is_hidden(name[fixed:]) or _fits(_names_in(name[fixed:]), globs):
            yield from _files_at(name, skip, real_folders)


def _names_in(local_path: str) -> list[str]:
    return re.split(r"/+", local_path.replace(os.sep, "/"))


def _files_at(
    name: str, skip: Callable[[Partition], bool], real_folders: dict[str, str] | None = None
) -> Iterator[File]:
    """`real_folders` remembers what `realpath` said of each folder, which costs more than all else here."""
    real_folders = {} if real_folders is None else real_folders
    folder, base = os.path.split(name)
    status = os.lstat(name)
    is_link = stat.S_ISLNK(status.st_mode)
    if is_link and os.path.exists(name):
        status = os.stat(name)
    if stat.S_ISDIR(status.st_mode):
        if folder in real_folders and not is_link and base.strip("."):
            real_folders[name] = real_folders[folder] + base + os.sep
        else:
            real_folders[name] = os.path.join(os.path.realpath(name), "")
        for child in () if skip(partition_of(name)) else os.listdir(name):
            if not is_hidden(child):
                yield from _files_at(os.path.join(name, child), skip, real_folders)
    elif stat.S_ISREG(status.st_mode):
        if folder not in real_folders:
            real_folders[folder] = os.path.join(os.path.realpath(folder), "")
        path = os.path.realpath(name) if is_link else real_folders[folder] + base
        yield File(name, path, status.st_size, status.st_mtime_ns // 1000, partition_of(folder))
    else:
        raise OSError(f"{name!r} is a pipe, a device or a broken link. Save the data in a file.")


def _match_remote(pattern: str, tables: LakeTables) -> list[File]:
    """Beam's globs differ from those on disk, so it only lists, by the pattern's start."""
    listed = _list_at(pattern)
    if listed or not _WILDCARD.search(pattern):
        tables.note_listing(pattern.rstrip("/") + "/", [file.path for file in listed])
        return _visible_at(pattern, listed)
    folder, start = _fixed_folder(pattern), _WILDCARD.split(pattern)[0]
    listed = _list_from(start)
    tables.note_listing(start, [file.path for file in listed])
    globs = pattern[len(folder) :].split("/")
    return [file for file in listed if _fits(file.path[len(folder) :].split("/"), globs)]


def _list_at(path: str) -> list[File]:
    """The remote file at exactly this path, or all that lie below it."""
    exact = storage.remote_file(path)
    # Where there are real folders, Beam describes one as an empty file.
    below = [] if exact and exact.size else _list_from(path.rstrip("/") + "/")
    return below or _remote_files([exact] if exact else [])


def _list_from(prefix: str) -> list[File]:
    """All the remote files whose paths start in this way, at any depth."""
    return _remote_files([entry for entry in storage.list_remote(prefix) if not entry.path.endswith("/")])


def _visible_at(path: str, listed: list[File]) -> list[File]:
    return [file for file in listed if not is_hidden(file.path[len(path.rstrip("/")) :])]


def _remote_files(entries: list[Entry]) -> list[File]:
    files = []
    for path, size, modified, _ in entries:
        folder, name = storage.split(path)
        if not size and not is_hidden(name) and store_of(path).has_folders:
            raise OSError(f"{path!r} is empty or a folder, which Beam cannot look into here. Name the files.")
        files.append(File(path, path, size, modified, partition_of(folder)))
    return files


def _fits(names: Sequence[str], globs: Sequence[str]) -> bool:
    """Whether the globs match a path, or a folder that it lies in. "**" stands for any number of folders."""
    if not any(globs):
        return not any(map(is_hidden, names)) and (bool(names) or not globs)
    if not names:
        return False
    if globs[0] == "**":
        return _fits(names, globs[1:]) or (not is_hidden(names[0]) and _fits(names[1:], globs))
    is_visible = is_hidden(globs[0]) or not is_hidden(names[0])
    return is_visible and fnmatch.fnmatchcase(names[0], globs[0]) and _fits(names[1:], globs[1:])
