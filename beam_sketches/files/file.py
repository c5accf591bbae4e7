"""A matched file, and what its name says."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from beam_sketches.errors import InputError, reason_of
from beam_sketches.files import storage

_COMPRESSIONS = {"gz": "gzip", "gzip": "gzip", "zst": "zstd", "zstd": "zstd", "bz2": "bz2", "zip": "zip"}
_FORMATS = {
    **dict.fromkeys(["parquet", "parq", "pq"], "parquet"),
    **dict.fromkeys(["tsv", "tab"], "tsv"),
    **dict.fromkeys(["jsonl", "ndjson", "json"], "jsonl"),
    **dict.fromkeys(["txt", "text", "log"], "text"),
    "csv": "csv",
}


class File(NamedTuple):
    """A matched file.

    Attributes:
        name: The file as the pattern spelled it.
        path: The file as any worker can open it.
        size: Its stored bytes.
        modified: When it last changed, in microseconds since 1970, or 0 if its file system does not say.
    """

    name: str
    path: str
    size: int
    modified: int = 0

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
        return storage.open_file(self.path)


@contextmanager
def reading(file: File) -> Iterator[None]:
    """Turns what the system says about a file into an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {file.name!r}: {reason_of(error)}. Check the file and run again.") from error
