"""Zip archives that hold one file, which is how downloads and Windows compress a table."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from beam_sketches.errors import InputError, shown
from beam_sketches.files import File, is_hidden


@contextmanager
def only_member(file: File, stored: Any) -> Iterator[Any]:
    """The one file in an archive, open for reading. Damage is an `OSError`, as in other compressions."""
    try:
        with zipfile.ZipFile(stored) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/") and not is_hidden(name)]
            if len(names) != 1:
                raise InputError(f"{file.name!r} holds {len(names)} files, not one: {shown(names)}. Unpack it first.")
            try:
                member = archive.open(names[0])
            except RuntimeError as error:  # A password, or a method that Python lacks.
                raise InputError(f"Cannot open the archive {file.name!r} ({error}). Unpack it first.") from error
            with member:
                yield member
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise OSError(str(error)) from error


def member_format(file: File) -> str | None:
    """The format that the name of an archive's file tells."""
    with file.open() as stored, only_member(file, stored) as member:
        inner = File(member.name, file.path, 0)
    return None if inner.compression or inner.format == "parquet" else inner.format
