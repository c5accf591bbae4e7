"""Where a sketch table's files go, and how they replace the old ones all at once.

Files are written under hidden names and then renamed. A table of one file is replaced by that alone. In a folder,
the new files name the writes that they replace, so a reader takes the old table until the new one is whole.
"""

import os
import uuid
from collections.abc import Iterable
from typing import NamedTuple

from beam_sketches.core import checks
from beam_sketches.errors import InputError
from beam_sketches.files import File, Pattern, existing_files, storage
from beam_sketches.tables.format import Shard
from beam_sketches.tables.opening import is_sketch_table, shard_of


class Target(NamedTuple):
    """One writing of a table. `old` are the files that it makes obsolete, and `replaces` their writes."""

    path: str
    is_folder: bool
    shards: int
    write: str
    old: list[str]
    replaces: tuple[str, ...]

    @classmethod
    def at(cls, path: str, shards: int) -> "Target":
        """Raises rather than plan to overwrite anything but a sketch table. `path` comes from `resolved`."""
        files = existing_files(path)
        is_file = [file.name for file in files] == [path]
        is_folder = not is_file and (shards > 1 or bool(files) or path.endswith("/") or os.path.isdir(path))
        if is_file and shards > 1:
            raise InputError(f"{path!r} is a file, but a table of {shards} shards is a folder. Choose another path.")
        if not is_folder and File(path, path, 0).format not in (None, "parquet"):
            raise InputError(f"A sketch table is a Parquet file, but {path!r} is named as text. End it in .parquet.")
        for file in files:
            if not is_sketch_table(file):
                raise InputError(f"{file.name!r} is not a sketch table, so it is not replaced. Choose another path.")
        old = files if is_folder else []
        for file in old:
            if file.name != _shard_path(path, shard_of(file)):
                raise InputError(f"The folder {path!r} holds other tables, such as {file.name!r}. Name a new file.")
        replaces = tuple(sorted({shard_of(file).write for file in old}))
        return cls(path, is_folder, shards, uuid.uuid4().hex, [file.name for file in old], replaces)

    def shard(self, number: int) -> Shard:
        return Shard(self.write, number, self.shards, self.replaces)

    def final_path(self, number: int) -> str:
        return _shard_path(self.path, self.shard(number)) if self.is_folder else self.path

    def hidden_path(self, number: int) -> str:
        """A new name at each call, since a runner may make two attempts at once."""
        folder, name = storage.split(self.final_path(number))
        return storage.join(folder, f".{name}.{uuid.uuid4().hex}.tmp")

    def commit(self, written: Iterable[tuple[int, str]]) -> None:
        """Moves the hidden files into place. It may be repeated after an interruption."""
        for number, hidden in written:
            final = self.final_path(number)
            if storage.exists(hidden):
                storage.replace(hidden, final)
            elif [shard_of(file).write for file in existing_files(final)] != [self.write]:
                raise InputError(f"A worker wrote {hidden!r}, but it is not there. Use a path that all workers share.")
        storage.delete([path for path in self.old if storage.exists(path)])


def resolved(path: Pattern, shards: int) -> tuple[str, int]:
    """The checked arguments of a write, with a path that means the same on every worker."""
    name = os.fspath(path)
    if storage.is_local(name):
        name = os.path.realpath(os.path.expanduser(name)) + "/" * name.endswith("/")
    return name, checks.whole_number("shards", shards, 1, 99_999)


def _shard_path(folder: str, shard: Shard) -> str:
    return storage.join(folder, f"part-{shard.number:05}-of-{shard.of:05}-{shard.write}.parquet")
