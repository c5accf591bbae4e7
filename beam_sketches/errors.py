"""The errors that this library raises for values. A wrong type raises `TypeError`."""


class SketchError(ValueError):
    """A size, a weight, a file or a sketch cannot be used. The message says why."""


class IncompatibleSketches(SketchError):
    """Two sketches, or a sketch and a question, do not match, so any answer would be wrong."""


class CorruptSketch(SketchError):
    """Bytes are not a whole, undamaged sketch that this version can read."""
