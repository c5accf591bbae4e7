"""All that goes to standard error: one plain line for each note or failure."""

import contextlib
import logging
import re
import sys
import traceback
from collections.abc import Iterator
from typing import Any, TextIO, cast

from beam_sketches.cli.request import Request, flag
from beam_sketches.cli.text import visible
from beam_sketches.errors import SketchError, without_step

# The library's arguments that are not named as the fields of `Request` are.
_FIELDS = {
    "key": "by",
    "nulls": "null",
    "numbers": "integers",
    "format": "input_format",
    "condition": "where",
    "edges": "bins",
}
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# Quoted text, a spec such as Kmv(k=16), or an argument. The first two are matched so that they are passed over.
_TOKEN = re.compile(
    rf"(?<!\w)b?(?:{_QUOTED})|\b[A-Z]\w*\((?:[^()]|\([^()]*\))*\)"
    rf"|(?<![\w/-])(?P<name>[a-z_]+)=(?P<value>None|True|'\\'|{_QUOTED}|(?![^ .,:;]))"
)
_ACCURACY = re.compile(r"^epsilon=(\S+)(?: with delta=\S+)?")


def with_flags(message: str) -> str:
    """A message of the library, with the command's flags in place of its arguments.

    >>> print(with_flags("'time=.csv' has a quote in the cell. Use quote=None, or name it in nulls=."))
    'time=.csv' has a quote in the cell. Use --quote none, or name it in --null.
    """

    def translated(token: re.Match[str]) -> str:
        field = _FIELDS.get(token["name"], token["name"])
        if field not in Request.__annotations__:
            return token[0]
        value = {"None": "none", "True": ""}.get(token["value"], token["value"])
        return f"{flag(field)} {value}".rstrip()

    return _TOKEN.sub(translated, _ACCURACY.sub(r"--error \1", message))


def say(message: str) -> None:
    print(visible(message), file=sys.stderr)


def report(error: BaseException, with_traceback: bool) -> None:
    """Says why the command failed."""
    if with_traceback:
        print("".join(traceback.format_exception(error)), file=sys.stderr)
    if ours := SketchError.within(error):
        say(f"Error: {with_flags(str(ours))}")
    else:
        lines = "".join(traceback.format_exception_only(error)).strip().splitlines()
        cause = lines[-1 if "Traceback" in str(error) else 0]
        say(f"Error: {without_step(cause).rstrip('.')}. Run again with --verbose to see where.")


@contextlib.contextmanager
def logging_for(request: Request) -> Iterator[None]:
    """Shows our warnings, and Beam's if it was given options. Its errors are left to `report`."""

    packages = ("beam_sketches", "apache_beam") if request.beam_arguments else ("beam_sketches",)

    def is_wanted(record: logging.LogRecord) -> bool:
        is_warning = record.levelno == logging.WARNING and "Traceback" not in record.getMessage()
        return is_warning and record.name.startswith(packages)

    root, handler = logging.getLogger(), logging.StreamHandler() if request.verbose else _Warnings()
    level, handlers = root.level, root.handlers
    if request.verbose:
        root.setLevel(logging.INFO)
    else:
        handler.addFilter(is_wanted)
        # It warns of each server that it starts and stops, the latter as the process ends.
        logging.getLogger("apache_beam.utils.subprocess_server").setLevel(logging.ERROR)
    root.handlers = [handler]  # Importing Beam can install one that would print its tracebacks.
    try:
        with contextlib.redirect_stderr(sys.stderr if request.verbose else cast(TextIO, _NoTracebacks(sys.stderr))):
            yield
    finally:
        root.handlers = handlers
        root.setLevel(level)


class _NoTracebacks:
    """A stream without the traceback that a portable runner's worker in this process prints as it fails."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._dropped = stream, False

    def write(self, text: str) -> int:
        is_its_end = self._dropped and text == "\n"
        self._dropped = text.startswith("Traceback (most recent call last):")
        return len(text) if self._dropped or is_its_end else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _Warnings(logging.Handler):
    """Says each thing once, though a file's start is read twice."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            say(f"Warning: {with_flags(message) if record.name.startswith('beam_sketches') else message}")
