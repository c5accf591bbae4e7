"""What to read from files, and how."""

import zoneinfo
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import UTC, datetime

from beam_sketches.errors import InputError

FORMATS = ("parquet", "csv", "tsv", "jsonl", "text")
MICROSECONDS_IN = {"s": 10**6, "ms": 10**3, "us": 1, "ns": 10**-3}


@dataclass(frozen=True)
class ReadOptions:
    """The columns to read and how to read them. Wherever names or texts are listed, one string will do.

    Attributes:
        columns: The columns of every table. `time`, `weight`, `integers` and `numbers` are added if not listed.
        format: One of `FORMATS`. By default each file's name tells.
        nulls: Texts that mean a missing value.
        integers: Ids to read as integers of any size, also where a file has them as text.
        numbers: Quantities to read as int64.
        weight: One such column in which a negative value is an error.
        encoding: The encoding of text files that have no byte-order mark.
        time: The column to read as `timestamp[us, UTC]`.
        timezone: Where the dates, and the times without a zone, of that column were written.
        time_format: "s", "ms", "us" or "ns" since 1970, or a `strptime` format.
        time_required: Whether a row without a time is an error.
        path_column: The name of one more column, which holds each row's file.
    """

    columns: Sequence[str]
    _: KW_ONLY
    format: str | None = None
    nulls: Sequence[str] = ()
    integers: Sequence[str] = ()
    numbers: Sequence[str] = ()
    weight: str | None = None
    encoding: str = "utf-8"
    time: str | None = None
    timezone: str = "UTC"
    time_format: str | None = None
    time_required: bool = False
    path_column: str | None = None

    def __post_init__(self) -> None:
        for field in ("columns", "nulls", "integers", "numbers"):
            texts = getattr(self, field)
            object.__setattr__(self, field, (texts,) if isinstance(texts, str) else tuple(texts))
        object.__setattr__(self, "columns", tuple(dict.fromkeys((*self.columns, *self.converted))))
        if not self.columns or not all(isinstance(name, str) and name for name in self.columns):
            raise InputError(f"Expected the names of one or more columns, found {self.columns!r}.")
        if self.path_column in self.columns:
            raise InputError(f"path_column={self.path_column!r} is also a column to read. Use another name.")
        if self.format not in (None, *FORMATS):
            raise InputError(f"Unknown format {self.format!r}. Choose from {', '.join(FORMATS)}.")
        _check_encoding(self.encoding)
        _check_timezone(self.timezone)
        _check_time_format(self.time_format)

    @property
    def converted(self) -> tuple[str, ...]:
        """The columns whose type these options fix, whatever a file holds."""
        return (*self.integers, *self.numbers, *(name for name in (self.weight, self.time) if name is not None))


def _check_encoding(name: str) -> None:
    try:
        "a".encode(name)
    except LookupError:
        raise InputError(f"Unknown encoding {name!r}. Give a name such as cp1252 or shift_jis.") from None


def _check_timezone(name: str) -> None:
    try:
        zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(f"Unknown time zone {name!r}. Give a name such as Europe/Paris or UTC.") from None


def _check_time_format(format: str | None) -> None:
    if format is None or format in MICROSECONDS_IN:
        return
    example = datetime(2001, 2, 3, tzinfo=UTC)
    try:
        has_year = datetime.strptime(example.strftime(format), format).year == example.year
    except ValueError:
        has_year = False
    if not has_year:
        raise InputError(
            f"Cannot use the time format {format!r}. Give s, ms, us or ns for times since 1970, "
            "or a strptime format with a year, such as '%d/%m/%Y %H:%M'."
        )
