"""The units of reading: a part goes to one worker, which decodes its pieces on several threads."""

from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa

from beam_sketches.files import File


class Part(NamedTuple):
    """The rows of a file that begin in its bytes `start` to `stop`."""

    file: File
    start: int
    stop: int
    glance: bool = False  # Only the first rows are likely to be wanted, so pieces may be small.

    @classmethod
    def whole(cls, file: File, glance: bool = False) -> "Part":
        return cls(file, 0, file.size, glance)

    @property
    def is_whole(self) -> bool:
        return self.size == self.file.size

    @property
    def size(self) -> int:
        """Stored bytes. The sizes of a file's parts add up to the file's."""
        return self.stop - self.start


class Cells(NamedTuple):
    """The needed columns that a file has, in its own types. There may be none, so the rows are counted apart."""

    columns: dict[str, pa.Array]
    rows: int


class Piece(NamedTuple):
    """Rows that can be decoded on their own, on any thread.

    Attributes:
        decode: Gives the rows.
        place: Says where one of them is in the file, as "line 7". Slow, so only for errors.
        position: How far into the stored file reading has come.
        knows_nulls: Whether `decode` has already made the texts in `nulls` missing.
    """

    decode: Callable[[], Cells]
    place: Callable[[int], str]
    position: int
    knows_nulls: bool = False
