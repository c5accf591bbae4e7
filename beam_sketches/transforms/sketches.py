"""The transforms by name. Each is `SketchGlobally` or `SketchPerKey` with its kind of spec and a default."""

from typing import Any

from beam_sketches.count_min.spec import CountMin
from beam_sketches.kmv.spec import Kmv
from beam_sketches.kmv_sum.spec import KmvSum
from beam_sketches.top_items.spec import TopItems
from beam_sketches.transforms.combine_fns import DEFAULT_COUNT_MIN, DEFAULT_KMV, DEFAULT_KMV_SUM, DEFAULT_TOP_ITEMS
from beam_sketches.transforms.sketching import SketchGlobally, SketchPerKey


class _Distinct:
    spec_type: type[Any] = Kmv

    def __init__(self, spec: Kmv = DEFAULT_KMV, **options: Any) -> None:
        super().__init__(spec, **options)  # type: ignore[call-arg]


class _Sums:
    spec_type: type[Any] = KmvSum

    def __init__(self, spec: KmvSum = DEFAULT_KMV_SUM, **options: Any) -> None:
        super().__init__(spec, **options)  # type: ignore[call-arg]


class _Frequencies:
    spec_type: type[Any] = CountMin

    def __init__(self, spec: CountMin = DEFAULT_COUNT_MIN, **options: Any) -> None:
        super().__init__(spec, **options)  # type: ignore[call-arg]


class _Top:
    spec_type: type[Any] = TopItems

    def __init__(self, spec: TopItems = DEFAULT_TOP_ITEMS, **options: Any) -> None:
        super().__init__(spec, **options)  # type: ignore[call-arg]


class SketchDistinct:
    """How many different ones: items, rows or tables -> a `KmvSketch` for each window, or for each key and window.

    Both transforms take a spec, by default `Kmv()`, and the options that `SketchGlobally` describes.
    """

    class Globally(_Distinct, SketchGlobally):
        """Elements -> `KmvSketch`. The options are `item=`, `window=`, `time=` and `fanout=`."""

    class PerKey(_Distinct, SketchPerKey):
        """`(key, element)` pairs, or with `key=` rows and tables -> `(key, KmvSketch)`. Otherwise as `Globally`."""


class SketchFrequencies:
    """How often: a `CountMinSketch`. Takes the arguments of `SketchDistinct`, and `weight=` or `weighted=True`."""

    class Globally(_Frequencies, SketchGlobally):
        """Elements -> `CountMinSketch`."""

    class PerKey(_Frequencies, SketchPerKey):
        """Keyed elements -> `(key, CountMinSketch)`."""


class SketchDistinctSums:
    """How many, and how often or how much each: a `KmvSumSketch`. Takes the arguments of `SketchFrequencies`."""

    class Globally(_Sums, SketchGlobally):
        """Elements -> `KmvSumSketch`."""

    class PerKey(_Sums, SketchPerKey):
        """Keyed elements -> `(key, KmvSumSketch)`."""


class SketchTopItems:
    """Which are the heaviest: a `TopItemsSketch`. Takes the arguments of `SketchFrequencies`."""

    class Globally(_Top, SketchGlobally):
        """Elements -> `TopItemsSketch`."""

    class PerKey(_Top, SketchPerKey):
        """Keyed elements -> `(key, TopItemsSketch)`."""


def _count(sketch: Any) -> int:
    """A sketch's estimate, rounded to a whole number."""
    return round(sketch.value)  # type: ignore[no-any-return]


class _Count:
    answer_type: type[Any] | None = int
    answer: Any = staticmethod(_count)


class CountDistinct:
    """`SketchDistinct`, giving just the estimate as an `int`. It replaces `ApproximateUnique`."""

    class Globally(_Count, SketchDistinct.Globally):
        """Elements -> `int`."""

    class PerKey(_Count, SketchDistinct.PerKey):
        """Keyed elements -> `(key, int)`."""
