"""Sketches as rows for a sink."""

import base64
import datetime
from collections.abc import Sequence
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import IntervalWindow

from beam_sketches.core.sketch import Sketch
from beam_sketches.errors import SketchError
from beam_sketches.items.values import UTC_EPOCH
from beam_sketches.kmv.sketch import KmvSketch
from beam_sketches.transforms import windowing
from beam_sketches.transforms.fields import split_pair

_OWN_FIELDS = ("period", "pane", "sketch", "estimate", "lower", "upper")


class ToRows(beam.PTransform):
    """Sketches, or `(key, sketch)` pairs -> dicts, for a sink such as `WriteToBigQuery`.

    A dict has the fields that `key` names; `period`, the window's start, outside the global window; `pane`,
    its index, if panes accumulate, so that a reader can keep the latest; the bytes in `sketch`; and for KMV
    `estimate`, `lower` and `upper`. `text=True` spells the bytes in base64 and the period in ISO 8601, for JSON.
    """

    def __init__(self, key: str | Sequence[str] = (), *, text: bool = False) -> None:
        super().__init__()
        self._names = (key,) if isinstance(key, str) else tuple(key)
        self._text = text
        if len({*self._names, *_OWN_FIELDS}) < len(self._names) + len(_OWN_FIELDS):
            raise SketchError(f"the key's names {self._names} must differ from each other and from {_OWN_FIELDS}")

    def expand(self, pcoll: Any) -> Any:
        repeats = any(windowing.accumulates(step.inputs[0].windowing) for step in windowing.groupings_before(pcoll))
        return pcoll | beam.ParDo(_ToRow(self._names, self._text, repeats)).with_output_types(dict[str, Any])


def key_fields(names: Sequence[str], element: Any) -> tuple[dict[str, Any], Sketch]:
    """A sketch or a `(key, sketch)` pair, as the key's named parts and the sketch."""
    key, sketch = split_pair(element, "(key, sketch)") if names else ((), element)
    if not isinstance(sketch, Sketch):
        raise TypeError(f"expected a sketch, not a {type(sketch).__name__}. For (key, sketch) pairs, pass key=")
    parts = key if isinstance(key, tuple) else (key,)
    if len(parts) != len(names):
        raise SketchError(f"key= names {len(names)} fields, but the key {key!r} has {len(parts)} parts")
    return dict(zip(names, parts, strict=True)), sketch


class _ToRow(beam.DoFn):
    def __init__(self, names: Sequence[str], text: bool, with_pane: bool) -> None:
        super().__init__()
        self._names = names
        self._text = text
        self._with_pane = with_pane

    def process(self, element: Any, window: Any = beam.DoFn.WindowParam, pane: Any = beam.DoFn.PaneInfoParam) -> Any:
        row, sketch = key_fields(self._names, element)
        if isinstance(window, IntervalWindow):
            start = UTC_EPOCH + datetime.timedelta(microseconds=window.start.micros)
            row["period"] = start.isoformat() if self._text else start
        if self._with_pane:
            row["pane"] = pane.index
        row["sketch"] = base64.b64encode(sketch.to_bytes()).decode() if self._text else sketch.to_bytes()
        if isinstance(sketch, KmvSketch):
            row["estimate"], row["lower"], row["upper"] = sketch.estimate()
        return [row]
