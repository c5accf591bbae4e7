"""What asking a table gives."""

from typing import Any, NamedTuple


class Answer(NamedTuple):
    """The results for some or all of the keys.

    Attributes:
        rows: An Arrow table.
        doubt: The most that an item which is wrongly missing from it may weigh.
        has_data: Whether anything went into the table that was asked.
    """

    rows: Any
    doubt: float = 0
    has_data: bool = True
