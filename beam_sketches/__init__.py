"""How many different ones, and how often: sketches that merge, with their error.

>>> from beam_sketches import CountMin, Kmv
>>> Kmv().build(["a", "b", "a"]).estimate()
Estimate(value=2.0, lower=2.0, upper=2.0)
>>> CountMin().build(["a", "b", "a"]).query("a")
2

The Beam transforms are in `beam_sketches.transforms`; this package does not import Beam.
"""

import importlib
from typing import TYPE_CHECKING, Any

from beam_sketches.errors import CorruptSketch, IncompatibleSketches, SketchError
from beam_sketches.estimate import Estimate

if TYPE_CHECKING:
    from beam_sketches.core.sketch import from_bytes
    from beam_sketches.count_min.sketch import CountMinSketch
    from beam_sketches.count_min.spec import CountMin
    from beam_sketches.items.columns import Columns
    from beam_sketches.kmv.sketch import KmvSketch
    from beam_sketches.kmv.spec import Kmv
    from beam_sketches.kmv_sum.sketch import KmvSumSketch
    from beam_sketches.kmv_sum.spec import KmvSum
    from beam_sketches.tables.table import SketchTable
    from beam_sketches.top_items.sketch import TopItemsSketch
    from beam_sketches.top_items.spec import TopItems

__all__ = [
    "Columns",
    "CorruptSketch",
    "CountMin",
    "CountMinSketch",
    "Estimate",
    "IncompatibleSketches",
    "Kmv",
    "KmvSketch",
    "KmvSum",
    "KmvSumSketch",
    "SketchError",
    "SketchTable",
    "TopItems",
    "TopItemsSketch",
    "from_bytes",
]

# Imported at first use, so that the command's --help does not wait for numba.
_MODULES = {
    "Columns": "items.columns",
    "CountMin": "count_min.spec",
    "CountMinSketch": "count_min.sketch",
    "Kmv": "kmv.spec",
    "KmvSketch": "kmv.sketch",
    "KmvSum": "kmv_sum.spec",
    "KmvSumSketch": "kmv_sum.sketch",
    "SketchTable": "tables.table",
    "TopItems": "top_items.spec",
    "TopItemsSketch": "top_items.sketch",
    "from_bytes": "core.sketch",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
