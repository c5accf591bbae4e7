"""How much memory a table that is made in this process may take."""

import contextlib
import os
import pathlib

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def table_limit() -> int | None:
    """Half of the memory of the machine or the container, if that is known. Sorting and answering need the rest."""
    limits = []
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(ValueError, OSError):
            limits.append(int(pathlib.Path(path).read_text()))
    return min(limits) // 2 if limits else None
