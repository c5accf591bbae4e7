"""What the command was asked: every option, once."""

import dataclasses
import enum
import functools
import importlib.util
import os
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from beam_sketches.errors import SketchError

Every = enum.StrEnum("Every", ["hour", "day", "week", "month", "quarter", "year"])
Format = enum.StrEnum("Format", ["table", "csv", "json"])
InputFormat = enum.StrEnum("InputFormat", ["parquet", "csv", "tsv", "jsonl", "text"])
Texts = list[str] | None

GROUPS = ("The question", "Periods", "Which rows", "Reading files", "Accuracy", "Sketch tables", "Output")
_IMAGES = (".png", ".svg", ".pdf")
_FLAGS = {"integers": "--int", "n": "-n", "largest": "-n"}


def _option(group: str, metavar: str | None, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False, rich_help_panel=group, **more)


_question, _periods, _rows, _files, _accuracy, _tables, _output = (functools.partial(_option, g) for g in GROUPS)


def flag(field: str) -> str:
    """A field of `Request` as the command line spells it."""
    return _FLAGS.get(field, f"--{field.replace('_', '-')}")


@dataclasses.dataclass(frozen=True)
class Request:
    """The arguments of a command. Making one raises `SketchError` if they contradict each other."""

    beam_arguments: Sequence[str]
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Files, folders, globs or sketch tables.")]

    item: Annotated[Texts, _question("COLUMN", "What to count. Repeat it to count combinations.")] = None
    of: Annotated[Texts, _question("ITEM", "An item to look up; a,b for a combination. Repeatable.")] = None
    by: Annotated[Texts, _question("COLUMN", "Answer for each value of this. Repeatable.")] = None
    n: Annotated[int, _question("N", "How many items to list for each group (10).", "-n", min=1)] = 10
    largest: Annotated[int | None, _question("N", "List only the N largest groups.", "-n", min=1)] = None
    weight: Annotated[str | None, _question("COLUMN", "Add up this column, in place of 1 a row.")] = None

    decimals: Annotated[int | None, _question("N", "Places to keep of weights such as 22.96 (0).", min=0)] = None
    bins: Annotated[str | None, _question("A,B,...", "Where each bin starts (1,2,3,5,10).", "--bins")] = None
    expr: Annotated[str | None, _question("SETS", "Count one set, such as '(shop | blog) - app'.")] = None
    subtotals: Annotated[bool, _question(None, "Also answer for fewer --by columns.", "--subtotals")] = False

    time: Annotated[str | None, _periods("COLUMN", "Each row's time, for --every, --since and --until.")] = None
    every: Annotated[
        Every | None, _periods("PERIOD", "Answer for each hour, day, week (from Monday), month, quarter or year.")
    ] = None
    timezone: Annotated[str | None, _periods("NAME", "Of the periods, and of times without a zone (UTC).")] = None
    rolling: Annotated[int | None, _periods("N", "Count each period with the N - 1 before it.", min=1)] = None
    cumulative: Annotated[bool, _periods(None, "Count each period with all before it.", "--cumulative")] = False
    first_seen: Annotated[bool, _periods(None, "Count only items that no earlier period has.", "--first-seen")] = False
    change: Annotated[bool, _periods(None, "List the largest rises and falls.", "--change")] = False

    where: Annotated[str | None, _rows("SQL", "Only those that meet a condition, such as \"site = 'shop'\".")] = None
    since: Annotated[str | None, _rows("TIME", "Only those from this date or time on.")] = None
    until: Annotated[str | None, _rows("TIME", "Only those before this date or time.")] = None

    rename: Annotated[Texts, _files("OLD=NEW", "Rename a column in the files that have it. Repeatable.")] = None
    explode: Annotated[str | None, _files("COLUMN", "Make a row of each element of this list.")] = None
    optional: Annotated[Texts, _files("COLUMN", "A column that some files lack. Repeatable.")] = None
    null: Annotated[Texts, _files("TEXT", "A text that means no value, such as NA. Repeatable.")] = None
    integers: Annotated[Texts, _files("COLUMN", "Read as whole numbers. Repeatable.", "--int")] = None
    time_format: Annotated[str | None, _files("FORMAT", "s, ms, us or ns since 1970, excel, or as %d/%m/%Y.")] = None
    input_format: Annotated[
        InputFormat | None, _files("FORMAT", "parquet, csv, tsv, jsonl or text, if the files' names do not tell.")
    ] = None
    encoding: Annotated[str | None, _files("NAME", "Of text files (utf-8).")] = None
    delimiter: Annotated[str | None, _files("CHAR", "What separates the cells of CSV; \\t for a tab.")] = None
    quote: Annotated[str | None, _files("CHAR", 'What quotes a cell ("), or none.')] = None
    escape: Annotated[str | None, _files("CHAR", "What makes the next character literal.")] = None
    names: Annotated[str | None, _files("A,B,...", "The columns of CSV files without a header.", "--names")] = None
    sketches: Annotated[str | None, _files("COLUMN", "Merge another system's column of sketches.")] = None

    error: Annotated[float | None, _accuracy("SHARE", "Size the sketch for this error, such as 0.01.")] = None
    k: Annotated[int | None, _accuracy("N", "Hashes kept; exact up to that many items (4096).", "--k", min=1)] = None
    capacity: Annotated[int | None, _accuracy("N", "Candidates kept (1024).", min=1)] = None
    width: Annotated[int | None, _accuracy("N", "Counters in a Count-Min row (8192).", min=1)] = None
    depth: Annotated[int | None, _accuracy("N", "Count-Min rows (7).", min=1)] = None
    seed: Annotated[int | None, _accuracy("N", "Only sketches of one seed merge (9001).", min=0)] = None
    confidence: Annotated[float, _accuracy("SHARE", "The chance that an interval holds the truth (0.95).")] = 0.95

    save: Annotated[str | None, _tables("TABLE", "Keep the sketches in this Parquet file.")] = None
    shards: Annotated[int | None, _tables("N", "Make --save a folder of N files, for a cluster.", min=1)] = None
    overwrite: Annotated[bool, _tables(None, "Let --save drop periods that the table holds.", "--overwrite")] = False
    allow_repeats: Annotated[
        bool, _tables(None, "Add up tables that were made from the same data.", "--allow-repeats")
    ] = False

    format: Annotated[Format, _output("FORMAT", "table (the default), csv or json.", "--format")] = Format.table
    plot: Annotated[str | None, _output("IMAGE", "Draw the results in a .png, .svg or .pdf file.")] = None
    verbose: Annotated[bool, _output(None, "Show tracebacks, and Beam's log.", "--verbose")] = False

    def __post_init__(self) -> None:
        for field, uses in _NEEDS.items():
            if self.given(field) and not any(map(self.given, uses)):
                needed = " or ".join(map(flag, uses))
                raise SketchError(f"{flag(field)} has no effect without {needed}. Give both or neither.")
        for field, rival in _RIVALS:
            if self.given(field) and self.given(rival):
                raise SketchError(f"{flag(field)} and {flag(rival)} decide the same thing. Give one of them.")
        for field in ("error", "confidence"):
            if self.given(field) and not 0 < getattr(self, field) < 1:
                raise SketchError(f"{flag(field)} must lie between 0 and 1 (5% is 0.05), not {getattr(self, field)}.")
        for old, new in self.renamed:
            if not (old and new):
                raise SketchError(f"--rename takes OLD=NEW, such as customer_id=user, not {old or new!r}.")
        self._check_columns()
        if self.plot is not None:
            _check_image(self.plot)

    def given(self, field: str) -> bool:
        value = getattr(self, field)
        return value is not False and value not in (None, [])

    @property
    def renamed(self) -> list[tuple[str, str]]:
        return [(old, new) for old, _, new in (text.partition("=") for text in self.rename or [])]

    def _check_columns(self) -> None:
        by = self.by or []
        for name in by:
            if by.count(name) > 1:
                raise SketchError(f"--by {name!r} is given twice. Give it once.")
        for field in ("integers", "optional"):
            for name in getattr(self, field) or []:
                if self.item and name not in (*self.item, *by, self.weight, self.time, self.explode) and not self.where:
                    raise SketchError(f"{flag(field)} {name!r} names no column in use. Spell it as in --item or --by.")


# An option, and those of which it needs one.
_NEEDS = {
    "time": ("every", "since", "until"),
    "timezone": ("every", "since", "until", "where"),
    "time_format": ("time",),
    "shards": ("save",),
    "overwrite": ("save",),
    "largest": ("by",),
    "subtotals": ("by",),
    **dict.fromkeys(["rolling", "cumulative", "first_seen", "change"], ("every",)),
}
_RIVALS = [
    ("error", "k"),
    ("error", "width"),
    ("error", "capacity"),
    ("sketches", "item"),
    ("sketches", "weight"),
    ("rolling", "cumulative"),
    ("largest", "subtotals"),
]


def _check_image(path: str) -> None:
    if not path.lower().endswith(_IMAGES):
        raise SketchError(f"--plot {path!r} names no kind of image. End it in {', '.join(_IMAGES)}.")
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise SketchError(f"--plot {path!r} lies in no folder on this machine. Make the folder first.")
    if importlib.util.find_spec("matplotlib") is None:
        raise SketchError("--plot needs matplotlib. Install it with: pip install matplotlib")
