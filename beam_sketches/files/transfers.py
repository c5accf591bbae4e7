"""Remote files as Python's file objects, which Arrow can read and write."""

import io
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

_LEAST_AHEAD = 1 << 20
_MOST_AHEAD = 16 << 20


class Download(io.RawIOBase):
    """A file whose ranges `fetch(start, stop)` gives. A read takes only its own bytes, unless it is below `ahead_to`.

    Up to there, each request asks for twice as much as the one before. So a look at the first rows is cheap, and a
    long file does not wait for a request after every block.
    """

    def __init__(self, fetch: Callable[[int, int], bytes], size: int, ahead_to: int) -> None:
        self._fetch, self._size = fetch, size
        self._ahead_to, self._ahead = min(ahead_to, size), _LEAST_AHEAD
        self._position = self._held_at = 0
        self._held = b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        stop = self._size if size < 0 else min(start + size, self._size)
        data = self._held[start - self._held_at : stop - self._held_at] if self._held_at <= start < stop else b""
        if (missing := start + len(data)) < stop:
            self._held = self._fetch(missing, max(stop, min(missing + self._ahead, self._ahead_to)))
            self._held_at, self._ahead = missing, min(2 * self._ahead, _MOST_AHEAD)
            data += self._held[: stop - missing]
        self._position += len(data)
        return data


class Upload(io.RawIOBase):
    """A client's new file, with each call made within `requesting`. The file appears when it is closed."""

    def __init__(self, file: Any, requesting: Callable[[], AbstractContextManager[None]]) -> None:
        self._file, self._requesting, self._position = file, requesting, 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def write(self, data: Any) -> int:
        with self._requesting():
            self._file.write(data)
        size = memoryview(data).nbytes
        self._position += size
        return size

    def close(self) -> None:
        if not self.closed:
            super().close()
            with self._requesting():
                self._file.close()
