"""Errors for files that cannot be read, and how they find their way out of a runner."""

import os
import re
import reprlib
import traceback

from beam_sketches.errors import SketchError

_REPORTED = re.compile(r"\bio\.errors\.InputError: (.*?)(?: \[while running .*)?$", re.MULTILINE)

_short = reprlib.Repr()
_short.maxstring = _short.maxother = 80
_short.maxlist = 40
shown = _short.repr
"""`repr` of something found in a file, cut to a length that suits a message."""


def reason_of(error: OSError) -> str:
    """What the system says, on one line."""
    return os.strerror(error.errno) if error.errno else " ".join(str(error).split())


class InputError(SketchError):
    """A file cannot be read as asked. The message is one line: the file, the place and the remedy."""

    @classmethod
    def within(cls, error: BaseException) -> "InputError | None":
        """The input error that made a pipeline fail, with its own message, or None if there was none.

        Beam adds the step's name to a message, and portable runners pass on only a traceback's text.

        >>> InputError.within(InputError("no such file [while running 'Read']"))
        InputError('no such file')
        """
        found = _REPORTED.findall("".join(traceback.format_exception(error)))
        return cls(found[0]) if found else None


class BadValue(Exception):
    """A value that cannot be converted. Whoever knows the file turns it into an `InputError`."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row

    def at(self, file: str, place: str, column: str) -> InputError:
        return InputError(f"{file!r}, {place}, column {column!r}: {self}")
