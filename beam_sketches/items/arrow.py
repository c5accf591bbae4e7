"""Hashing Arrow arrays straight from their buffers.

Nothing here may import pandas, which takes longer than most commands do. Arrow imports it in `pa.array`, `pa.scalar`
and `to_numpy`, and whenever it is given a NumPy array, so `from_numpy` and `fixed_width` stand in for those.
"""

import contextlib
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from beam_sketches.items import hashed, kinds, numbers
from beam_sketches.items.exact import hash_exact
from beam_sketches.items.hashed import Hashed
from beam_sketches.items.ndarrays import hash_ndarray
from beam_sketches.items.views import hash_views
from beam_sketches.jit.kernels import Ints, Mask, Words

_FEW_CHUNKS = 4  # More chunks than these in one batch are cheaper to copy together than to hash one by one.
_EXAMPLES = {
    kinds.NUMBER: [
        *(pa.bool_(), pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()),
        *(pa.float16(), pa.float32(), pa.float64()),
        *(pa.decimal32(1), pa.decimal64(1), pa.decimal128(1), pa.decimal256(1)),
    ],
    kinds.TEXT: [
        *(pa.string(), pa.large_string(), pa.string_view()),
        *(pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(1)),
    ],
    kinds.DATE: [pa.date32(), pa.date64()],
    kinds.TIME: [pa.time32("s"), pa.time64("us")],
    kinds.DURATION: [pa.duration("s")],
}
# A type's id does not depend on its width, precision or unit.
_KINDS = {example.id: kind for kind, examples in _EXAMPLES.items() for example in examples}


def kind_of(arrow_type: Any) -> str:
    """The kind of item in a column of this type. Values of two kinds are never the same item.

    A type that holds no items gives Arrow's name for it, which is none of `kinds.SIMPLE`.

    >>> kind_of(pa.dictionary(pa.int8(), pa.binary())), kind_of(pa.bool_()), kind_of(pa.null())
    ('text', 'number', 'null')
    """
    if kind := _KINDS.get(arrow_type.id):
        return kind
    if pa.types.is_dictionary(arrow_type) or pa.types.is_run_end_encoded(arrow_type):
        return kind_of(arrow_type.value_type)
    if pa.types.is_timestamp(arrow_type):
        return kinds.INSTANT if arrow_type.tz else kinds.DATETIME
    return kinds.UUID if isinstance(arrow_type, pa.UuidType) else str(arrow_type)


def hash_arrow(array: Any, seed: int) -> Hashed:
    """Hash an array or a chunked array, which must not be empty."""
    if not isinstance(array, pa.ChunkedArray):
        return _hash_values(array, seed).only(validity(array))
    if array.num_chunks > _FEW_CHUNKS and not has_long_text(array):
        array = _joined(array)
    if array.num_chunks == 1:
        return hash_arrow(array.chunk(0), seed)
    pieces, start = [], 0
    for chunk in filter(len, array.chunks):
        pieces.append((slice(start, start + len(chunk)), hash_arrow(chunk, seed)))
        start += len(chunk)
    return hashed.interleave(pieces, start)


def from_numpy(values: NDArray[Any], arrow_type: Any = None, valid: Mask | None = None) -> Any:
    """Numbers or booleans as an Arrow array, which is null where `valid` is false. `pa.array` would import pandas.

    Contiguous numbers are not copied. `arrow_type` may be any type of their width, such as a timestamp for int64.
    """
    data = np.packbits(values, bitorder="little") if values.dtype == np.bool_ else np.ascontiguousarray(values)
    bits = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    arrow_type = pa.from_numpy_dtype(values.dtype) if arrow_type is None else arrow_type
    return pa.Array.from_buffers(arrow_type, len(values), [bits, pa.py_buffer(data)])


def flat(array: Any) -> Any:
    """The same values as one array without chunks, a dictionary, runs or views."""
    array = _decoded(without_views(array))
    if isinstance(array, pa.ChunkedArray):
        return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    return array


def copied(array: Any) -> Any:
    """The same values in memory of their own. Arrow's `copy_to` would copy all of the array that this is a slice of."""
    array = without_views(array)
    if pa.types.is_dictionary(array.type) and isinstance(array, pa.Array) and len(array.dictionary) <= len(array):
        return pa.DictionaryArray.from_arrays(copied(array.indices), copied(array.dictionary), safe=False)
    array = _decoded(array)
    if isinstance(array, pa.ChunkedArray):
        return pa.chunked_array([pa.concat_arrays([chunk]) for chunk in array.chunks], array.type)
    return pa.concat_arrays([array])


def has_long_text(array: Any) -> bool:
    """Whether taking or joining rows would copy long text, which dictionaries and views share. One chunk decides."""
    if _KINDS.get(array.type.id) != kinds.TEXT or _is_view(array.type) or not len(array):
        return False
    sample = array.chunk(array.num_chunks // 2) if isinstance(array, pa.ChunkedArray) else array
    return bool(sample.nbytes > hashed.LONG_TEXT * (len(sample) + 1))


def ticks(array: Any) -> Ints:
    """The counts behind a temporal array, nulls included: days for dates, and else in the unit of its type."""
    counts = fixed_width(array, f"i{array.type.byte_width}").astype(np.int64, copy=False)
    return counts // 86_400_000 if pa.types.is_date64(array.type) else counts


def validity(array: Any) -> Mask | None:
    """Which rows are not null. The result is None if no row is null."""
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
    if isinstance(array, pa.Array) and _is_view(array.type):
        # Arrow cannot take rows of views, and a cast would copy every row.
        valid = np.packbits(_present(array)[rows], bitorder="little")
        views = fixed_width(array, "V16")[rows]
        return pa.Array.from_buffers(array.type, len(rows), [*map(pa.py_buffer, (valid, views)), *array.buffers()[2:]])
    array = without_views(array)
    if isinstance(array, pa.ChunkedArray):
        array = _decoded(array)
    return _decoded(array.take(from_numpy(rows)))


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


def _decoded(array: Any) -> Any:
    """The values without a dictionary."""
    if not pa.types.is_dictionary(array.type):
        return array
    if isinstance(array, pa.ChunkedArray):
        return pa.chunked_array([chunk.dictionary_decode() for chunk in array.chunks], array.type.value_type)
    return array.dictionary_decode()


def _joined(chunks: Any) -> Any:
    """The same values in as few chunks as Arrow can make of them."""
    if pa.types.is_dictionary(chunks.type) and kind_of(chunks.type) != kinds.TEXT:
        chunks = _decoded(chunks)  # Arrow garbles float16 values when it unites dictionaries.
    # A table joins chunks without making a Python object of each. It cannot always unite dictionaries.
    with contextlib.suppress(pa.ArrowInvalid, pa.ArrowCapacityError, pa.ArrowNotImplementedError):
        return pa.Table.from_arrays([chunks], [""]).combine_chunks().column(0)
    return chunks


def _hash_values(array: Any, seed: int) -> Hashed:
    if pa.types.is_dictionary(array.type):
        return _hash_dictionary(array, seed)
    if pa.types.is_run_end_encoded(array.type):
        return hash_arrow(without_views(array), seed)
    if pa.types.is_null(array.type):
        return hashed.missing(len(array))
    kind = kind_of(array.type)
    if kind == kinds.NUMBER:
        return _hash_numbers(array, seed)
    if kind == kinds.TEXT:
        return _hash_text(array, seed)
    if kind == kinds.DATE:
        return hashed.integers(ticks(array), seed, kind)
    if kind == kinds.UUID:
        return hashed.uuids(fixed_width(array, np.uint64, per_row=2), seed)
    if kind in kinds.SIMPLE:
        return hashed.times(ticks(array), array.type.unit, seed, kind)
    raise TypeError(
        f"an Arrow column of type {array.type} does not hold items. Pass numbers, text, bytes, dates, times, "
        "durations or UUIDs; flatten a list column, and name the fields of a struct with item="
    )


def _hash_numbers(array: Any, seed: int) -> Hashed:
    if pa.types.is_decimal(array.type):
        return _hash_decimals(array, seed)
    if pa.types.is_boolean(array.type):
        array = array.cast(pa.int64())
    return hash_ndarray(fixed_width(array, number_dtype(array.type)), seed)


def _hash_text(array: Any, seed: int) -> Hashed:
    if _is_view(array.type):
        return hash_views(fixed_width(array, np.uint32, per_row=4), _present(array), array.buffers()[2:], seed)
    if pa.types.is_fixed_size_binary(array.type):
        offsets = (array.offset + np.arange(len(array) + 1)) * array.type.byte_width
    else:
        is_large = pa.types.is_large_string(array.type) or pa.types.is_large_binary(array.type)
        offsets = fixed_width(array, np.int64 if is_large else np.int32, extra=1).astype(np.int64, copy=False)
    return hashed.text(np.frombuffer(array.buffers()[-1] or b"", np.uint8), offsets[:-1], offsets[1:], seed)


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
        return hash_exact(array.to_pylist(), seed)  # These numbers pass the 128 bits of the kernel.
    return hashed.decimals(narrowed[0], np.full(len(array), narrowed[1]), seed)


def _present(array: Any) -> Mask:
    valid = validity(array)
    return np.ones(len(array), np.bool_) if valid is None else valid
