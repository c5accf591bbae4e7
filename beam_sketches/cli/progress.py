"""A progress bar for long local runs."""

import contextlib
import sys
import threading
from collections.abc import Iterator
from typing import Protocol

QUIET_SECONDS = 1.0


class Reader(Protocol):
    """Whatever reads the files. Another thread may look at how far it has come."""

    total_bytes: int
    bytes_done: int


@contextlib.contextmanager
def progress_of(reader: Reader | None) -> Iterator[None]:
    """Shows on a terminal how much has been read in this process, unless that is over in a moment."""
    if reader is None or not sys.stderr.isatty():
        yield
        return
    finished = threading.Event()
    thread = threading.Thread(target=_show, args=(reader, finished))
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def _show(reader: Reader, finished: threading.Event) -> None:
    while not (finished.wait(QUIET_SECONDS) or reader.bytes_done):
        pass
    if finished.is_set():
        return
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    columns = (*Progress.get_default_columns(), DownloadColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task = bar.add_task("Reading", total=reader.total_bytes, completed=reader.bytes_done)
        while not finished.wait(0.2):
            bar.update(task, completed=reader.bytes_done, refresh=True)
