"""Arrow arrays -> hashes, read straight from their buffers."""

import contextlib
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from beam_sketches.items import hashed, kinds, numbers
from beam_sketches.items.hashed import Hashed
from beam_sketches.items.ndarrays import hash_ndarray
from beam_sketches.items.views import hash_views
from beam_sketches.jit.kernels import Ints, Mask, Words

_FEW_CHUNKS = 4  # more than these in one batch are cheaper to copy together than to hash one by one


def hash_arrow(array: Any, seed: int) -> Hashed:
    """Hash an array or a chunked array, which must not be empty."""
    if not isinstance(array, pa.ChunkedArray):
        return _hash_values(array, seed).only(validity(array))
    if array.num_chunks > _FEW_CHUNKS:
        # A table joins chunks without making a Python object of each. It cannot always unite dictionaries.
        with contextlib.suppress(pa.ArrowInvalid, pa.ArrowCapacityError, pa.ArrowNotImplementedError):
            array = pa.Table.from_arrays([array], [""]).combine_chunks().column(0)
    if array.num_chunks == 1:
        return hash_arrow(array.chunk(0), seed)
    pieces, start = [], 0
    for chunk in filter(len, array.chunks):
        pieces.append((slice(start, start + len(chunk)), hash_arrow(chunk, seed)))
        start += len(chunk)
    return hashed.interleave(pieces, start)


def validity(array: Any) -> Mask | None:
    """Which rows are not null, or None if all."""
    if not array.null_count or array.buffers()[0] is None:
        return None
    first, skip = divmod(array.offset, 8)
    bits = np.frombuffer(array.buffers()[0], np.uint8)[first:]
    return np.unpackbits(bits, count=skip + len(array), bitorder="little")[skip:].view(np.bool_)


def fixed_width(array: Any, dtype: DTypeLike, per_row: int = 1, extra: int = 0) -> NDArray[Any]:
    """The array's own rows of its second buffer, nulls included, without a copy."""
    offset = array.offset * per_row * np.dtype(dtype).itemsize
    return np.frombuffer(array.buffers()[1], dtype, len(array) * per_row + extra, offset)


def number_dtype(arrow_type: Any) -> str:
    """NumPy's name for an integer or float type."""
    family = "f" if pa.types.is_floating(arrow_type) else "i" if pa.types.is_signed_integer(arrow_type) else "u"
    return f"{family}{arrow_type.byte_width}"


def take(array: Any, rows: Ints) -> Any:
    """Some rows of an array or a chunked array."""
    if isinstance(array, pa.ChunkedArray) and array.num_chunks == 1:
        array = array.chunk(0)
    if isinstance(array, pa.Array) and _is_view(array.type):  # Arrow takes no views, and a cast would copy every row
        valid = np.packbits(_present(array)[rows], bitorder="little")
        views = fixed_width(array, "V16")[rows]
        return pa.Array.from_buffers(array.type, len(rows), [*map(pa.py_buffer, (valid, views)), *array.buffers()[2:]])
    array = without_views(array)
    if isinstance(array, pa.ChunkedArray) and pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)  # Arrow cannot always unite the chunks' dictionaries
    picked = array.take(rows)
    return picked.dictionary_decode() if pa.types.is_dictionary(picked.type) else picked


def without_views(array: Any) -> Any:
    """The same values in a layout that Arrow's compute functions accept."""
    if pa.types.is_run_end_encoded(array.type):
        import pyarrow.compute as pc

        array = pc.run_end_decode(array)
    if pa.types.is_dictionary(array.type) and array.type.value_type in _WITHOUT_VIEWS:
        return array.cast(pa.dictionary(array.type.index_type, _WITHOUT_VIEWS[array.type.value_type]))
    plain = None if isinstance(array.type, pa.BaseExtensionType) else _WITHOUT_VIEWS.get(array.type)
    return array if plain is None else array.cast(plain)


_WITHOUT_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def _is_view(arrow_type: Any) -> bool:
    return bool(pa.types.is_string_view(arrow_type) or pa.types.is_binary_view(arrow_type))


def _hash_values(array: Any, seed: int) -> Hashed:
    kind, types = array.type, pa.types
    if types.is_integer(kind) or types.is_floating(kind):
        return hash_ndarray(fixed_width(array, number_dtype(kind)), seed)
    if types.is_string(kind) or types.is_binary(kind):
        return _hash_text(array.buffers()[2], fixed_width(array, np.int32, extra=1).astype(np.int64), seed)
    if types.is_large_string(kind) or types.is_large_binary(kind):
        return _hash_text(array.buffers()[2], fixed_width(array, np.int64, extra=1), seed)
    if types.is_dictionary(kind):
        return _hash_dictionary(array, seed)
    if types.is_timestamp(kind):
        label = kinds.INSTANT if kind.tz else kinds.DATETIME
        return hashed.times(fixed_width(array, np.int64), kind.unit, seed, label)
    if types.is_date32(kind):
        return hashed.integers(fixed_width(array, np.int32).astype(np.int64), seed, kinds.DATE)
    if types.is_date64(kind):
        return hashed.integers(fixed_width(array, np.int64) // 86_400_000, seed, kinds.DATE)
    if types.is_decimal(kind):
        return _hash_decimals(array, seed)
    if types.is_boolean(kind):
        return _hash_values(array.cast(pa.int64()), seed)
    if types.is_fixed_size_binary(kind):
        return _hash_text(array.buffers()[1], (array.offset + np.arange(len(array) + 1)) * kind.byte_width, seed)
    if _is_view(kind):
        return hash_views(fixed_width(array, np.uint32, per_row=4), _present(array), array.buffers()[2:], seed)
    if types.is_run_end_encoded(kind):
        return hash_arrow(without_views(array), seed)
    if types.is_null(kind):
        return hashed.missing(len(array))
    if isinstance(kind, pa.UuidType):
        return hashed.uuids(fixed_width(array, np.uint64, per_row=2), seed)
    raise TypeError(
        f"an Arrow column of type {kind} does not hold items. Pass numbers, text, bytes, dates, timestamps "
        "or UUIDs; flatten a list column, and name the fields of a struct with item="
    )


def _hash_text(buffer: Any, offsets: NDArray[np.int64], seed: int) -> Hashed:
    return hashed.text(np.frombuffer(buffer or b"", np.uint8), offsets[:-1], offsets[1:], seed)


def _hash_dictionary(array: Any, seed: int) -> Hashed:
    """Hash the values of the dictionary in place of the rows, unless they outnumber the rows."""
    if not 0 < len(array.dictionary) <= len(array):
        return hash_arrow(without_views(array).dictionary_decode(), seed)
    return hash_arrow(array.dictionary, seed).take(fixed_width(array, number_dtype(array.type.index_type)))


def _hash_decimals(array: Any, seed: int) -> Hashed:
    kind = array.type
    narrowed: tuple[Words, int] | None
    if kind.scale < 0:
        narrowed = None
    elif kind.byte_width < 16:
        low = fixed_width(array, f"i{kind.byte_width}").astype(np.int64, copy=False)
        narrowed = np.stack([low, low >> 63], axis=1).view(np.uint64).ravel(), kind.scale
    elif kind.byte_width == 16:
        narrowed = fixed_width(array, np.uint64, per_row=2), kind.scale
    else:
        narrowed = numbers.without_common_zeros(fixed_width(array, np.uint64, per_row=4), _present(array), kind.scale)
    if narrowed is None:
        from beam_sketches.items.values import hash_values

        return hash_values(array.to_pylist(), seed)  # past the kernel's 128 bits
    return hashed.decimals(narrowed[0], np.full(len(array), narrowed[1]), seed)


def _present(array: Any) -> Mask:
    valid = validity(array)
    return np.ones(len(array), np.bool_) if valid is None else valid
