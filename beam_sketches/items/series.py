"""Series of pandas and Polars as NumPy or Arrow arrays. All that is private to pandas stays here."""

from typing import Any

import numpy as np
import pyarrow as pa

from beam_sketches.items.arrow import from_numpy


def from_polars(series: Any) -> Any:
    """A chunked array, or a list for the types that Arrow does not have."""
    return series.to_list() if str(series.dtype) in ("Object", "Int128", "UInt128") else pa.chunked_array(series)


def from_pandas(array: Any) -> Any:
    """A series, an index or an extension array. Python objects stay as they are, or Arrow would give them one type."""
    dtype = array.dtype
    if isinstance(dtype, np.dtype):
        return array.to_numpy()
    masked = getattr(array, "array", array)
    if dtype.kind in "iuf" and hasattr(masked, "_data") and hasattr(masked, "_mask"):
        # Arrow would make the same array of a nullable column, but it packs the mask bit by bit.
        return from_numpy(masked._data, valid=~masked._mask)
    categories = getattr(dtype, "categories", None)
    mixed = categories is not None and categories.dtype == object and categories.inferred_type != "string"
    if mixed or getattr(dtype, "storage", None) == "python" or hasattr(dtype, "fill_value"):
        return np.asarray(array.astype(object))
    try:
        return pa.array(array)
    except UnicodeEncodeError:  # Arrow refuses a category that holds a lone surrogate.
        return np.asarray(array.astype(object))
