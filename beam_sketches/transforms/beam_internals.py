"""All that we use of Beam's private names. A test fails if Beam moves one of them."""

from typing import Any


class ProcessesElements:
    """For a `DoFn` whose `process` is no method. Beam's runtime type check would pickle it to learn its arguments."""

    def _process_argspec_fn(self) -> Any:
        return _takes_an_element


def in_own_window(view: Any) -> Any:
    """Make a side input come from the element's own window.

    Beam's mapping goes by time, which is ambiguous where windows overlap.
    """
    view._window_mapping_fn = _itself
    return view


def _takes_an_element(element: Any) -> None:
    pass


def _itself(window: Any) -> Any:
    return window
