"""Making and viewing Arrow arrays without `pa.array`, `pa.scalar` or `to_numpy`.

Those import pandas, as does a Python value that is passed to a compute function. The import takes longer than reading
most files.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from beam_sketches.items.arrow import from_numpy


def to_numpy(values: pa.Array) -> NDArray[Any]:
    """Numbers as a NumPy array, with 0 for a null."""
    return np.from_dlpack(values.fill_null(scalar(0, values.type)) if values.null_count else values)


def from_texts(texts: Sequence[str | bytes | None]) -> pa.Array:
    """A string array.

    >>> from_texts(["é", None, ""]).to_pylist()
    ['é', None, '']
    """
    encoded = [text.encode(errors="backslashreplace") if isinstance(text, str) else text or b"" for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    validity = from_numpy(np.array([text is not None for text in texts])).buffers()[1] if None in texts else None
    buffers = [validity, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def from_values(values: Sequence[Any], type: pa.DataType) -> pa.Array:
    """Numbers, booleans or texts in this type, by way of their spelling. Arrow refuses those that do not fit."""
    return from_texts([None if value is None else str(value) for value in values]).cast(type)


def scalar(value: Any, type: pa.DataType) -> pa.Scalar:
    """A number, a boolean, a text or None, as a compute function takes it."""
    return pa.nulls(1, type)[0] if value is None else from_values([value], type)[0]


def first_true(mask: pa.Array | pa.ChunkedArray) -> int:
    """The first row that is true, or -1."""
    return int(pc.index(mask, TRUE).as_py())


def one_chunk(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    if not column.num_chunks:
        return pa.nulls(0, column.type)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


FALSE, TRUE = from_numpy(np.array([False, True]))
