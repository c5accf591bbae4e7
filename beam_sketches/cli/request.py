"""What the command was asked: every option, once. This imports nothing that is slow."""

import dataclasses
import enum
import importlib.util
import os
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from beam_sketches.errors import SketchError

Every = enum.StrEnum("Every", ["hour", "day", "week", "month"])
Format = enum.StrEnum("Format", ["table", "csv", "json"])
InputFormat = enum.StrEnum("InputFormat", ["parquet", "csv", "tsv", "jsonl", "text"])

FIGURES = ("estimate", "lower", "upper")
_IMAGES = (".png", ".svg", ".pdf")
_RENAMED = {"integers": "--int", "n": "-n"}


def _option(metavar: str | None, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False, **more)


def flag(field: str) -> str:
    """A field of `Request` as the command line spells it."""
    return _RENAMED.get(field, f"--{field.replace('_', '-')}")


@dataclasses.dataclass(frozen=True)
class Request:
    """A command and its arguments. Making one raises `SketchError` if they contradict each other."""

    command: str
    beam_arguments: Sequence[str]
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Files, folders, globs or sketch tables.")]
    item: Annotated[list[str] | None, _option("COLUMN", "What to count. Repeat it to count combinations.")] = None
    of: Annotated[list[str] | None, _option("ITEM", "An item to look up; a,b for a combination. Repeatable.")] = None
    n: Annotated[int, _option("N", "How many items to list for each group (10).", "-n", min=1)] = 10
    by: Annotated[list[str] | None, _option("COLUMN", "Answer for each value of this. Repeatable.")] = None
    weight: Annotated[str | None, _option("COLUMN", "Add up this column, in place of 1 a row.")] = None
    time: Annotated[str | None, _option("COLUMN", "Each row's time, for --every.")] = None
    every: Annotated[Every | None, _option(None, "Answer for each period. Weeks start on Monday.")] = None
    timezone: Annotated[str | None, _option("NAME", "Of the periods, and of times without a zone (UTC).")] = None
    time_format: Annotated[str | None, _option("FORMAT", "s, ms, us or ns since 1970, or as %d/%m/%Y.")] = None
    null: Annotated[list[str] | None, _option("TEXT", "A text that means no value, such as NA. Repeatable.")] = None
    integers: Annotated[list[str] | None, _option("COLUMN", "Read as whole numbers. Repeatable.", "--int")] = None
    encoding: Annotated[str | None, _option("NAME", "Of text files (utf-8).")] = None
    input_format: Annotated[InputFormat | None, _option(None, "If the files' names do not tell.")] = None
    sketches: Annotated[str | None, _option("COLUMN", "Merge another system's column of Theta sketches.")] = None
    error: Annotated[float | None, _option("SHARE", "Size the sketch for this error, such as 0.01.")] = None
    k: Annotated[int | None, _option("N", "Hashes kept; exact up to that many items (4096).", "--k", min=1)] = None
    capacity: Annotated[int | None, _option("N", "Candidates kept (1024).", min=1)] = None
    width: Annotated[int | None, _option("N", "Counters in a Count-Min row (8192).", min=1)] = None
    depth: Annotated[int | None, _option("N", "Count-Min rows (7).", min=1)] = None
    seed: Annotated[int | None, _option("N", "Only sketches of one seed merge (9001).", min=0)] = None
    confidence: Annotated[float, _option("SHARE", "The chance that an interval holds the truth (0.95).")] = 0.95
    save: Annotated[str | None, _option("TABLE", "Keep the sketches in this Parquet file.")] = None
    shards: Annotated[int | None, _option("N", "Make --save a folder of N files, for a cluster.", min=1)] = None
    format: Annotated[Format, _option(None, "How to print the results (table).")] = Format.table
    plot: Annotated[str | None, _option("IMAGE", "Draw the results in a .png, .svg or .pdf file.")] = None
    verbose: Annotated[bool, _option(None, "Show Beam's log, and tracebacks.", "--verbose")] = False

    def __post_init__(self) -> None:
        for field, needed in [("time", "every"), ("timezone", "every"), ("time_format", "time"), ("shards", "save")]:
            if self.given(field) and not self.given(needed):
                raise SketchError(f"{flag(field)} has no effect without {flag(needed)}. Give both or neither.")
        for field, rival in [("error", "k"), ("error", "width"), ("error", "capacity"), ("sketches", "item")]:
            if self.given(field) and self.given(rival):
                raise SketchError(f"{flag(field)} and {flag(rival)} decide the same thing. Give one of them.")
        for field in ("error", "confidence"):
            if self.given(field) and not 0 < getattr(self, field) < 1:
                raise SketchError(f"{flag(field)} must lie between 0 and 1 (5% is 0.05), not {getattr(self, field)}.")
        if self.command == "count" and not self.of and not self.save:
            raise SketchError("Say what to look up with --of, or keep the sketches with --save.")
        if self.command == "overlap" and not self.by and len(set(self.files)) < 2:
            raise SketchError("There is nothing to compare. Give two or more FILEs, or name the groups with --by.")
        self._check_columns()
        if self.plot is not None:
            _check_image(self.plot)

    def given(self, field: str) -> bool:
        return getattr(self, field) not in (None, [])

    def _check_columns(self) -> None:
        by = self.by or []
        taken = ["period", *FIGURES, *(["item"] if self.command in ("top", "count") else [])]
        for name in by:
            if name in taken:
                raise SketchError(f"--by {name} clashes with a column of the results. For periods, use --every.")
            if by.count(name) > 1:
                raise SketchError(f"--by {name} is given twice. Give it once.")
        for name in self.integers or []:
            if self.item and name not in (*self.item, *by, self.weight):
                raise SketchError(f"--int {name} names no column in use. Spell it as in --item or --by.")


def _check_image(path: str) -> None:
    if not path.lower().endswith(_IMAGES):
        raise SketchError(f"--plot {path!r} names no kind of image. End it in {', '.join(_IMAGES)}.")
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise SketchError(f"--plot {path!r} lies in no folder on this machine. Make the folder first.")
    if importlib.util.find_spec("matplotlib") is None:
        raise SketchError("--plot needs matplotlib. Install it with: pip install matplotlib")
