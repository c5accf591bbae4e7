"""Values from users' files as text that stays text, wherever it is shown."""

import datetime
import re
import unicodedata
from typing import Any

# Control characters, halves of surrogate pairs, line separators, and the marks that reorder a line.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def visible(text: str, keep: str = "") -> str:
    r"""The text with what a terminal would act on spelled out.

    >>> print(visible("\x1b[31ma\n"))
    \x1b[31ma\n
    """
    return _UNSAFE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def spelled(value: Any) -> str:
    """A value that is neither missing nor a combination."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime.timedelta):
        return _duration(value)
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


def _duration(value: datetime.timedelta) -> str:
    """Hours, minutes and seconds, as `--of` takes them.

    >>> _duration(-datetime.timedelta(days=1, seconds=61.5))
    '-24:01:01.500000'
    """
    seconds, micros = divmod(abs(value) // datetime.timedelta(microseconds=1), 10**6)
    nanos = getattr(abs(value), "nanoseconds", 0)  # pandas' subclass has them.
    fraction = f".{micros:06}{nanos:03}" if nanos else f".{micros:06}" if micros else ""
    return f"{'-' * (value.days < 0)}{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}{fraction}"


def label(value: Any) -> str:
    """Any value, for people.

    >>> label(("a", None, ""))
    'a, (missing), ""'
    """
    if isinstance(value, tuple):
        return ", ".join(map(label, value))
    if value is None:
        return "(missing)"
    text = visible(spelled(value))
    return text if text and text == text.strip() else f'"{text}"'


def inert(text: str) -> str:
    """Text for a CSV cell, with the apostrophe that keeps a spreadsheet from running it.

    >>> inert("=1+1"), inert("-1")
    ("'=1+1", '-1')
    """
    is_formula = _FORMULA.match(unicodedata.normalize("NFKC", text)) and not _NUMBER.fullmatch(text)
    return "'" * bool(is_formula) + visible(text, keep="\t\n")
