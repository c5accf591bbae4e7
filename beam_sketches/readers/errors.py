"""An error about one value, on its way to the code that knows the file."""

from beam_sketches.errors import InputError


class BadValue(Exception):
    """A value that cannot be converted. Whoever knows the file turns it into an `InputError`."""

    def __init__(self, row: int, problem: str, column: str | None = None) -> None:
        super().__init__(problem)
        self.row, self.column = row, column

    def at(self, file: str, place: str, column: str) -> InputError:
        return InputError(f"{file!r}, {place}, column {column!r}: {self}")
