"""Keeping compiled kernels on disk.

numba's own cache looks only at the file in which a kernel stands. After an upgrade that changes a function which
the kernel inlines from another file, it would go on running the old machine code. Ours is keyed on all the sources.
"""

import contextlib
import hashlib
import pathlib
import pickle
import zlib
from collections.abc import Callable
from typing import Any

import numba
from numba.core import caching, registry, serialize
from numba.core.runtime import rtsys

_PACKAGE = pathlib.Path(__file__).parents[1]
# Read at import, since the files may be upgraded under a process that is still running.
_SOURCES = hashlib.sha256(b"\0".join(path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py")))).hexdigest()


def compiled(function: Callable[..., Any], signature: tuple[Any, ...]) -> Any:
    """The function as machine code for these types: from the cache, or else compiled now and put there."""
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    entry = _Entry.of(function, signature)
    if entry and (result := entry.load()):
        dispatcher.add_overload(result)
    else:
        dispatcher.compile(signature)
        if entry:
            entry.save(dispatcher.overloads[signature])
    dispatcher.disable_compile()
    return dispatcher


class _Entry:
    """One file of machine code. It starts with a checksum that also covers the sources that it was made from."""

    def __init__(self, folder: str, function: Callable[..., Any], signature: tuple[Any, ...]) -> None:
        self._context = registry.cpu_target.target_context
        machine = repr((signature, self._context.codegen().magic_tuple())).encode()
        name = f"{function.__module__}.{function.__name__}.{zlib.crc32(machine):08x}.nbc"
        self._path = pathlib.Path(folder, name)
        self._key = machine + repr((_SOURCES, numba.__version__, numba.config.PYVERSION)).encode()

    @classmethod
    def of(cls, function: Callable[..., Any], signature: tuple[Any, ...]) -> "_Entry | None":
        """The entry in the folder that numba would choose. None if there is none, as in a read-only container."""
        try:
            return cls(caching.CompileResultCacheImpl(function).locator.get_cache_path(), function, signature)
        except (RuntimeError, OSError):
            return None

    def load(self) -> Any:
        """None if the file is absent, damaged, or made from other sources."""
        try:
            data = self._path.read_bytes()
        except OSError:
            return None
        if data[:32] != self._checksum(data[32:]):
            return None
        # numba's own loading first imports everything that it can compile, which takes a quarter of a second.
        rtsys.initialize(self._context)
        return numba.core.compiler.CompileResult._rebuild(self._context, *pickle.loads(data[32:]))

    def save(self, result: Any) -> None:
        """Two processes may write at once. If that garbles the file, its checksum tells."""
        payload = serialize.dumps(result._reduce())
        with contextlib.suppress(OSError):
            self._path.write_bytes(self._checksum(payload) + payload)

    def _checksum(self, payload: bytes) -> bytes:
        return hashlib.sha256(self._key + payload).digest()
