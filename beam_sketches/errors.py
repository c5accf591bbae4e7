"""The errors that this library raises for values. A wrong type raises `TypeError`."""

import os
import re
import reprlib
import traceback
from typing import Self

_STEP = re.compile(r" \[while running .*")

_short = reprlib.Repr()
_short.maxstring = _short.maxother = 80
_short.maxlist = 40
shown = _short.repr
"""`repr` of a user's value, cut to a length that suits a message."""


class SketchError(ValueError):
    """A size, a weight, a file or a sketch cannot be used. The message says why."""

    @classmethod
    def within(cls, error: BaseException) -> Self | None:
        """The error of this class that made a pipeline fail, with its own message, or None if there was none.

        Beam adds the step's name to a message, and portable runners pass on only the text of a traceback.

        >>> InputError.within(InputError("no such file [while running 'Read']"))
        InputError('no such file')
        """
        names = "|".join(kind.__name__ for kind in (cls, *cls.__subclasses__()))
        found = re.findall(rf"\b{__name__}\.(?:{names}): (.*)", "".join(traceback.format_exception(error)))
        return cls(without_step(found[-1])) if found else None


class IncompatibleSketches(SketchError):
    """Two sketches, or a sketch and a question, do not match, so any answer would be wrong."""


class CorruptSketch(SketchError):
    """Bytes are not a whole, undamaged sketch that this version can read."""


class InputError(SketchError):
    """A file cannot be read as asked. The message is one line: the file, the place and the remedy."""


def without_step(message: str) -> str:
    """A message without the name of the step that Beam has added to it."""
    return _STEP.sub("", message)


def reason_of(error: OSError) -> str:
    """What the system says, on one line."""
    return os.strerror(error.errno) if error.errno else " ".join(str(error).split())
