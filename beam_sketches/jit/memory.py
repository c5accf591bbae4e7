"""Memory by its address, for kernels whose rows lie in many buffers."""

from typing import Any

import numba
import numpy as np
import pyarrow as pa
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import DTypeLike, NDArray

from beam_sketches.jit.kernels import inline

_LARGE = 1 << 16

# glibc gives freed memory back to the system unless it has seen a larger block freed. Without this one, each of NumPy's
# temporary arrays of a megabyte would be faulted in anew, which costs more than hashing it. No page of it is touched.
np.empty(16 << 20, np.uint8)


def empty(size: int, dtype: DTypeLike) -> NDArray[Any]:
    """Like `np.empty`. A large array comes from Arrow's pool, which reuses pages. NumPy faults in new ones."""
    if size < _LARGE:
        return np.empty(size, dtype)
    return np.frombuffer(pa.allocate_buffer(int(size) * np.dtype(dtype).itemsize), dtype)


def address_of(array: NDArray[Any]) -> int:
    return array.__array_interface__["data"][0]  # type: ignore[no-any-return]


@intrinsic  # type: ignore[untyped-decorator]
def _pointer(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], cgutils.voidptr_t)

    return types.voidptr(types.int64), generate


@inline
def array_at(address: Any, size: Any, dtype: Any) -> Any:
    """In a kernel, the array of `size` elements at an address that is aligned for them."""
    return numba.carray(_pointer(address), size, dtype)
