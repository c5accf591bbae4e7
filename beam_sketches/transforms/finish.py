"""The last step of a transform."""

from collections.abc import Callable
from typing import Any

import apache_beam as beam
from apache_beam.typehints import no_annotations

from beam_sketches.transforms import keys


class Finish(beam.DoFn):
    """`(key, sketch)` -> what the caller gets: with no key or with the key as it came, the sketch or its `answer`."""

    def __init__(self, per_key: bool, by_value: bool = False, answer: Callable[[Any], Any] | None = None) -> None:
        super().__init__()
        self._per_key = per_key
        self._by_value = by_value  # whether the key went through `keys.to_shuffle`
        self._answer = answer

    def after(self, pairs: Any, output_type: Any) -> Any:
        """The pairs with this step added, unless it would change nothing."""
        if self._per_key and not self._by_value and self._answer is None:
            return pairs
        return pairs | "Finish" >> beam.ParDo(self).with_output_types(output_type)

    @no_annotations  # type: ignore[untyped-decorator]  # checking `Any` costs each pipeline milliseconds
    def process(self, pair: Any) -> Any:
        key, sketch = pair
        answer = self._answer(sketch) if self._answer else sketch
        return [(keys.from_shuffle(key) if self._by_value else key, answer) if self._per_key else answer]
